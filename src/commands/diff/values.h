#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "commands/diff/columns.h"
#include "keys/encoding.h"

// Compares the values of one column, exactly.
namespace lakekey::diff {

/// `array` as `type`, with NULL for each value that the type cannot hold. `misfits`, if given, gets
/// a flag for each row, or stays empty if there is none. `spelled` text is that of a text file.
ArrayPtr ConvertOrNull(const ArrayPtr& array, const TypePtr& type, bool spelled,
                       std::vector<bool>* misfits = nullptr, bool truncates = false);

/// One column of one batch, in the type in which it is compared.
class Values {
 public:
  Values(const ArrayPtr& array, const ColumnPair& pair, std::size_t side);

  const ArrayPtr& converted() const { return converted_; }
  /// The text of each value that did not fit the type, and otherwise NULL.
  ArrayPtr MisfitTexts() const;

 private:
  friend class Comparer;

  bool IsValid(std::int32_t row) const {
    const std::int64_t bit = first_bit_ + row;
    return validity_ == nullptr || ((validity_[bit >> 3] >> (bit & 7)) & 1) != 0;
  }
  bool IsMisfit(std::int32_t row) const { return !misfits_.empty() && misfits_[row]; }
  std::string_view Bytes(std::int32_t row) const;

  const char* data_ = nullptr;
  const std::int32_t* offsets_ = nullptr;  // Of text.
  const std::int32_t* codes_ = nullptr;    // Of text in a dictionary.
  const std::uint8_t* validity_ = nullptr;
  std::int64_t first_bit_ = 0;
  std::size_t width_ = 0;                       // Of values that have one.
  std::unique_ptr<keys::EncodedRows> encoded_;  // Of every other kind.
  std::vector<bool> misfits_;
  ArrayPtr converted_;
  ArrayPtr original_;
};

/// Consecutive rows of one of A's batches, and as many consecutive rows of B's batch.
struct Run {
  std::int32_t batch = 0;
  std::int32_t before = 0;
  std::int32_t after = 0;
  std::int32_t rows = 0;
};

class Comparer {
 public:
  /// The rows of B in `runs` whose value is not that in A. NULL equals NULL, NaN equals NaN and
  /// -0.0 equals 0.0. `before` has the column of each of A's batches.
  static std::vector<std::int32_t> FindChanges(const ColumnPair& pair,
                                               std::span<const Values* const> before,
                                               const Values& after, std::span<const Run> runs);

 private:
  template <std::size_t kWidth>
  static void FindOtherBytes(std::span<const Values* const> before, const Values& after,
                             std::span<const Run> runs, std::vector<Run>& found);
  static bool HaveSameBytes(const Values& a, const Values& b, const Run& run);
  static bool AreEqual(const ColumnPair& pair, const Values& a, const Values& b, const Run& row);
};

}  // namespace lakekey::diff
