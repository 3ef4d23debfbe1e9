#include "commands/diff/join_table.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "base/tasks.h"
#include "keys/hash.h"

namespace lakekey::diff {
namespace {

constexpr int kTagShift = 40;
constexpr int kRowBits = Comparison::kBatchBits;
constexpr std::uint64_t kPlaceMask = (std::uint64_t{1} << kTagShift) - 1;
constexpr std::size_t kSlotsAhead = 16;

std::vector<Values> ValuesOf(const Comparison& comparison, const BatchPtr& batch,
                             std::size_t side) {
  std::vector<Values> values;
  values.reserve(comparison.columns().pairs.size());
  for (const ColumnPair& pair : comparison.columns().pairs)
    values.emplace_back(batch->column(static_cast<int>(values.size())), pair, side);
  return values;
}

Run RunAt(std::uint64_t slot, std::int32_t after) {
  return {static_cast<std::int32_t>(((slot & kPlaceMask) >> kRowBits) - 1),
          static_cast<std::int32_t>(slot & ((1 << kRowBits) - 1)), after, 1};
}

}  // namespace

std::vector<std::uint64_t> HashKeys(const Comparison& comparison, const BatchPtr& batch) {
  std::vector<std::uint64_t> hashes(batch->num_rows());
  if (!comparison.context().stress().collide)
    keys::HashRows(std::span(batch->columns()).first(comparison.columns().key_size), hashes);
  return hashes;
}

BuildBatch::BuildBatch(const Comparison& comparison, BatchPtr rows)
    : batch(std::move(rows)),
      values(ValuesOf(comparison, batch, kBefore)),
      hashes(HashKeys(comparison, batch)),
      is_matched(hashes.size()) {}

std::vector<std::int32_t> BuildBatch::Unmatched() const {
  std::vector<std::int32_t> positions;
  for (auto next = is_matched.begin();
       (next = std::find(next, is_matched.end(), 0)) != is_matched.end(); ++next) {
    positions.push_back(static_cast<std::int32_t>(next - is_matched.begin()));
  }
  return positions;
}

template <bool kIsShared>
void JoinTable::Insert(std::size_t batch) {
  auto* const slots = slots_.data<std::uint64_t>();
  const std::uint64_t mask = mask_;
  const std::span<const std::uint64_t> hashes = batches_[batch]->hashes;
  const auto claim = [](std::uint64_t& slot, std::uint64_t entry) {
    if constexpr (kIsShared) {
      std::uint64_t empty = 0;
      return std::atomic_ref(slot).compare_exchange_strong(empty, entry, std::memory_order_relaxed);
    }
    if (slot != 0) return false;
    slot = entry;
    return true;
  };
  for (std::size_t row = 0; row < hashes.size(); ++row) {
    if (row + kSlotsAhead < hashes.size())
      __builtin_prefetch(slots + (hashes[row + kSlotsAhead] & mask), 1);
    const std::uint64_t entry = (hashes[row] & ~kPlaceMask) | ((batch + 1) << kRowBits) | row;
    for (std::uint64_t at = hashes[row] & mask; !claim(slots[at], entry);) at = (at + 1) & mask;
  }
}

void JoinTable::Build(BuildBatches batches, bool in_parallel) {
  batches_ = std::move(batches);
  Require(batches_.size() < (kPlaceMask >> kRowBits), "a slot can name every batch");
  std::size_t rows = 0;
  columns_.assign(comparison_.columns().pairs.size(), {});
  for (const auto& batch : batches_) {
    rows += batch->hashes.size();
    for (std::size_t i = 0; i < columns_.size(); ++i) columns_[i].push_back(&batch->values[i]);
  }
  mask_ = std::bit_ceil(rows + (rows / 2) + 1) - 1;
  const std::size_t bytes = (mask_ + 1) * sizeof(std::uint64_t);
  if (slots_.size() < bytes) {
    slots_ = MappedMemory(bytes);
  } else {
    std::memset(slots_.data(), 0, bytes);
  }
  if (in_parallel) {
    return ParallelFor(comparison_.context(), batches_.size(),
                       [&](std::size_t batch, std::size_t /*worker*/) { Insert<true>(batch); });
  }
  for (std::size_t batch = 0; batch < batches_.size(); ++batch) Insert<false>(batch);
}

inline std::uint64_t JoinTable::Seek(std::uint64_t hash, std::uint64_t& slot) const {
  const auto* slots = slots_.data<std::uint64_t>();
  for (;; ++slot) {
    const std::uint64_t entry = slots[slot & mask_];
    if (entry == 0 || (entry ^ hash) <= kPlaceMask) return entry;
  }
}

// The runs ascend in B. A row whose candidate has another key tries the next in a further round.
std::vector<Run> JoinTable::Match(std::span<const std::uint64_t> hashes,
                                  std::span<const Values> values,
                                  std::vector<std::int32_t>& unmatched) const {
  const auto* slots = slots_.data<std::uint64_t>();
  const auto count = static_cast<std::int32_t>(hashes.size());
  std::vector<std::uint64_t> resume;  // Where each row's search starts, once a candidate fails.
  while (true) {
    std::vector<Run> runs;
    unmatched.clear();
    for (std::int32_t row = 0; row < count; ++row) {
      if (row + kSlotsAhead < hashes.size())
        __builtin_prefetch(slots + (hashes[row + kSlotsAhead] & mask_));
      std::uint64_t slot = resume.empty() ? hashes[row] : resume[row];
      const std::uint64_t entry = Seek(hashes[row], slot);
      if (entry == 0) {
        unmatched.push_back(row);
        continue;
      }
      const Run next = RunAt(entry, row);
      Run* last = runs.empty() ? nullptr : &runs.back();
      if (last != nullptr && last->batch == next.batch &&
          last->before + last->rows == next.before && last->after + last->rows == row) {
        ++last->rows;
      } else {
        runs.push_back(next);
      }
    }
    std::vector<std::int32_t> wrong;
    for (std::size_t i = 0; i < comparison_.columns().key_size; ++i) {
      std::ranges::copy(
          Comparer::FindChanges(comparison_.columns().pairs[i], columns_[i], values[i], runs),
          std::back_inserter(wrong));
    }
    if (wrong.empty()) return runs;
    comparison_.context().CheckCancelled();
    std::ranges::sort(wrong);
    wrong.erase(std::ranges::unique(wrong).begin(), wrong.end());
    if (resume.empty()) resume.assign(hashes.begin(), hashes.end());
    for (const std::int32_t row : wrong) {
      Seek(hashes[row], resume[row]);
      ++resume[row];
    }
  }
}

std::vector<std::int32_t> JoinTable::Probe(const BatchPtr& batch, Changes& changes) const {
  const Columns& columns = comparison_.columns();
  const std::vector<Values> values = ValuesOf(comparison_, batch, kAfter);
  std::vector<std::int32_t> unmatched;
  const std::vector<Run> runs = Match(HashKeys(comparison_, batch), values, unmatched);
  for (const Run& run : runs) {
    std::uint8_t* flags = &batches_[run.batch]->is_matched[run.before];
    run.rows == 1 ? void(*flags = 1) : void(std::memset(flags, 1, run.rows));
  }
  std::vector<std::vector<std::int32_t>> changed(values.size());
  for (std::size_t i = columns.key_size; i < values.size(); ++i)
    changed[i] = Comparer::FindChanges(columns.pairs[i], columns_[i], values[i], runs);
  changes.AddUpdates(changed, RowsOf(batch), [&](std::int32_t position) {
    const Run& run = *std::prev(std::ranges::upper_bound(runs, position, {}, &Run::after));
    return RowsOf(batches_[run.batch]->batch)[run.before + position - run.after];
  });
  return unmatched;
}

}  // namespace lakekey::diff
