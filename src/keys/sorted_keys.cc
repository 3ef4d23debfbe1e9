#include "keys/sorted_keys.h"

#include <algorithm>
#include <iterator>
#include <mutex>
#include <set>
#include <vector>

#include "keys/key_words.h"

namespace lakekey::keys {
namespace {

struct NotSorted {};

// The ends of a batch whose keys ascend.
struct SortedBatch {
  std::int64_t least;
  std::int64_t greatest;
  RowId first;
  RowId last;

  auto operator<=>(const SortedBatch&) const = default;
};

void AddOrThrow(std::set<SortedBatch>& batches, const SortedBatch& batch) {
  const auto at = batches.insert(batch).first;
  if (at != batches.begin() && std::prev(at)->greatest > batch.least) throw NotSorted();
  if (std::next(at) != batches.end() && batch.greatest > std::next(at)->least) throw NotSorted();
}

// A key may go on from one batch only into the very next.
void JoinBatches(const std::set<SortedBatch>& batches, SortedRuns& runs) {
  std::vector<RowId> firsts;
  for (const SortedBatch& batch : batches) firsts.push_back(batch.first);
  std::ranges::sort(firsts);
  const SortedBatch* before = nullptr;
  for (const SortedBatch& batch : batches) {
    if (before != nullptr && before->greatest == batch.least) {
      const auto next = std::ranges::upper_bound(firsts, before->first);
      if (next == firsts.end() || *next != batch.first) throw NotSorted();
      runs.found.candidates.Add(before->last);
      runs.found.candidates.Add(batch.first);
      runs.surplus.Add(batch.first);
    }
    before = &batch;
  }
}

}  // namespace

std::optional<SortedRuns> CompareNeighbours(const Projection& key, const RowSet& rows) {
  SortedRuns runs{{RowSet(rows.size()), RowSet(rows.size())}, RowSet(rows.size())};
  std::mutex mutex;
  std::set<SortedBatch> batches;
  const auto compare = [&](std::span<const std::int64_t> words, RowIds ids, std::size_t) {
    const std::size_t count = words.size();
    std::size_t i = 1;
#pragma GCC unroll 8
    for (; i < count; ++i) {
      if (words[i - 1] >= words[i]) break;
    }
    if (!std::ranges::is_sorted(words.subspan(i - 1))) throw NotSorted();
    if (i < count) {
      std::vector<std::uint8_t> is_same(count + 1);
      std::uint8_t* same = is_same.data();
      for (; i < count; ++i) same[i] = words[i - 1] == words[i] ? 1 : 0;
      runs.surplus.AddWhere(ids, [same](std::size_t at) { return same[at]; });
      runs.found.candidates.AddWhere(ids,
                                     [same](std::size_t at) { return same[at] | same[at + 1]; });
    }
    const std::scoped_lock lock(mutex);
    AddOrThrow(batches, {words.front(), words.back(), ids.front(), ids.back()});
  };
  try {
    ForEachWord(key, rows, "reading sorted keys", runs.found.null_keys, compare);
    JoinBatches(batches, runs);
  } catch (const NotSorted&) {
    return std::nullopt;
  }
  return runs;
}

void OfferRuns(const SortedRuns& runs, bool last_wins, WorstKeys& worst) {
  if (worst.count() == 0 || runs.surplus.Next(0) == runs.surplus.size()) return;
  const RowSet& members = runs.found.candidates;
  // Runs come in the order of their first rows, so a tie never displaces one.
  std::int64_t rows_to_beat = 1;
  const auto offer = [&](RowId first, RowId end) {
    if (end - first <= rows_to_beat) return;
    const std::int64_t count = members.Count(first, end);
    if (count <= rows_to_beat) return;
    std::vector<RowId> earliest;
    RowId last = first;
    members.ForEach(first, end, [&](RowId row) {
      if (earliest.size() < kRowsShown) earliest.push_back(row);
      last = row;
    });
    worst.Offer({UnorderedGroup(count, first, last, last_wins), std::move(earliest)});
    if (const auto threshold = worst.Threshold()) rows_to_beat = threshold->rows;
  };
  RowId first = 0;
  members.Without(runs.surplus).ForEach(0, members.size(), [&](RowId next) {
    offer(first, next);
    first = next;
  });
  offer(first, members.size());
}

}  // namespace lakekey::keys
