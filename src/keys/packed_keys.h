#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "base/row_set.h"
#include "keys/projection.h"

// Keys that pack into one or two 64-bit words. Two such keys are equal exactly when their words
// are, and none equals a key that does not pack. The first word is scrambled, and serves as a hash.
namespace lakekey::keys {

enum class Packing : std::uint8_t {
  kNone,
  kWord,       ///< One word, for a key that FitsWord.
  kShortText,  ///< Two, for one text of up to 15 bytes.
  kUuid,       ///< Two, for one text of 32 lower-case digits and four dashes.
};

template <std::size_t kWords>
using PackedKey = std::array<std::uint64_t, kWords>;

/// Zero if the keys are equal.
template <std::size_t kWords>
std::uint64_t Difference(const PackedKey<kWords>& a, const PackedKey<kWords>& b) {
  return (a.front() ^ b.front()) | (a.back() ^ b.back());
}

bool IsOneText(const arrow::Schema& key);
/// How many values of a column of text pack in that way.
std::int64_t CountPackable(const ArrayPtr& column, Packing packing);

/// The rows that a reading of packed keys leaves out.
struct UnpackedRows {
  RowSet null_keys;
  RowSet others;
};

/// Reads a key as packed words. `kWords` must be what the packing makes.
template <std::size_t kWords>
class PackedReader {
 public:
  using Key = PackedKey<kWords>;
  using Visitor = std::function<void(std::span<const Key> keys, RowIds rows, std::size_t worker)>;
  static constexpr std::size_t kMaxVisitedRows = 1024;

  PackedReader(const Projection& key, Packing packing, UnpackedRows& unpacked)
      : key_(key), packing_(packing), unpacked_(unpacked) {}

  /// Visits the keys of `rows` in parallel.
  void ForEach(const RowSet& rows, std::string_view step, const Visitor& visit) const;
  /// The key of a batch's first row, if it packs.
  std::optional<Key> First(const arrow::RecordBatch& keys) const;

 private:
  const Projection& key_;
  Packing packing_;
  UnpackedRows& unpacked_;
};

template <>
void PackedReader<1>::ForEach(const RowSet&, std::string_view, const Visitor&) const;
template <>
void PackedReader<2>::ForEach(const RowSet&, std::string_view, const Visitor&) const;
template <>
std::optional<PackedKey<1>> PackedReader<1>::First(const arrow::RecordBatch&) const;
template <>
std::optional<PackedKey<2>> PackedReader<2>::First(const arrow::RecordBatch&) const;

}  // namespace lakekey::keys
