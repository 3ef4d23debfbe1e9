#include "sql/duckdb/approx_distinct_state.h"

#include <memory>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "sql/duckdb/duckdb.h"

namespace lakekey::sql {
namespace {

// With the allocator's own word, lists of 15 and 31 hashes fill 128 and 256 bytes.
constexpr std::size_t kMaxListedHashes = 31;

}  // namespace

void SketchCharges::Add(std::int64_t bytes) {
  constexpr std::int64_t kUnsettledBytes = 1 << 16;
  bytes_ += bytes;
  if (bytes_ > kUnsettledBytes) Settle();
}

void SketchCharges::Settle() {
  if (bytes_ == 0) return;
  const auto used = budget_.used_bytes += std::exchange(bytes_, 0);
  if (used <= budget_.limit_bytes) return;
  throw SqlError(
      Str("its sketches need more than {}", ByteSize(budget_.limit_bytes)),
      Msg("use fewer groups, a larger rsd or count(DISTINCT ...), or raise `--memory-limit`"));
}

void SketchState::SetAccuracy(float rsd, std::uint8_t precision) {
  if (precision_ != 0) throw SqlError("rsd must be the same in every row");
  rsd_ = rsd;
  precision_ = precision;
}

void SketchState::Charge(SketchCharges& charges) {
  constexpr std::size_t kAllocatorBytes = 16;
  const auto bytes = static_cast<std::int64_t>(
      count_ == kSketch ? sizeof(DistinctSketch) + heap_.sketch->bytes() + (2 * kAllocatorBytes)
                        : (heap_.capacity * sizeof(std::uint64_t)) + kAllocatorBytes);
  charges.Add(bytes - std::exchange(heap_.charged_bytes, bytes));
}

// Past the longest list, the hashes go into a sketch. The caller adds to a list, and then charges.
void SketchState::MoveToHeap(std::size_t capacity, SketchCharges& charges) {
  Heap heap{.budget = &charges.budget(), .capacity = capacity};
  if (capacity <= kMaxListedHashes) {
    heap.list = new std::uint64_t[capacity];
    std::ranges::copy(Hashes(), heap.list);
  } else {
    auto sketch = std::make_unique<DistinctSketch>(precision_);
    for (const std::uint64_t hash : Hashes()) sketch->Add(hash);
    heap.sketch = sketch.release();
  }
  if (count_ > kInline) {
    heap.charged_bytes = heap_.charged_bytes;
    delete[] heap_.list;
  }
  heap_ = heap;
  if (heap.sketch != nullptr) count_ = kSketch;
}

void SketchState::AddOnHeap(std::uint64_t hash, SketchCharges& charges) {
  const bool is_full = count_ == kInline || count_ == heap_.capacity;
  if (is_full) MoveToHeap((2 * count_) + 1, charges);
  if (count_ == kSketch) {
    heap_.sketch->Add(hash);
  } else {
    heap_.list[count_++] = hash;
  }
  if (is_full) Charge(charges);
}

void SketchState::Merge(const SketchState& other, SketchCharges& charges) {
  if (other.count_ == 0) return;
  if (count_ == 0 && other.count_ <= kInline) {
    *this = other;
    return;
  }
  Use(other.rsd_, other.precision_);
  if (other.count_ != kSketch) {
    for (const std::uint64_t hash : other.Hashes()) Add(hash, charges);
    return;
  }
  if (count_ != kSketch) MoveToHeap(kMaxListedHashes + 1, charges);
  heap_.sketch->Merge(*other.heap_.sketch);
  Charge(charges);
}

void SketchState::Clear() {
  if (std::exchange(count_, 0) <= kInline) return;
  heap_.budget->used_bytes -= heap_.charged_bytes;
  delete[] heap_.list;
  delete heap_.sketch;
}

}  // namespace lakekey::sql
