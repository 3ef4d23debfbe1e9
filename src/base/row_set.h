#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "base/memory.h"

namespace lakekey {

/// A row's number in a source: its files end to end, in input order, deleted rows included.
using RowId = std::int64_t;
using RowIds = std::span<const RowId>;

/// A set of the rows of one source, as a bitmap.
class RowSet {
 public:
  RowSet() = default;
  explicit RowSet(RowId size) : memory_(((size / 64) + 1) * 8), size_(size) {}
  static RowSet All(RowId size);
  /// An empty set that will get few members, each of which would otherwise cost a huge page.
  static RowSet Sparse(RowId size);
  RowSet Copy() const;
  RowSet Without(const RowSet& other) const;
  RowSet Intersection(const RowSet& other) const;

  RowId size() const { return size_; }
  /// The bits in Arrow's layout.
  const std::uint8_t* bits() const { return memory_.data<std::uint8_t>(); }

  bool Contains(RowId row) const { return ((Word(row >> 6) >> (row & 63)) & 1) != 0; }
  /// Add and Remove may be called from several threads at once.
  void Add(RowId row) { Atomic(row >> 6).fetch_or(Bit(row), std::memory_order_relaxed); }
  void Remove(RowId row) { Atomic(row >> 6).fetch_and(~Bit(row), std::memory_order_relaxed); }
  /// Add without atomics, for a set that only one thread uses.
  void AddUnsynchronized(RowId row) { words()[row >> 6] |= Bit(row); }
  /// The same, and returns whether the row is new.
  bool InsertUnsynchronized(RowId row) {
    const std::uint64_t before = words()[row >> 6];
    words()[row >> 6] = before | Bit(row);
    return (before & Bit(row)) == 0;
  }
  /// Adds rows[i] wherever is_chosen(i), without a branch on that. Threads may call it at once.
  template <typename IsChosen>
  void AddWhere(RowIds rows, IsChosen is_chosen) {
    for (std::size_t i = 0; i < rows.size();) {
      const RowId index = rows[i] >> 6;
      std::uint64_t word = 0;
      for (; i < rows.size() && rows[i] >> 6 == index; ++i)
        word |= static_cast<std::uint64_t>(is_chosen(i)) << (rows[i] & 63);
      if (word != 0) Atomic(index).fetch_or(word, std::memory_order_relaxed);
    }
  }
  void Prefetch(RowId row) const { __builtin_prefetch(words() + (row >> 6), 1); }

  /// [begin, end).
  void AddRange(RowId begin, RowId end);
  void AddAll(const RowSet& other);
  void RemoveAll(const RowSet& other);
  void KeepOnly(const RowSet& other);

  bool Intersects(const RowSet& other) const;
  std::int64_t Count(RowId begin, RowId end) const;
  std::int64_t Count() const { return Count(0, size_); }

  /// Calls visit(row) for the members in [begin, end), in ascending order.
  template <typename Visit>
  void ForEach(RowId begin, RowId end, Visit visit) const {
    for (RowId base = begin & ~RowId{63}; base < end; base += 64) {
      std::uint64_t word = Word(base >> 6);
      if (base < begin) word &= ~(Bit(begin) - 1);
      if (end - base < 64) word &= Bit(end) - 1;
      for (; word != 0; word &= word - 1) visit(base + std::countr_zero(word));
    }
  }

  /// The members in [begin, end), in ascending order.
  std::vector<RowId> Between(RowId begin, RowId end) const;

  /// The first member at or after `from`, or size().
  RowId Next(RowId from) const;

 private:
  static std::uint64_t Bit(RowId row) { return std::uint64_t{1} << (row & 63); }
  std::uint64_t* words() const { return memory_.data<std::uint64_t>(); }
  std::atomic_ref<std::uint64_t> Atomic(std::int64_t index) const {
    return std::atomic_ref(words()[index]);
  }
  std::uint64_t Word(std::int64_t index) const {
    return Atomic(index).load(std::memory_order_relaxed);
  }

  MappedMemory memory_;
  RowId size_ = 0;
};

}  // namespace lakekey
