#include "base/row_set.h"

#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>
#include <sys/mman.h>

#include "base/error.h"

namespace lakekey {

RowSet RowSet::All(RowId size) {
  RowSet all(size);
  all.AddRange(0, size);
  return all;
}

RowSet RowSet::Sparse(RowId size) {
  RowSet sparse(size);
  madvise(sparse.memory_.data(), sparse.memory_.size(), MADV_NOHUGEPAGE);
  return sparse;
}

void RowSet::AddRange(RowId begin, RowId end) {
  arrow::bit_util::SetBitsTo(memory_.data<std::uint8_t>(), begin, end - begin, true);
}

RowSet RowSet::Copy() const {
  RowSet copy(size_);
  copy.AddAll(*this);
  return copy;
}

RowSet RowSet::Without(const RowSet& other) const {
  RowSet rest = Copy();
  rest.RemoveAll(other);
  return rest;
}

RowSet RowSet::Intersection(const RowSet& other) const {
  RowSet both = Copy();
  both.KeepOnly(other);
  return both;
}

std::vector<RowId> RowSet::Between(RowId begin, RowId end) const {
  std::vector<RowId> rows;
  ForEach(begin, end, [&](RowId row) { rows.push_back(row); });
  return rows;
}

void RowSet::AddAll(const RowSet& other) {
  Require(other.size_ == size_, "row sets of different sources");
  // Pages of a sparse set that are never written cost no memory.
  for (std::int64_t i = 0; i * 64 < size_; ++i) {
    if (other.words()[i] != 0) words()[i] |= other.words()[i];
  }
}

void RowSet::RemoveAll(const RowSet& other) {
  Require(other.size_ == size_, "row sets of different sources");
  for (std::int64_t i = 0; i * 64 < size_; ++i) {
    if ((words()[i] & other.words()[i]) != 0) words()[i] &= ~other.words()[i];
  }
}

void RowSet::KeepOnly(const RowSet& other) {
  Require(other.size_ == size_, "row sets of different sources");
  for (std::int64_t i = 0; i * 64 < size_; ++i) {
    if ((words()[i] & ~other.words()[i]) != 0) words()[i] &= other.words()[i];
  }
}

bool RowSet::Intersects(const RowSet& other) const {
  Require(other.size_ == size_, "row sets of different sources");
  for (std::int64_t i = 0; i * 64 < size_; ++i) {
    if ((words()[i] & other.words()[i]) != 0) return true;
  }
  return false;
}

std::int64_t RowSet::Count(RowId begin, RowId end) const {
  return begin == end ? 0 : arrow::internal::CountSetBits(bits(), begin, end - begin);
}

RowId RowSet::Next(RowId from) const {
  for (RowId base = from & ~RowId{63}; base < size_; base += 64) {
    std::uint64_t word = Word(base >> 6);
    if (base < from) word &= ~(Bit(from) - 1);
    if (word != 0) return base + std::countr_zero(word);
  }
  return size_;
}

}  // namespace lakekey
