#include <arrow/record_batch.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>

#include "apply/cdc/appliers.h"
#include "apply/cdc/bad_events.h"
#include "apply/cdc/replay.h"
#include "apply/cdc/resequence.h"
#include "apply/cdc/row_events.h"
#include "apply/merge/guards.h"
#include "apply/merge/upsert.h"
#include "base/ranges.h"
#include "base/tasks.h"
#include "base/text.h"
#include "keys/hash.h"
#include "types/batch.h"
#include "types/memory_source.h"

// SCD 2 and partial updates: loads the events of a share of the keys at a time, and replays them.
namespace lakekey::apply {
namespace {

// A replay holds an event in several forms, and about as many stored ones and rows again.
constexpr std::int64_t kCopiesOfAnEvent = 8;
constexpr std::int64_t kMaxPassRows = 1 << 22;

// The batches of `rows`, in order.
std::vector<BatchPtr> Load(const keys::Projection& columns, const RowSet& rows) {
  std::mutex mutex;
  std::map<RowId, BatchPtr> batches;
  columns.ForEach(rows, "reading events", [&](const BatchPtr& batch, RowIds ids) {
    BatchPtr plain = types::Concatenate(columns.schema(), {&batch, 1});
    const std::scoped_lock lock(mutex);
    batches[ids.front()] = std::move(plain);
  });
  return Map(batches, [](const auto& entry) { return entry.second; });
}

class Scd2Applier {
 public:
  explicit Scd2Applier(Targets& targets)
      : targets_(targets),
        context_(targets.context),
        state_(targets.state.index()),
        columns_(keys::Terms(targets.state.definition().column_names())),
        schema_(targets.state.definition().schema()) {}

  // Replays the keys of `rows`. Those are new events if `events` is given, and else stored rows.
  void Apply(const types::RowSource& source, const RowSet& rows, const Events* events) {
    const std::int64_t count = rows.Count();
    if (count == 0) return;
    const std::uint64_t passes = CountPasses(source, rows, count);
    std::vector<std::uint16_t> pass_of(passes > 1 ? rows.size() : 0);
    if (passes > 1) {
      const keys::Projection key(context_, source, keys::Terms(state_.columns()));
      key.ForEach(rows, "reading keys", [&](const BatchPtr& batch, RowIds ids) {
        std::vector<std::uint64_t> hashes(ids.size());
        keys::HashRows(batch->columns(), hashes);
        for (std::size_t i = 0; i < ids.size(); ++i) pass_of[ids[i]] = hashes[i] % passes;
      });
    }
    for (std::uint64_t pass = 0; pass < passes; ++pass) {
      RowSet share(rows.size());
      rows.ForEach(0, rows.size(), [&](RowId row) {
        if (passes == 1 || pass_of[row] == pass) share.AddUnsynchronized(row);
      });
      Pass(source, share, events);
    }
  }

  // The keys that a truncate reaches and no new event does.
  void Truncate() {
    const table::TableSource& state = state_.TableFor(state_.live_rows());
    RowSet early = RowsBelow(context_, state, state.LiveRows(), targets_.state.sequence(),
                             targets_.state.truncated_below());
    Apply(state, early.Without(targets_.replayed_events), nullptr);
  }

  void RebuildOtherKeys() {
    const table::TableSource& table = targets_.index.TableFor(targets_.index.live_rows());
    Apply(table, table.LiveRows().Without(targets_.replayed_rows), nullptr);
    const table::TableSource& state = state_.TableFor(state_.live_rows());
    Apply(state, state.LiveRows().Without(targets_.replayed_events), nullptr);
  }

 private:
  // The events that some keys have before the new ones.
  struct Earlier {
    BatchPtr events;
    // The rows of the state that hold the first of them. The rest come from the table's rows.
    std::vector<RowId> stored;
  };

