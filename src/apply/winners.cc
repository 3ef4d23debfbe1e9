#include "apply/winners.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <vector>

#include "base/error.h"
#include "keys/grouper.h"
#include "keys/hash.h"

namespace lakekey::apply {
namespace {

struct JoinSide {
  const keys::Projection& key;
  const RowSet& rows;
};

// A hash join from many rows to one. `target_of` says what a row of the one side stands for.
// Returns the first of the many rows that matches two targets.
std::optional<RowId> JoinToOne(const Context& context, JoinSide many, JoinSide one,
                               const std::function<RowId(RowId row, std::size_t worker)>& target_of,
                               const std::function<void(std::vector<Pair>&)>& take) {
  const std::int64_t count = many.rows.Count();
  const RowId offset = many.rows.size();
  keys::Grouper grouper(context, 2 * count);
  // A Bloom filter keeps most of the rows that match nothing out of the grouper.
  RowSet filter(static_cast<RowId>(
      std::bit_floor<std::uint64_t>(std::min((count * 32) + 64, context.memory_limit_bytes()))));
  const auto bit_of = [&](std::string_view key) {
    return static_cast<RowId>(keys::HashBytes(key) & (filter.size() - 1));
  };
  many.key.ForEach(many.rows, "pairing rows",
                   [&](const BatchPtr& batch, RowIds rows, std::size_t worker) {
                     const keys::EncodedRows keys(batch->columns(), batch->num_rows());
                     for (std::size_t i = 0; i < rows.size(); ++i) filter.Add(bit_of(keys[i]));
                     grouper.Add(worker, keys, {}, rows);
                   });
  one.key.ForEach(one.rows, "pairing rows",
                  [&](const BatchPtr& batch, RowIds rows, std::size_t worker) {
                    const keys::EncodedRows keys(batch->columns(), batch->num_rows());
                    for (std::size_t i = 0; i < rows.size(); ++i) {
                      if (filter.Contains(bit_of(keys[i])))
                        grouper.Add(worker, keys[i], "", offset + target_of(rows[i], worker));
                    }
                  });

  std::mutex mutex;
  std::optional<RowId> ambiguous;
  std::atomic<std::int64_t> paired = 0;
  grouper.Resolve(true, [&](const keys::Groups& groups, std::size_t /*worker*/) {
    constexpr std::size_t kPairsAtOnce = 1 << 14;
    std::vector<Pair> pairs;
    const auto flush = [&] {
      paired += std::ssize(pairs);
      take(pairs);
      pairs.clear();
    };
    groups.ForEachRow([&](std::size_t at, RowId row, bool /*tied*/) {
      const keys::Group& group = groups.all()[at];
      if (group.first >= offset || group.last < offset || row == group.last) return;
      if (row >= offset) {
        const std::scoped_lock lock(mutex);
        ambiguous = std::min(group.first, ambiguous.value_or(group.first));
        return;
      }
      pairs.push_back({row, group.last - offset});
      if (pairs.size() == kPairsAtOnce) flush();
    });
    flush();
  });
  RefuseIf(paired < count, "the key gave other values when it was read again",
           "use only deterministic expressions in `--key`");
  return ambiguous;
}

}  // namespace

BatchPtr PairedValues::For(RowIds sources) const {
  std::unique_lock lock(mutex_);
  OldRows::Reader& reader = readers_.try_emplace(std::this_thread::get_id(), rows_).first->second;
  lock.unlock();
  return reader.For(sources);
}

Winners::Winners(const Context& context, const keys::Projection& key, const RowSet& kept,
                 const RowSet& losers)
    : context_(context), by_winner_(context, kept.size()), by_loser_(context, kept.size()) {
  if (losers.Count() == 0) return;
  const auto twice = JoinToOne(
      context, {key, losers}, {key, kept}, [](RowId row, std::size_t /*worker*/) { return row; },
      [&](std::vector<Pair>& pairs) {
        by_winner_.Add(pairs);
        for (Pair& pair : pairs) std::swap(pair.source, pair.target);
        by_loser_.Add(pairs);
      });
  RefuseIf(twice.has_value(), "a key has several winners, so its losers have nowhere to go",
           "choose `--ties last` or `first`, and only deterministic expressions in `--key`");
}

std::optional<RowId> Winners::Follow(const keys::Projection& key, const RowSet& rows,
                                     const keys::Projection& loser_key, const RowSet& losers,
                                     Pairs& pairs) const {
  std::vector<Pairs::Cursor> cursors(context_.threads(), Pairs::Cursor(by_loser_));
  return JoinToOne(
      context_, {key, rows}, {loser_key, losers},
      [&](RowId loser, std::size_t worker) { return cursors[worker].SourceOf(loser); },
      [&](std::vector<Pair>& some) { pairs.Add(some); });
}

}  // namespace lakekey::apply
