#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "base/context.h"
#include "base/row_set.h"
#include "keys/encoding.h"
#include "keys/partitions.h"

namespace lakekey::keys {

/// The winner rule: the smallest order bytes win, and a tie goes to the first or the last row.
inline bool Beats(int order_comparison, bool is_later, bool last_wins) {
  return order_comparison < 0 || (order_comparison == 0 && is_later == last_wins);
}

/// The rows of one key.
struct Group {
  std::int64_t rows = 0;
  std::int64_t tied = 0;  ///< The rows whose order equals the winner's, the winner included.
  RowId winner = 0;
  RowId first = 0;
  RowId last = 0;
};

/// The group of a key whose rows have no order, and so all tie.
inline Group UnorderedGroup(std::int64_t rows, RowId first, RowId last, bool last_wins) {
  return {rows, rows, last_wins ? last : first, first, last};
}

/// The hash table of one partition, or of one HashRange of it. Valid during one visitor call.
class alignas(64) Groups {
 public:
  Groups(const Partitions& partitions, bool last_wins)
      : partitions_(partitions), last_wins_(last_wins) {}

  std::span<const Group> all() const { return groups_; }
  /// Visits every row of these groups, in no particular order.
  void ForEachRow(const std::function<void(std::size_t group, RowId row, bool tied)>& visit) const;

  /// Visits the order bytes of every row of these groups.
  void ForEachOrder(const std::function<void(std::size_t group, std::string_view)>& visit) const;

 private:
  friend class Grouper;
  struct Record;
  struct Bytes {
    std::size_t key_at = 0;
    std::size_t order_at = 0;
    std::uint32_t key_size = 0;
    std::uint32_t order_size = 0;
  };
  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t group = 0;  ///< The group's index plus one; zero marks an empty slot.
  };

  bool Load(std::size_t partition, HashRange range, bool last);
  void Add(const Record& record);
  std::size_t Find(const Record& record) const;
  void Grow();
  std::size_t CopyToArena(std::string_view bytes);
  std::string_view OrderOf(std::size_t group) const;
  template <typename Visit>
  void ForEachRecord(const Visit& visit) const;

  const Partitions& partitions_;
  bool last_wins_;
  std::size_t partition_ = 0;
  HashRange range_;
  std::vector<Slot> slots_;
  std::vector<Group> groups_;
  std::vector<Bytes> bytes_;
  std::vector<char> arena_;
  std::size_t arena_used_ = 0;
};

/// The kernel's second pass, a hash aggregation: groups rows by key bytes and picks each winner.
/// Memory grows with the distinct keys of one partition, so data skew costs nothing extra.
class Grouper {
 public:
  Grouper(const Context& context, std::int64_t expected_rows);

  /// `orders` is empty or as long as `keys`. Workers may call Add concurrently.
  void Add(std::size_t worker, const EncodedRows& keys, const EncodedRows& orders, RowIds rows);

  void Add(std::size_t worker, std::string_view key, std::string_view order, RowId row);

  /// Builds the groups partition by partition, in parallel, and visits each set of them.
  void Resolve(bool last_wins,
               const std::function<void(const Groups& groups, std::size_t worker)>& visit) const;

 private:
  const Context& context_;
  Partitions partitions_;
};

}  // namespace lakekey::keys
