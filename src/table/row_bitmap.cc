#include "table/row_bitmap.h"

#include <roaring/roaring64.h>

#include <memory>

namespace lakekey::table {
namespace {

using Iterator = std::unique_ptr<roaring64_iterator_t, decltype(&roaring64_iterator_free)>;

Iterator Begin(const roaring64_bitmap_t* bitmap) {
  return {roaring64_iterator_create(bitmap), roaring64_iterator_free};
}

std::size_t Fill(const Iterator& iterator, std::vector<std::int64_t>& out) {
  return roaring64_iterator_read(iterator.get(), reinterpret_cast<std::uint64_t*>(out.data()),
                                 out.size());
}

}  // namespace

RowBitmap::RowBitmap() : bitmap_(roaring64_bitmap_create()) {}
RowBitmap::RowBitmap(std::initializer_list<std::int64_t> positions) : RowBitmap() {
  Add(positions);
}
RowBitmap::RowBitmap(const RowBitmap& other) : bitmap_(roaring64_bitmap_copy(other.bitmap_)) {}
RowBitmap::~RowBitmap() { roaring64_bitmap_free(bitmap_); }

RowBitmap RowBitmap::Range(std::int64_t begin, std::int64_t end) {
  RowBitmap range;
  roaring64_bitmap_add_range(range.bitmap_, begin, end);
  return range;
}

void RowBitmap::Add(std::span<const std::int64_t> positions) {
  roaring64_bitmap_add_many(bitmap_, positions.size(),
                            reinterpret_cast<const std::uint64_t*>(positions.data()));
}

void RowBitmap::AddAll(const RowBitmap& other) {
  roaring64_bitmap_or_inplace(bitmap_, other.bitmap_);
}

void RowBitmap::RemoveAll(const RowBitmap& other) {
  roaring64_bitmap_andnot_inplace(bitmap_, other.bitmap_);
}

RowBitmap RowBitmap::Without(const RowBitmap& other) const {
  return RowBitmap(roaring64_bitmap_andnot(bitmap_, other.bitmap_));
}

bool RowBitmap::Contains(std::int64_t position) const {
  return roaring64_bitmap_contains(bitmap_, position);
}

bool RowBitmap::empty() const { return roaring64_bitmap_is_empty(bitmap_); }

std::int64_t RowBitmap::size() const {
  return static_cast<std::int64_t>(roaring64_bitmap_get_cardinality(bitmap_));
}

bool RowBitmap::AllBelow(std::int64_t end) const {
  return empty() || std::cmp_less(roaring64_bitmap_maximum(bitmap_), end);
}

std::vector<std::int64_t> RowBitmap::Between(std::int64_t begin, std::int64_t end) const {
  std::vector<std::int64_t> members(roaring64_bitmap_range_cardinality(bitmap_, begin, end));
  if (!members.empty()) {
    const Iterator iterator = Begin(bitmap_);
    roaring64_iterator_move_equalorlarger(iterator.get(), begin);
    Fill(iterator, members);
  }
  return members;
}

void RowBitmap::ForEachBlock(
    const std::function<void(std::span<const std::int64_t>)>& visit) const {
  std::vector<std::int64_t> block(4096);
  const Iterator iterator = Begin(bitmap_);
  while (const std::size_t count = Fill(iterator, block)) visit({block.data(), count});
}

void RowBitmap::AddTo(RowSet& rows, RowId first) const {
  ForEachBlock([&](std::span<const std::int64_t> positions) {
    for (const std::int64_t position : positions) rows.AddUnsynchronized(first + position);
  });
}

void RowBitmap::RemoveFrom(RowSet& rows, RowId first) const {
  ForEachBlock([&](std::span<const std::int64_t> positions) {
    for (const std::int64_t position : positions) rows.Remove(first + position);
  });
}

std::string RowBitmap::Serialize() const {
  const RowBitmap packed = *this;
  roaring64_bitmap_run_optimize(packed.bitmap_);
  std::string bytes(roaring64_bitmap_portable_size_in_bytes(packed.bitmap_), '\0');
  roaring64_bitmap_portable_serialize(packed.bitmap_, bytes.data());
  return bytes;
}

std::optional<RowBitmap> RowBitmap::Deserialize(std::string_view bytes) {
  roaring64_bitmap_t* bitmap =
      roaring64_bitmap_portable_deserialize_safe(bytes.data(), bytes.size());
  if (bitmap == nullptr) return std::nullopt;
  RowBitmap positions(bitmap);
  const char* reason = nullptr;
  if (!roaring64_bitmap_internal_validate(bitmap, &reason)) return std::nullopt;
  return positions;
}

}  // namespace lakekey::table
