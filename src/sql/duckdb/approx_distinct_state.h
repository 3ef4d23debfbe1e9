#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "base/distinct_sketch.h"

namespace lakekey::sql {

/// The memory that a database's sketches hold outside DuckDB's own.
struct SketchBudget {
  std::int64_t limit_bytes;
  std::atomic<std::int64_t> used_bytes = 0;
};

/// Collects one thread's charges to a budget, so that threads seldom meet on its counter.
class SketchCharges {
 public:
  explicit SketchCharges(SketchBudget& budget) : budget_(budget) {}
  SketchCharges(const SketchCharges&) = delete;
  SketchCharges& operator=(const SketchCharges&) = delete;
  ~SketchCharges() { budget_.used_bytes += bytes_; }

  SketchBudget& budget() const { return budget_; }
  /// These throw SqlError once the budget is spent.
  void Add(std::int64_t bytes);
  void Settle();

 private:
  SketchBudget& budget_;
  std::int64_t bytes_ = 0;
};

struct SketchAccuracy {
  explicit SketchAccuracy(double wanted)
      : rsd(static_cast<float>(wanted)),
        precision(static_cast<std::uint8_t>(DistinctSketch::PrecisionFor(wanted))) {}

  float rsd;
  std::uint8_t precision;
};

/// The distinct hashes of one group, as DuckDB's aggregate state, which it may move as bytes. Among
/// millions of groups most are small, so the first few hashes lie in the state itself. More become
/// a list on the heap, and then a DistinctSketch.
class SketchState {
 public:
  static void Prefetch(const void* state) {
    __builtin_prefetch(state, 1);
    __builtin_prefetch(static_cast<const char*>(state) + sizeof(SketchState) - 1, 1);
  }

  void Add(std::uint64_t hash, SketchAccuracy accuracy, SketchCharges& charges) {
    Use(accuracy.rsd, accuracy.precision);
    Add(hash, charges);
  }
  void Merge(const SketchState& other, SketchCharges& charges);
  std::int64_t Estimate() const { return count_ == kSketch ? heap_.sketch->Estimate() : count_; }
  /// Frees what it holds.
  void Clear();

 private:
  static constexpr std::uint8_t kInline = 7;
  static constexpr std::uint8_t kSketch = UINT8_MAX;

  struct Heap {
    std::uint64_t* list;
    DistinctSketch* sketch;
    SketchBudget* budget;
    std::int64_t charged_bytes;
    std::size_t capacity;  // Of the list.
  };

  std::span<const std::uint64_t> Hashes() const {
    return {count_ <= kInline ? inline_.data() : heap_.list, count_};
  }
  void Add(std::uint64_t hash, SketchCharges& charges) {
    if (count_ == kSketch) {
      const std::size_t before = heap_.sketch->bytes();
      heap_.sketch->Add(hash);
      if (heap_.sketch->bytes() != before) Charge(charges);
    } else if (const auto hashes = Hashes(); std::ranges::find(hashes, hash) == hashes.end()) {
      if (count_ < kInline) {
        inline_[count_++] = hash;
      } else {
        AddOnHeap(hash, charges);
      }
    }
  }
  void Use(float rsd, std::uint8_t precision) {
    if (rsd != rsd_ || precision != precision_) SetAccuracy(rsd, precision);
  }
  void SetAccuracy(float rsd, std::uint8_t precision);
  void AddOnHeap(std::uint64_t hash, SketchCharges& charges);
  void MoveToHeap(std::size_t capacity, SketchCharges& charges);
  void Charge(SketchCharges& charges);

  float rsd_ = 0;
  std::uint8_t precision_ = 0;
  std::uint8_t count_ = 0;  // Or kSketch. Past kInline, heap_ is in use.
  union {
    std::array<std::uint64_t, kInline> inline_;
    Heap heap_;
  };
};

}  // namespace lakekey::sql