  std::uint64_t CountPasses(const types::RowSource& source, const RowSet& rows,
                            std::int64_t count) const {
    if (context_.stress().spill) return 3;
    constexpr std::int64_t kFewRows = 1000;
    if (count <= kFewRows) return 1;
    std::vector<RowId> sample = {rows.Next(0)};
    while (std::ssize(sample) < kFewRows) sample.push_back(rows.Next(sample.back() + 1));
    std::vector<keys::Term> columns = columns_;
    std::erase_if(columns, [&](const keys::Term& column) {
      return !FindName(source.column_names(), column.text);
    });
    const std::int64_t width =
        types::ByteCount(keys::Projection(context_, source, columns).Take(sample)) / kFewRows;
    const std::int64_t pass_rows =
        std::clamp(context_.memory_limit_bytes() / 2 / kCopiesOfAnEvent / (width + 1),
                   std::int64_t{1}, kMaxPassRows);
    return std::min<std::int64_t>((count + pass_rows - 1) / pass_rows, UINT16_MAX);
  }

  // Puts `ids`, which are the members of `rows`, in the same order as the result.
  BatchPtr InArrivalOrder(const Events& events, const RowSet& rows, std::vector<RowId>& ids) const {
    const types::RowSource& source = *events.batch.input.rows;
    BatchPtr batch = types::Concatenate(schema_, Load({context_, source, columns_}, rows));
    if (events.arrival.empty()) return batch;
    const keys::Projection terms(context_, source,
                                 keys::Terms(events.arrival, types::View::kOrdered));
    const keys::EncodedRows ranks(types::Concatenate(terms.schema(), Load(terms, rows))->columns(),
                                  batch->num_rows());
    std::vector<std::int32_t> order(batch->num_rows());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::int32_t row) { return ranks[row]; });
    ids = Map(order, [&](std::int32_t row) { return ids[row]; });
    return types::TakeRows(batch, order);
  }

  BatchPtr LoadNew(const Events& events, const RowSet& rows, const BatchPtr& earlier) const {
    std::vector<RowId> ids = rows.Between(0, rows.size());
    const BatchPtr arrived = InArrivalOrder(events, rows, ids);
    if (targets_.resync_at)
      return ResequenceAll(targets_.declaration, earlier, arrived, *targets_.resync_at);
    return Resequence(targets_.declaration, earlier, arrived, Map(ids, [&](RowId row) {
                        if (events.retractions.Contains(row)) return EventRole::kRetraction;
                        return events.replacements.Contains(row) ? EventRole::kReplacement
                                                                 : EventRole::kOrdinary;
                      }));
  }

  Earlier LoadStored(const types::RowSource& source, const RowSet& rows) {
    const RowSet stored = state_.FindRows(source, rows);
    targets_.replayed_events.AddAll(stored);
    return {
        types::Concatenate(
            schema_, Load({context_, state_.TableFor(stored.Count() * 1000), columns_}, stored)),
        stored.Between(0, stored.size())};
  }

  // Replaces the stored events of each key whose rows in the table do not follow from them.
  Earlier AgreeWithRows(const types::RowSource& source, const RowSet& rows,
                        const Earlier& earlier) {
    const CdcDeclaration& declaration = targets_.declaration;
    index::KeyIndex by_key(context_, targets_.index.snapshot(), declaration.key);
    const RowSet found = by_key.FindRows(source, rows);
    targets_.replayed_rows.AddAll(found);
    const table::TableSource& table = by_key.TableFor(found.Count() * 1000);
    const SchemaPtr& columns = table.definition()->schema();
    const BatchPtr of_rows = EventsOfRows(
        declaration, schema_,
        types::Concatenate(columns, Load({context_, table, keys::AllColumns(table)}, found)));
    const Replayed rebuilt = AdoptEvents(
        declaration, columns, types::Concatenate(schema_, std::array{earlier.events, of_rows}),
        std::ssize(earlier.stored));
    const std::vector<std::int32_t> kept = Drop(earlier, rebuilt.dropped);
    return {types::Concatenate(schema_,
                               std::array{types::TakeRows(earlier.events, kept), rebuilt.added}),
            Map(kept, [&](std::int32_t event) { return earlier.stored[event]; })};
  }

