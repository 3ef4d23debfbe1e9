#include "keys/hash_filter.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "base/packing.h"
#include "base/tasks.h"
#include "keys/hash.h"
#include "keys/hot_key.h"
#include "keys/nulls.h"
#include "keys/partitions.h"
#include "keys/seen_twice.h"

namespace lakekey::keys {
namespace {

// A record is one word: the row's number plus one in the low bits, and above them as much of the
// hash as fits, not counting the bits that chose the partition.
using Record = std::uint64_t;

// Finds the records of one partition that share their hash bits.
class alignas(64) RepeatedHashFinder {
 public:
  // `is_exclusive` says that no other thread touches `candidates`.
  RepeatedHashFinder(const Partitions& partitions, std::size_t usual_records, int row_bits,
                     RowSet& candidates, bool is_exclusive)
      : partitions_(partitions),
        usual_records_(usual_records),
        row_bits_(row_bits),
        candidates_(candidates),
        is_exclusive_(is_exclusive),
        seen_(0, row_bits) {}

  bool Resolve(std::size_t partition, HashRange range, bool last) {
    const std::size_t records = partitions_.Bytes(partition) / sizeof(Record);
    const std::size_t max_words = partitions_.worker_bytes() / 2 / sizeof(Record);
    seen_.Reset(records, partitions_.worker_bytes() / 2);
    std::size_t colliding = 0;
    partitions_.ForEachPage(partition,
                            [&](std::string_view page) { colliding += 2 * seen_.Mark(page); });

    // A partition of more than the usual size has a few keys with many rows.
    const std::size_t likely_words = std::min(max_words, usual_records_ * 16);
    slots_.assign(std::bit_floor(std::min(last ? SIZE_MAX : likely_words, (colliding * 6) + 2)), 0);
    free_slots_ = slots_.size() * 3 / 4;
    if (colliding <= free_slots_) free_slots_ = SIZE_MAX;
    partitions_.ForEachPage(partition, [&](std::string_view page) {
      if (free_slots_ > 0) Insert(seen_.Filter(page), range);
    });
    return free_slots_ > 0;
  }

 private:
  void Insert(std::string_view records, HashRange range) {
    const std::size_t count = records.size() / sizeof(Record);
    const std::size_t mask = slots_.size() - 1;
    const int shift = std::max(row_bits_, 64 - std::countr_zero(slots_.size()));
    const Record row_mask = (Record{1} << row_bits_) - 1;
    Record* slots = slots_.data();
    matches_.resize(std::max(matches_.size(), 2 * count));
    Record* match = matches_.data();
    std::size_t free_slots = free_slots_;
    for (std::size_t i = 0; i < count && free_slots > 0; ++i) {
      const auto record = Load<Record>(&records[i * sizeof(Record)]);
      if (!range.Contains(record >> row_bits_)) continue;
      std::size_t slot = record >> shift;
      // One test for "empty or the same": which of the two it is cannot be predicted.
      while (((slots[slot] ^ record) & -static_cast<Record>(slots[slot] != 0)) > row_mask)
        slot = (slot + 1) & mask;
      const Record previous = std::exchange(slots[slot], record);
      match[0] = previous & row_mask;
      match[1] = record & row_mask;
      match += previous == 0 ? 0 : 2;
      free_slots -= previous == 0 ? 1 : 0;
    }
    free_slots_ = free_slots;
    const std::span<const Record> rows(matches_.data(), match);
    if (is_exclusive_) {
      for (const Record row : rows) candidates_.AddUnsynchronized(static_cast<RowId>(row - 1));
      return;
    }
    for (const Record row : rows) candidates_.Prefetch(static_cast<RowId>(row - 1));
    for (const Record row : rows) candidates_.Add(static_cast<RowId>(row - 1));
  }

  const Partitions& partitions_;
  std::size_t usual_records_;
  int row_bits_;
  RowSet& candidates_;
  bool is_exclusive_;
  SeenTwice<sizeof(Record)> seen_;
  std::vector<Record> slots_;
  std::vector<Record> matches_;
  std::size_t free_slots_ = 0;
};

}  // namespace

DuplicateCandidates FilterByHash(const Context& context, const Projection& key, const RowSet& rows,
                                 bool with_nulls) {
  return FilterByHash(context, key, rows, with_nulls, nullptr);
}

DuplicateCandidates FilterByHash(const Context& context, const Projection& key, const RowSet& rows,
                                 bool with_nulls, HotKey* hot) {
  DuplicateCandidates filtered{RowSet(rows.size()), RowSet(rows.size())};
  Partitions partitions(context, rows.Count() * std::int64_t{sizeof(Record)});
  const int row_bits = std::bit_width(static_cast<std::uint64_t>(rows.size()) | 1);

  key.ForEach(rows, "reading keys", [&](const BatchPtr& keys, RowIds ids, std::size_t worker) {
    std::vector<std::uint64_t> hashes(ids.size());
    if (!context.stress().collide) HashRows(keys->columns(), hashes);
    const std::vector<std::uint8_t> is_null = FindNulls(keys->columns(), ids, filtered.null_keys);
    Partitions::Writer& writer = partitions.writer(worker);
    const auto append = [&, partition_bits = partitions.bits(),
                         hash_mask = ~Record{0} << row_bits](std::size_t i) {
      const Record record = ((hashes[i] << partition_bits) & hash_mask) | (ids[i] + 1);
      std::memcpy(writer.Append(hashes[i], sizeof(record)), &record, sizeof(record));
    };
    const bool skips_nulls = !is_null.empty() && !with_nulls;
    if (!skips_nulls && hot == nullptr) {
      for (std::size_t i = 0; i < ids.size(); ++i) append(i);
      return;
    }
    std::vector<std::uint8_t> is_hot(ids.size());
    if (hot != nullptr) hot->Absorb(keys->columns(), hashes, ids, is_hot);
    std::vector<std::uint32_t> kept(ids.size());
    std::size_t count = 0;
    for (std::uint32_t i = 0; i < ids.size(); ++i) {
      kept[count] = i;
      count += 1 - (is_hot[i] | (skips_nulls ? is_null[i] : 0));
    }
    std::ranges::for_each(std::span(kept).first(count), append);
  });

  // A shared set bounces cache lines between threads, so each gets its own if memory allows.
  const std::int64_t set_bytes = rows.size() / 8;
  const bool is_exclusive =
      context.threads() * set_bytes < std::min(context.memory_limit_bytes() / 16, rows.Count() * 2);
  std::vector<RowSet> thread_sets(is_exclusive ? context.threads() - 1 : 0);
  const std::size_t usual = (rows.Count() >> partitions.bits()) + 1;
  std::vector<RepeatedHashFinder> finders = {
      RepeatedHashFinder(partitions, usual, row_bits, filtered.candidates, is_exclusive)};
  for (RowSet& set : thread_sets)
    finders.emplace_back(partitions, usual, row_bits, set = RowSet(rows.size()), true);
  while (std::ssize(finders) < context.threads()) finders.push_back(finders.front());
  Progress progress(context, "matching keys", static_cast<std::int64_t>(partitions.count()));
  ParallelFor(context, partitions.count(), [&](std::size_t partition, std::size_t worker) {
    SplitUntilItFits([&](HashRange range, bool last) {
      return finders[worker].Resolve(partition, range, last);
    });
    progress.Add(1);
  });
  for (const RowSet& set : thread_sets) filtered.candidates.AddAll(set);
  return filtered;
}

}  // namespace lakekey::keys
