#include "apply/cdc/resync.h"

#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>

#include "apply/cdc/bad_events.h"
#include "apply/cdc/row_events.h"
#include "apply/merge/guards.h"
#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "types/batch.h"

namespace lakekey::apply {
namespace {

// Whether the condition can be put to the table's rows, which may lack columns of the source.
bool AppliesTo(const Context& context, const io::Input& table, const std::string& condition) {
  try {
    return !condition.empty() &&
           HasNames(table.rows->column_names(), ColumnsUsedBy(context, table, {condition}));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUsage) throw;
    return false;
  }
}

SequenceValue GreatestOf(const Context& context, const Events& events,
                         const std::vector<std::string>& columns) {
  return GreatestSequence({context, *events.batch.input.rows, keys::Terms(columns)}, events.rows);
}

}  // namespace

SequenceValue GreatestStored(Targets& targets, const std::vector<std::string>& columns) {
  const CdcDeclaration& declaration = targets.declaration;
  index::KeyIndex& index = targets.state.index();
  const table::TableSource& state = index.TableFor(index.live_rows());
  SequenceValue greatest =
      GreatestSequence({targets.context, state, keys::Terms(columns)}, state.LiveRows());
  if (!targets.rebuilds_state) return greatest;

  const table::TableSource& table = targets.index.TableFor(targets.index.live_rows());
  std::vector<std::string> names = declaration.key;
  for (const std::string& name : table.column_names()) {
    const auto names_it = [&](const std::string& term) { return IsSameName(term, name); };
    if (IsPeriodColumn(name) || std::ranges::any_of(declaration.sequence_by, names_it))
      names.push_back(name);
  }
  const keys::Projection times(targets.context, table, keys::Terms(names));
  return std::max(greatest, GreatestSequence(times, table.LiveRows(), [&](const BatchPtr& rows) {
                    return ColumnsNamed(
                        *EventsOfRows(declaration, state.definition()->schema(),
                                      types::Concatenate(times.schema(), {&rows, 1})),
                        columns);
                  }));
}

Resync::Resync(Targets& targets, const CdcOptions& options, bool is_shared)
    : targets_(targets),
      context_(targets.context),
      options_(options),
      is_shared_(is_shared),
      table_(io::OpenInput(context_, targets.index.snapshot())),
      current_(CurrentRows(context_, targets.declaration, *table_.rows)),
      covered_(current_.Copy()) {
  if (AppliesTo(context_, table_, options.where)) {
    covered_ = keys::RowsWhere(context_, *table_.rows, current_, options.where);
    is_shared_ = false;
  }
  if (!is_shared && covered_.Count() == current_.Count()) covered_keys_ = covered_.Count();
  if (targets.declaration.KeepsEvents())
    greatest_ = GreatestStored(targets, targets.state.sequence());
  targets.state.ForgetTruncate();
}

std::int64_t Resync::VersionOffset(std::int64_t version, bool continues) const {
  const std::int64_t stored = greatest_.AsInteger().value_or(-1);
  return version > stored || (continues && version == stored) ? 0 : stored + 1 - version;
}

void Resync::Begin(const Events& events) {
  const CdcDeclaration& declaration = targets_.declaration;
  RowSet missing = RowsWithoutKey(context_, declaration.key, *table_.rows, covered_,
                                  *events.batch.input.rows, events.rows);
  missing = WithoutKeysOfRejects(targets_, *table_.rows, std::move(missing),
                                 *events.batch.input.rows, &events);
  RequireFewDeletes(missing);
  targets_.resync_at =
      std::max(greatest_.Successor(), declaration.KeepsEvents()
                                          ? GreatestOf(context_, events, targets_.state.sequence())
                                          : SequenceValue());
  declaration.KeepsEvents() ? DeleteFromHistory(events, std::move(missing))
                            : DeleteFromLatest(events, missing);
}

void Resync::RequireFewDeletes(RowSet& missing) const {
  const DeleteLimit& limit = options_.max_delete;
  const bool is_default = limit.is_percent && limit.amount == DeleteLimit().amount;
  if (is_shared_ && limit.amount == 0) missing = RowSet(missing.size());
  if (is_shared_ && is_default && missing.Count() > 0) {
    throw Error(ErrorKind::kConflict,
                Str("{} has {} that {} lacks, and that its other sources may have written",
                    options_.table.path, Counted(missing.Count(), "key"), options_.source.path),
                Msg("keep them with `--max-delete 0`, choose this source's rows with `--where`, or "
                    "delete them all with `--max-delete {}`",
                    missing.Count()));
  }
  RequireFewMissing(missing.Count(), covered_.Count(), limit, options_.table.path);
}

// The deletes have a NULL sequence as their origin, so that any later event revives their keys.
void Resync::DeleteFromHistory(const Events& events, RowSet missing) {
  const CdcDeclaration& declaration = targets_.declaration;
  const auto without_events = [&](const types::RowSource& source, const RowSet& rows) {
    return RowsWithoutKey(context_, declaration.key, source, rows, *events.batch.input.rows,
                          events.rows);
  };
  const SchemaPtr& schema = targets_.state.definition().schema();
  std::map<std::string, keys::Computed> times;
  for (const std::string& name : targets_.state.sequence())
    times[name] =
        keys::Constant(Ok(arrow::MakeArrayOfNull(schema->GetFieldByName(name)->type(), 1)));
  if (!declaration.effective_time.empty()) {
    const SequenceValue end = std::max(GreatestStored(targets_, {kEffectiveColumn}).Successor(),
                                       GreatestOf(context_, events, {kEffectiveColumn}));
    if (end.empty()) return;
    times[kEffectiveColumn] = keys::Constant(Ok(arrow::MakeArrayFromScalar(*end.parts()[0], 1)));
  }
  // The keys that were deleted before must yield to a sequence that has started again, too.
  if (!FollowsCommits(declaration)) {
    const table::TableSource& state = targets_.state.index().table();
    missing.AddAll(without_events(*table_.rows,
                                  RowsWithoutKey(context_, declaration.key, *table_.rows,
                                                 table_.rows->LiveRows(), *table_.rows, current_)));
    RowSet tombstones =
        RowsWithoutKey(context_, declaration.key, state, without_events(state, state.LiveRows()),
                       *table_.rows, table_.rows->LiveRows());
    const io::Input stored = io::OpenInput(context_, targets_.state.index().snapshot());
    ApplyHistory(targets_, *DeletesOf(context_, declaration, stored, std::move(tombstones), times),
                 false);
  }
  ApplyHistory(targets_, *DeletesOf(context_, declaration, table_, std::move(missing), times),
               false);
}

// No tombstone stays, since the source's sequence may have started again.
void Resync::DeleteFromLatest(const Events& events, const RowSet& missing) {
  const std::vector<std::string>& key = targets_.declaration.key;
  const table::TableSource& state = targets_.state.index().table();
  targets_.deleted.AddAll(missing);
  const RowSet unmatched =
      RowsWithoutKey(context_, key, state, state.LiveRows(), *events.batch.input.rows, events.rows);
  targets_.state_deletes.AddAll(
      RowsWithoutKey(context_, key, state, unmatched, *table_.rows, current_.Without(missing)));
}

}  // namespace lakekey::apply
