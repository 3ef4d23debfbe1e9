#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "types/arrow_fwd.h"

// The order-preserving (memcomparable) key encoding. Rows are equal under Spark's rules exactly
// when their bytes are, and sort as their bytes do. Values are self-delimiting, so columns cannot
// run together. The key index stores these bytes: a change here needs a new index format version.
namespace lakekey::keys {

struct Direction {
  bool descending = false;
  bool nulls_first = true;
};

/// The encoded bytes of each row of a batch.
class EncodedRows {
 public:
  EncodedRows() = default;
  /// With no `directions`, every column ascends with NULL first.
  EncodedRows(std::span<const ArrayPtr> columns, std::int64_t rows,
              std::span<const Direction> directions = {});

  std::size_t size() const { return offsets_.size() - 1; }
  std::string_view operator[](std::size_t row) const {
    return {bytes_.data() + offsets_[row], offsets_[row + 1] - offsets_[row]};
  }

 private:
  std::string bytes_;
  std::vector<std::size_t> offsets_ = {0};
};

/// Decodes the first value of a row, up to any zero byte. The value must be ascending text.
std::string DecodeText(std::string_view row);

[[noreturn]] void ThrowKeyTooLong();
inline constexpr std::size_t kMaxKeyBytes = 1'000'000'000;

/// Throws kLimit if a row's encoded key and order together exceed kMaxKeyBytes.
inline void RequireKeyFits(std::size_t bytes) {
  if (bytes > kMaxKeyBytes) ThrowKeyTooLong();
}

/// Why a field cannot be a key or an order, or nothing if it can. Such a field still encodes, for
/// telling whether two whole rows are identical.
std::string WhyIncomparable(const arrow::Field& field);

}  // namespace lakekey::keys
