#include "apply/cdc/bad_events.h"

#include <arrow/type.h>

#include <algorithm>

#include "apply/bad_rows.h"
#include "apply/debezium/columns.h"
#include "apply/merge/guards.h"
#include "apply/merge/upsert.h"
#include "apply/references.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "io/kafka.h"
#include "keys/nulls.h"
#include "table/change_feed.h"
#include "types/convert.h"

namespace lakekey::apply {
namespace {

using Nulls = table::Constraints::Nulls;

std::string NullKeyProblem(const CdcDeclaration& declaration) {
  return Str("the key ({}) is NULL", Join(declaration.key));
}

std::string NullSequenceProblem(const CdcDeclaration& declaration) {
  return Str("the sequence ({}) is NULL", Join(declaration.sequence_by));
}

// Whether the events may be those that the table takes, though they all lack some field. A topic
// is cut into batches by chance, but a file is known by all of its fields.
bool MayBeOwnEvents(const CdcOptions& options, const CdcDeclaration& stored,
                    const table::Definition& table, const std::vector<std::string>& fields) {
  if (options.debezium) return true;
  if (Contains(fields, "payload") || Contains(fields, "after")) return false;
  return io::IsKafka(options.source.path) ||
         std::ranges::all_of(fields, [&](const std::string& name) {
           return FindName(table.column_names(), name) || FindName(options.except, name) ||
                  FindName(stored.sequence_by, name);
         });
}

// Whether reading a source that is not text as the table's types converts any value.
bool NeedsConversion(const io::Input& source, const table::Definition& table) {
  if (format::IsText(source.format)) return false;
  return source.untyped ||
         std::ranges::any_of(source.rows->column_names(), [&](const std::string& name) {
           const auto column = FindName(table.column_names(), name);
           try {
             return column && !source.rows->Prepare({{name}})->schema()->field(0)->type()->Equals(
                                  table.columns()[*column].type);
           } catch (const Error& error) {
             // Its files disagree on the type.
             if (error.kind() != ErrorKind::kBadInput) throw;
             return true;
           }
         });
}

void RejectOrphans(Targets& targets, const Events& events, const RowSet& upserts) {
  for (const Reference& reference : targets.declared.references) {
    const RowSet orphans =
        FindOrphanRows(targets.context, events.batch, upserts, targets.index.snapshot(),
                       {.references = {reference}}, true);
    RejectAll(*events.batch.input.rows, orphans,
              Str("it would break the reference {}", Describe(reference)), "orphan");
  }
}

void RejectEventsBehind(Targets& targets, const types::RowSource& made,
                        const types::RowSource& events, const RowSet& rows) {
  if (made.rejects().rows().empty()) return;
  const Context& context = targets.context;
  const std::vector<std::string>& key = targets.declaration.key;
  const table::DefinitionPtr& table = targets.transaction.definition();
  const RowSet suspects =
      rows.Without(RowsWithoutKey(context, key, events, rows, made, RejectedRowsOf(made)));
  // Most often an event has left a NULL that no earlier one fills.
  const table::Constraints constraints(context, table);
  RejectViolations(context, events,
                   suspects.Without(keys::RowsWhere(context, events, suspects, kDeletedColumn)),
                   constraints.CheckedColumns({}), constraints, Nulls::kNull);
  RejectAll(events,
            RowsWithoutKey(context, key, events, suspects, events,
                           RejectedRowsOf(events).Intersection(suspects)),
            Str("with the other events of its key, it breaks a constraint of {}", table->path()),
            "constraint");
  // The rows were not written, so the step must not pass.
  const std::string& problem = made.rejects().rows().begin()->second.problem;
  if (!events.rejects().has_new_rows())
    throw Error(ErrorKind::kViolation, problem, "fix or leave out that row");
}

}  // namespace

void RejectIncompleteEvents(const Context& context, const CdcOptions& options,
                            const table::Definition& table, const io::Input& source) {
  const std::optional<CdcDeclaration> declared = ReadCdcDeclaration(table);
  const CdcDeclaration stored = declared.value_or(CdcDeclaration{.key = options.key});
  const types::RowSource& rows = *source.rows;
  const std::vector<std::string>& fields = rows.column_names();
  // A truncate needs no key.
  if (source.format != Format::kJsonl || stored.key.empty() || !options.truncate_when.empty() ||
      (!stored.truncate_when.empty() && !options.debezium))
    return;
  RowSet live = rows.LiveRows();
  if (options.debezium && FindName(fields, debezium::kOperationColumn))
    live = keys::RowsWhere(context, rows, live, Str("{} <> 't'", debezium::kOperationColumn));
  const std::string no_key = NullKeyProblem(stored);
  if (HasNames(fields, stored.key)) {
    const keys::Projection key(context, rows, keys::Terms(stored.key, types::View::kVerbatim));
    RejectAll(rows, keys::TakeNulls(key, live, false), no_key, "null_key");
  }
  if (!declared || !MayBeOwnEvents(options, stored, table, fields)) return;
  const auto is_missing = [&](const std::string& term) {
    const bool is_name =
        std::ranges::all_of(term, [](char c) { return IsLetter(c) || IsDigit(c) || c == '_'; });
    return is_name && !FindName(fields, term);
  };
  const bool has_own_sequence =
      options.sequence_by.empty() ||
      std::ranges::equal(options.sequence_by, stored.sequence_by, IsSameName);
  if (!HasNames(fields, stored.key)) {
    RejectAll(rows, live, no_key, "null_key");
  } else if (!stored.from_snapshots && has_own_sequence &&
             std::ranges::all_of(stored.sequence_by, is_missing)) {
    RejectAll(rows, live, NullSequenceProblem(stored), "null_sequence");
  }
}

void RejectEventsWithNulls(const CdcDeclaration& declaration, const Events& events) {
  RejectAll(*events.as_read.rows, events.null_keys, NullKeyProblem(declaration), "null_key");
  RejectAll(*events.as_read.rows, events.null_sequences, NullSequenceProblem(declaration),
            "null_sequence");
}

void RejectStrayEvents(Targets& targets, const Events& events) {
  if (events.null_keys.Count() == 0) return;
  if (events.rows.Count() + events.truncates.Count() == 0) {
    RejectEventsWithNulls(targets.declaration, events);
    return;
  }
  const types::RowSource& source = *events.batch.input.rows;
  const keys::Projection sequence(targets.context, source, keys::Terms(targets.state.sequence()));
  RowSet keyless = events.null_keys.Copy();
  RejectAll(source, keys::TakeNulls(sequence, keyless, true), NullKeyProblem(targets.declaration),
            "null_key");
}

bool HasGaps(const CdcDeclaration& declaration, const Events& events) {
  return declaration.ignores_nulls ||
         FindName(events.as_read.rows->column_names(), debezium::kUnavailableColumn) ||
         (declaration.KeepsEvents() && !events.lacking.empty());
}

void RejectUnstorableEvents(Targets& targets, const Events& events, const io::Input& source) {
  const Context& context = targets.context;
  const types::RowSource& typed = *events.as_read.rows;
  const table::DefinitionPtr& table = targets.transaction.definition();
  const RowSet upserts = events.upserts.Intersection(events.rows);
  // These go to the quarantine as rows, with the table's types.
  RowSet whole = events.null_keys.Copy();
  whole.AddAll(events.null_sequences);
  RowSet unstored = RowSet::All(typed.size()).Without(upserts);
  unstored.RemoveAll(whole);
  typed.rejects().IgnoreValuesOf(std::move(unstored));
  RejectUnreadableRows(context, typed, whole);
  if (upserts.Count() == 0) return;
  if (!typed.rejects().rows().empty() || NeedsConversion(source, *table)) {
    keys::Projection(context, typed, keys::Terms(events.batch.given))
        .ForEach(upserts, "looking for bad values", [](const BatchPtr&, RowIds) {});
  }
  if (typed.rejects().has_new_rows()) return;

  const table::Constraints constraints(context, table);
  std::vector<std::string> checked = constraints.CheckedColumns(TableKey(targets.declaration));
  std::erase_if(checked,
                [&](const std::string& name) { return !Contains(events.batch.given, name); });
  RejectViolations(context, typed, upserts, checked, constraints,
                   HasGaps(targets.declaration, events) ? Nulls::kUnknown : Nulls::kNull);
  if (!typed.rejects().has_new_rows()) RejectOrphans(targets, events, upserts);
}

void KeepRowsOfRejectedUpdates(Targets& targets, Events& events) {
  const types::RowSource& feed = events.as_read.rows->rejects().origin();
  std::vector<std::string> change = targets.declaration.key;
  change.emplace_back(table::kFeedVersionColumn);
  if (feed.rejects().rows().empty() || !HasNames(feed.column_names(), change)) return;
  const types::Rejects::Scope unfiltered(feed.rejects(), types::Rejects::Mode::kUnfiltered);
  const RowSet paired = events.removals.Without(
      RowsWithoutKey(targets.context, change, feed, events.removals, feed, RejectedRowsOf(feed)));
  events.rows.RemoveAll(paired);
  events.removals.RemoveAll(paired);
}

void WriteRowsOfEvents(Targets& targets, const Batch& made, const Matching& matching,
                       const RowSet& rows, const types::RowSource& events,
                       const RowSet& event_rows) {
  using Mode = types::Rejects::Mode;
  const types::Rejects::Scope scope(made.input.rows->rejects(), events.rejects().is_collecting()
                                                                    ? Mode::kCollect
                                                                    : Mode::kStrict);
  try {
    WriteRows(targets.context, made, matching, rows, targets.transaction, targets.dry_run);
  } catch (const Error& error) {
    // Without a quarantine, this makes the hint name one.
    if (error.kind() == ErrorKind::kViolation) events.rejects().MayReject();
    throw;
  }
  RejectEventsBehind(targets, *made.input.rows, events, event_rows);
}

RowSet WithoutKeysOfRejects(Targets& targets, const types::RowSource& table, RowSet missing,
                            const types::RowSource& snapshot, const Events* events) {
  types::Rejects& rejects = snapshot.rejects();
  if (rejects.count() == 0 || missing.Count() == 0) return missing;
  if (rejects.malformed().empty() && events != nullptr) {
    try {
      const types::Rejects::Scope unfiltered(rejects, types::Rejects::Mode::kUnfiltered);
      return RowsWithoutKey(targets.context, targets.declaration.key, table, missing,
                            *events->batch.input.rows, RejectedRowsOf(snapshot));
    } catch (const types::RowError&) {  // NOLINT(bugprone-empty-catch): the key is the bad value.
    }
  }
  targets.context.Warn(
      Str("{} seems to lack {}, but a quarantined record may be one of them, so none is deleted",
          snapshot.name(), Counted(missing.Count(), "stored row")));
  return RowSet(missing.size());
}

}  // namespace lakekey::apply
