#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "keys/projection.h"
#include "lakekey/check.h"

// The periods and current flags of an SCD 2 table, in whichever types its writer chose.
namespace lakekey::apply {

/// Nanoseconds since 1970, or a number without its decimal point.
using Tick = __int128;

inline constexpr Tick kMaxTick = ~(static_cast<unsigned __int128>(1) << 127);
inline constexpr Tick kMinTick = -kMaxTick - 1;

/// Whether `start` is the next value after `end`: the next number, the next day as 20240131 spells
/// it, or for times the next day, minute or fraction of a second.
bool IsNextAfter(Tick end, Tick start, bool are_times);
/// Whether an end stands for "until further notice", as 9999-12-31 does.
bool IsFarEnd(Tick end, bool is_time);

/// Reads the period of each row. A NULL start comes before every value, and a NULL end after.
class PeriodReader {
 public:
  /// Throws kUsage if the columns cannot hold a period, or a flag.
  PeriodReader(const Context& context, const types::RowSource& source, const HistoryKey& key);

  /// The key's columns, the start, the end and any flag.
  const keys::Projection& columns() const { return columns_; }
  /// Whether the bounds are read as ticks. Others, such as structs, are read as bytes.
  bool has_ticks() const { return has_ticks_; }
  /// For text, this is known once it has been read.
  bool has_times() const { return has_times_; }
  bool has_text() const { return has_text_; }
  /// How the rows that were read spell a flag that is not set, in SQL.
  const std::string& cleared_flag() const { return cleared_flag_; }

  // Threads may call these at once. They throw kBadInput for text that cannot be read.
  void ReadBounds(const BatchPtr& batch, RowIds rows, bool ends, std::vector<Tick>& bounds);
  void ReadBounds(const BatchPtr& batch, RowIds rows, bool ends, std::vector<std::string>& bounds);
  std::vector<bool> ReadFlags(const BatchPtr& batch, RowIds rows);

 private:
  void ParseTicks(const ArrayPtr& text, RowIds rows, bool ends, std::vector<Tick>& bounds);
  [[noreturn]] void ThrowUnreadable(int column, RowId row, std::string_view value,
                                    std::string_view expected, const Message& hint) const;

  keys::Projection columns_;
  int start_column_;
  TypePtr common_type_;  // Null if each column is read in its own type.
  bool has_ticks_ = true;
  bool has_text_ = false;
  std::atomic<bool> has_times_ = false;
  std::atomic<bool> has_numbers_ = false;
  std::mutex mutex_;
  std::string cleared_flag_ = "NULL";
};

/// The key's columns, the start, the end and any flag.
std::vector<std::string> ColumnsOf(const HistoryKey& key);

}  // namespace lakekey::apply
