#include "apply/cdc/feed_pairs.h"

#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <atomic>
#include <deque>

#include "base/packing.h"
#include "keys/grouper.h"
#include "keys/kernel.h"
#include "keys/nulls.h"
#include "table/change_feed.h"

namespace lakekey::apply {
namespace {

struct RowChange {
  std::size_t key = 0;
  std::int64_t version = 0;
  bool is_added = false;
  RowId row = 0;
  std::string_view sequence;

  auto operator<=>(const RowChange&) const = default;
};

// Whether these can be consecutive changes of a key's only row, whose sequence never falls.
bool CanFollow(const RowChange& first, const RowChange& next) {
  if (first.is_added) return !next.is_added && next.sequence == first.sequence;
  return next.is_added && (next.version > first.version || next.sequence >= first.sequence);
}

class Pairing {
 public:
  Pairing(Events& events, bool suspects_all)
      : events_(events), suspects_all_(suspects_all), suspects_(events.rows.size()) {}

  // Threads may call it at once, each with all the changes of one key, in order.
  void AddKey(std::span<const RowChange> changes) {
    if (!suspects_all_ && std::ranges::all_of(changes, &RowChange::is_added)) return;
    bool is_suspect = suspects_all_;
    for (std::size_t i = 0; i < changes.size(); ++i) {
      const RowChange& change = changes[i];
      if (i > 0 && !CanFollow(changes[i - 1], change)) is_irregular_ = true;
      if (change.is_added) continue;
      if (i + 1 < changes.size() && changes[i + 1].version == change.version) {
        events_.rows.Remove(change.row);
      } else {
        events_.rows.Add(change.row);
        events_.deletes.Add(change.row);
        is_suspect = true;
      }
    }
    if (!is_suspect) return;
    suspects_.Add(changes.front().row);
    if (changes.back().is_added) ++expected_rows_;
  }

  FeedPairs Finish() { return {is_irregular_, std::move(suspects_), expected_rows_}; }

 private:
  Events& events_;
  bool suspects_all_;
  std::atomic<bool> is_irregular_ = false;
  RowSet suspects_;
  std::atomic<std::int64_t> expected_rows_ = 0;
};

}  // namespace

FeedPairs PairUpdates(const Context& context, const CdcDeclaration& declaration,
                      const std::vector<std::string>& sequence, bool suspects_all, Events& events) {
  RowSet rows = events.rows.Copy();
  rows.AddAll(events.removals);
  std::vector<keys::Term> terms = keys::Terms(declaration.key);
  terms.push_back({table::kFeedVersionColumn});
  if (!FollowsCommits(declaration)) terms = keys::ConcatTerms(terms, keys::Terms(sequence));
  const std::size_t key_size = declaration.key.size();
  keys::Grouper grouper(context, rows.Count());
  keys::Projection(context, *events.batch.input.rows, terms)
      .ForEach(rows, "pairing changes", [&](const BatchPtr& batch, RowIds ids, std::size_t worker) {
        const std::span<const ArrayPtr> values = batch->columns();
        const std::span<const ArrayPtr> order = values.subspan(key_size + 1);
        const keys::EncodedRows keys(values.first(key_size), batch->num_rows());
        const keys::EncodedRows sequences(order, batch->num_rows());
        const arrow::Int64Array versions(values[key_size]->data());
        std::string change;
        for (std::int64_t i = 0; i < batch->num_rows(); ++i) {
          const auto is_null = [i](const ArrayPtr& part) { return part->IsNull(i); };
          // The pre-image of a row that was quarantined.
          if (keys::HasNull(values.first(key_size), i) ||
              (!order.empty() && std::ranges::all_of(order, is_null))) {
            events.removals.Remove(ids[i]);
            continue;
          }
          change.clear();
          Pack(change, versions.Value(i));
          Pack(change, ids[i]);
          grouper.Add(worker, keys[i], change += sequences[i], ids[i]);
        }
      });

  Pairing pairing(events, suspects_all);
  grouper.Resolve(true, [&](const keys::Groups& groups, std::size_t /*worker*/) {
    std::vector<RowChange> changes;
    std::deque<std::string> sequences;
    groups.ForEachOrder([&](std::size_t key, std::string_view bytes) {
      Unpacker in(bytes);
      const auto version = in.Next<std::int64_t>();
      const auto row = in.Next<RowId>();
      changes.push_back(
          {key, version, !events.removals.Contains(row), row, sequences.emplace_back(in.rest())});
    });
    std::ranges::sort(changes);
    std::span<const RowChange> rest = changes;
    for (const keys::Group& group : groups.all()) {
      pairing.AddKey(rest.first(group.rows));
      rest = rest.subspan(group.rows);
    }
  });
  return pairing.Finish();
}

}  // namespace lakekey::apply
