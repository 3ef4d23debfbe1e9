#include <arrow/record_batch.h>

#include "apply/cdc/absent.h"
#include "apply/cdc/appliers.h"
#include "apply/merge/guards.h"
#include "apply/merge/upsert.h"
#include "apply/supplied_columns.h"
#include "keys/kernel.h"
#include "keys/nulls.h"

namespace lakekey::apply {
namespace {

// Each key's latest event. In a snapshot, rows of one key must be identical.
RowSet LatestEvents(Targets& targets, const Events& events) {
  const types::RowSource& source = *events.batch.input.rows;
  std::vector<std::string> order = targets.state.sequence();
  order.insert(order.end(), events.arrival.begin(), events.arrival.end());
  keys::DedupSpec spec{
      .key = keys::Terms(targets.declaration.key), .rule = Rule::Latest(order), .examples = 0};
  const RowSet rows = events.rows.Without(events.retractions);
  const keys::Duplicates duplicates = keys::FindDuplicates(targets.context, source, rows, spec);
  targets.report.duplicates = duplicates.losers.Count();
  targets.report.ties_by_position = duplicates.tied_keys;
  return rows.Without(duplicates.losers);
}

// The events among `latest` that apply even if they are older than what is stored: all in a
// resynchronisation, and otherwise those whose key has a retraction that is not stale itself.
RowSet OverridingEvents(Targets& targets, const Events& events, const RowSet& latest) {
  if (targets.resync_at) return latest.Copy();
  RowSet retractions = events.retractions.Copy();
  if (retractions.Count() == 0) return retractions;
  const Context& context = targets.context;
  retractions.RemoveAll(Match(context, events.batch, retractions, targets.state.index(),
                              Rule::Latest(targets.state.sequence()))
                            .stale);
  retractions.RemoveAll(
      Match(context, events.batch, retractions, targets.index, SequenceRule(targets.declaration))
          .stale);
  const types::RowSource& source = *events.batch.input.rows;
  return latest.Without(
      RowsWithoutKey(context, targets.declaration.key, source, latest, source, retractions));
}

void Truncate(Targets& targets) {
  const Context& context = targets.context;
  const std::string& bound = targets.state.truncated_below();
  const table::TableSource& state =
      targets.state.index().TableFor(targets.state.index().live_rows());
  RowSet in_state = state.LiveRows();
  const RowSet early = RowsBelow(context, state, in_state, targets.state.sequence(), bound);
  targets.state_deletes.AddAll(early);
  in_state.RemoveAll(early);
  const table::TableSource& table = targets.index.TableFor(targets.index.live_rows());
  targets.deleted.AddAll(
      targets.declaration.stores_sequence
          ? RowsBelow(context, table, table.LiveRows(), targets.declaration.sequence_by, bound)
          : RowsWithoutKey(context, targets.declaration.key, table, table.LiveRows(), state,
                           in_state));
}

// Stores the applied events' sequences and tombstones in the state, in place of the older ones.
void UpdateState(Targets& targets, const Events& events, const Matching& in_state,
                 const RowSet& applied) {
  HiddenState& state = targets.state;
  RowSet to_store = applied.Copy();
  if (targets.declaration.stores_sequence) to_store.KeepOnly(events.deletes);
  // A row of the state is kept if the event only repeats it.
  Batch batch{events.batch.input, targets.declaration.key, {}, targets.declaration.key};
  batch.given.insert(batch.given.end(), state.sequence().begin(), state.sequence().end());
  batch.given.emplace_back(kDeletedColumn);
  const RowSet repeats =
      FindUnchanged(targets.context, batch, in_state, in_state.tied.Intersection(to_store));
  to_store.RemoveAll(repeats);
  targets.state_deletes.AddAll(in_state.StoredRows(applied.Without(repeats)));
  batch.given.emplace_back(kSeenColumn);
  WriteRows(targets.context, batch, {.matched = RowSet(to_store.size())}, to_store,
            state.transaction(), targets.dry_run);
}

}  // namespace

RowSet CurrentRows(const Context& context, const CdcDeclaration& declaration,
                   const types::RowSource& table) {
  RowSet rows = table.LiveRows();
  if (declaration.scd == 1) return rows;
  return keys::TakeNulls({context, table, {{index::kEndColumn}}}, rows, true);
}

RowSet RowsBelow(const Context& context, const types::RowSource& source, const RowSet& rows,
                 const std::vector<std::string>& sequence, std::string_view bound) {
  RowSet below(rows.size());
  if (bound.empty()) return below;
  keys::Projection(context, source, keys::Terms(sequence))
      .ForEach(rows, "reading sequences", [&](const BatchPtr& batch, RowIds ids) {
        const keys::EncodedRows sequences(batch->columns(), batch->num_rows());
        for (std::size_t i = 0; i < ids.size(); ++i) {
          if (sequences[i] < bound) below.Add(ids[i]);
        }
      });
  return below;
}

RowSet RowsWithoutKey(const Context& context, const std::vector<std::string>& key,
                      const types::RowSource& source, const RowSet& rows,
                      const types::RowSource& other, const RowSet& other_rows) {
  const std::vector<keys::Term> terms = keys::Terms(key);
  return keys::FindOrphans(context, {context, source, terms}, rows, {context, other, terms},
                           other_rows, 0)
      .members;
}

void ApplyLatest(Targets& targets, const Events& events, bool truncated) {
  const Context& context = targets.context;
  const CdcDeclaration& declaration = targets.declaration;
  const Batch& batch = events.batch;
  if (truncated) Truncate(targets);
  RowSet applied = LatestEvents(targets, events);
  const std::int64_t latest = applied.Count();
  const RowSet losers = events.rows.Without(applied);
  applied.RemoveAll(RowsBelow(context, *batch.input.rows, applied, targets.state.sequence(),
                              targets.state.truncated_below()));

  // An event applies if it beats both the stored row and its key's row or tombstone in the state.
  const RowSet overriding = OverridingEvents(targets, events, applied);
  const Matching in_state =
      Match(context, batch, applied, targets.state.index(), Rule::Latest(targets.state.sequence()));
  applied.RemoveAll(in_state.stale.Without(overriding));
  const Matching stored = Match(context, batch, applied, targets.index, SequenceRule(declaration));
  applied.RemoveAll(stored.stale.Without(overriding));
  targets.report.stale = latest - applied.Count();
  if (!declaration.from_snapshots) UpdateState(targets, events, in_state, applied);

  const RowSet deletes = applied.Intersection(events.deletes);
  RowSet upserts = applied.Without(deletes);
  RequireAbsenceHarmless(targets, events, upserts, losers, stored);
  const RowSet deleted = stored.StoredRows(deletes);
  targets.deleted.AddAll(deleted);
  // A truncate spares the rows that a later event of this run stands for.
  targets.deleted.RemoveAll(stored.StoredRows(upserts));

  RowSet tied = overriding.Copy();
  tied.AddAll(declaration.stores_sequence || declaration.from_snapshots ? stored.tied
                                                                        : in_state.tied);
  const RowSet unchanged = FindUnchanged(context, batch, stored,
                                         tied.Intersection(upserts).Intersection(stored.matched));
  upserts.RemoveAll(unchanged);
  targets.report.unchanged = unchanged.Count() + deletes.Count() - deleted.Count();

  FindOrphanRows(context, batch, upserts, targets.index.snapshot(), targets.declared, false);
  for (const auto& [part, rows] :
       ByLackingDefaults(*targets.transaction.definition(), batch, events.lacking, upserts))
    WriteRows(context, part, stored, rows, targets.transaction, targets.dry_run);
  targets.replaced = stored.StoredRows(upserts);
  targets.report.inserted = upserts.Count() - targets.replaced.Count();
  targets.gained_keys = targets.report.inserted - targets.deleted.Count();
}

}  // namespace lakekey::apply