  // Deletes those of the `dropped` events that the state has, and returns the events not dropped.
  std::vector<std::int32_t> Drop(const Earlier& earlier, const std::vector<std::int32_t>& dropped) {
    std::vector<std::int32_t> kept;
    auto next = dropped.begin();
    for (std::int32_t event = 0; event < earlier.events->num_rows(); ++event) {
      if (next == dropped.end() || *next != event) {
        kept.push_back(event);
        continue;
      }
      ++next;
      if (event < std::ssize(earlier.stored)) targets_.state_deletes.Add(earlier.stored[event]);
    }
    return kept;
  }

  void Pass(const types::RowSource& source, const RowSet& rows, const Events* events) {
    Earlier earlier = LoadStored(source, rows);
    if (targets_.rebuilds_state) earlier = AgreeWithRows(source, rows, earlier);
    std::vector<BatchPtr> all = {earlier.events};
    if (events != nullptr) all.push_back(LoadNew(*events, rows, earlier.events));
    const Replayed replayed =
        Replay(targets_.declaration, targets_.transaction.definition()->schema(),
               types::Concatenate(schema_, std::exchange(all, {})), earlier.events->num_rows(),
               targets_.state.truncated_below());

    targets_.report.unchanged += replayed.unchanged;
    targets_.report.stale += replayed.stale;
    targets_.gained_keys += replayed.gained_keys;
    std::vector<std::int32_t> adopted = Drop(earlier, replayed.dropped);
    std::erase_if(adopted, [&](std::int32_t event) { return event < std::ssize(earlier.stored); });
    std::vector<BatchPtr> added = {replayed.added};
    if (!adopted.empty()) added.push_back(types::TakeRows(earlier.events, adopted));

    ParallelFor(context_, 2, [&](std::size_t task, std::size_t /*worker*/) {
      task == 0 ? ChangeRows(source, rows, replayed) : StoreEvents(source.name(), added);
    });
  }

  void StoreEvents(const std::string& source, const std::vector<BatchPtr>& events) {
    const Batch added{{types::OpenBatches(source, schema_, events)}, schema_->field_names()};
    const RowSet all = added.input.rows->LiveRows();
    WriteRows(context_, added, {.matched = RowSet(all.size())}, all, targets_.state.transaction(),
              targets_.dry_run);
  }

  void ChangeRows(const types::RowSource& events, const RowSet& rows, const Replayed& replayed) {
    const table::Definition& table = *targets_.transaction.definition();
    const Batch changes{{types::OpenBatches(events.name(), table.schema(), {replayed.rows})},
                        table.column_names(),
                        {},
                        targets_.index.columns()};
    RowSet upserts = changes.input.rows->LiveRows();
    const Matching matching = Match(context_, changes, upserts, targets_.index, {});
    RowSet gone(upserts.size());
    for (RowId row = 0; row < gone.size(); ++row) {
      if (replayed.is_gone[row]) gone.AddUnsynchronized(row);
    }
    upserts.RemoveAll(gone);
    FindOrphanRows(context_, changes, upserts, targets_.index.snapshot(), targets_.declared, false);
    WriteRowsOfEvents(targets_, changes, matching, upserts, events, rows);
    const RowSet replaced = matching.StoredRows(upserts);
    targets_.replaced.AddAll(replaced);
    targets_.deleted.AddAll(matching.StoredRows(gone));
    targets_.report.inserted += upserts.Count() - replaced.Count();
  }

  Targets& targets_;
  const Context& context_;
  index::KeyIndex& state_;
  std::vector<keys::Term> columns_;
  SchemaPtr schema_;
};

}  // namespace

void ApplyHistory(Targets& targets, const Events& events, bool truncated) {
  Scd2Applier applier(targets);
  applier.Apply(*events.batch.input.rows, events.rows, &events);
  if (truncated) applier.Truncate();
}

void RebuildOtherKeys(Targets& targets) { Scd2Applier(targets).RebuildOtherKeys(); }

}  // namespace lakekey::apply
