#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include "base/row_set.h"

struct roaring64_bitmap_s;

namespace lakekey::table {

/// A compressed set of row positions, such as the deleted rows of one file.
class RowBitmap {
 public:
  RowBitmap();
  RowBitmap(std::initializer_list<std::int64_t> positions);
  RowBitmap(const RowBitmap& other);
  RowBitmap(RowBitmap&& other) noexcept : RowBitmap() { std::swap(bitmap_, other.bitmap_); }
  RowBitmap& operator=(RowBitmap other) noexcept {
    std::swap(bitmap_, other.bitmap_);
    return *this;
  }
  ~RowBitmap();

  /// [begin, end).
  static RowBitmap Range(std::int64_t begin, std::int64_t end);

  void Add(std::span<const std::int64_t> positions);
  void AddAll(const RowBitmap& other);
  void RemoveAll(const RowBitmap& other);

  /// The members that `other` lacks.
  RowBitmap Without(const RowBitmap& other) const;
  bool Contains(std::int64_t position) const;
  bool empty() const;
  std::int64_t size() const;
  /// Whether every member is in [0, end).
  bool AllBelow(std::int64_t end) const;
  /// The members in [begin, end), ascending.
  std::vector<std::int64_t> Between(std::int64_t begin, std::int64_t end) const;
  /// Visits the members in ascending order, some thousands at a time.
  void ForEachBlock(const std::function<void(std::span<const std::int64_t>)>& visit) const;

  /// Adds `first` + each member to a set that only this thread uses.
  void AddTo(RowSet& rows, RowId first) const;
  /// Removes `first` + each member from a set, which threads may share.
  void RemoveFrom(RowSet& rows, RowId first) const;

  /// In the portable format of 64-bit Roaring bitmaps.
  std::string Serialize() const;
  static std::optional<RowBitmap> Deserialize(std::string_view bytes);

 private:
  explicit RowBitmap(roaring64_bitmap_s* bitmap) : bitmap_(bitmap) {}

  roaring64_bitmap_s* bitmap_;
};

}  // namespace lakekey::table
