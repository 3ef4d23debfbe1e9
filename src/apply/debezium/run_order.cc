#include "apply/debezium/run_order.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>

#include "apply/debezium/columns.h"
#include "apply/debezium/event_rows.h"
#include "apply/debezium/timeline.h"
#include "base/error.h"
#include "types/batch.h"

namespace lakekey::apply::debezium {

void LearnFromEvents(const CdcOptions& options, const types::RowSource& source,
                     CdcDeclaration& declaration) {
  const EventRows* rows = EventRows::Behind(source);
  if (rows == nullptr) return;
  if (declaration.key.empty()) declaration.key = rows->key();
  if (!rows->log()) return;
  const std::vector<std::string> usual = DefaultSequence(*rows->log());
  if (declaration.sequence_by.empty()) declaration.sequence_by = usual;
  if (declaration.order.empty() && options.sequence_by.empty() && declaration.KeepsEvents())
    declaration.order = declaration.sequence_by == usual ? kLogOrder : kSequenceOrder;
}

void AdmitTombstones(const Context& context, const types::RowSource& source,
                     const std::string& where, RowSet& rows) {
  const EventRows* events = EventRows::Behind(source);
  if (events == nullptr || where.empty()) return;
  const RowSet undecided =
      keys::RowsWhere(context, source, events->Tombstones().Intersection(source.LiveRows()),
                      Str("({}) IS NULL", where));
  if (undecided.Count() == 0) return;
  const auto is_of_source = [](const std::string& name) { return name.starts_with(kSourcePrefix); };
  if (std::ranges::any_of(keys::ColumnsUsed(context, source, {&where, 1}), is_of_source)) {
    throw Error(
        ErrorKind::kUnsupported,
        Msg("{} is a tombstone without its delete, so it has no source for `--where` to test",
            keys::DescribePlace(source, undecided.Next(0))),
        Msg("say whether such tombstones apply, as in `--where {}`",
            Str("coalesce({}, true)", where)));
  }
  rows.AddAll(undecided);
}

bool AdvanceTruncate(Targets& targets, Events& events) {
  Ordering& ordering = *events.ordering;
  HiddenState& state = targets.state;
  if (!state.truncate_position().empty())
    ordering.truncate = {ReadPosition(state.truncate_position())};
  ordering.truncated_below = state.truncated_below();
  const types::RowSource& source = *events.batch.input.rows;
  const std::vector<RowId> rows = events.truncates.Between(0, events.truncates.size());
  if (rows.empty()) return false;
  const arrow::BinaryArray positions(EventRows::Behind(source)->ReadPositions(rows)->data());
  const BatchPtr values =
      keys::Projection(targets.context, source, keys::Terms(state.sequence())).Take(rows);
  const keys::EncodedRows sequences(values->columns(), values->num_rows());
  std::optional<std::size_t> latest;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Occurrence truncate{ReadPosition(positions.GetView(i)), sequences[i], true};
    if (ordering.truncate &&
        ordering.truncate->position.Fingerprint() == truncate.position.Fingerprint() &&
        truncate.position.log != Log::kOther) {
      continue;
    }
    const auto is_outdated = ordering.Truncates(truncate);
    if (!is_outdated) throw ordering.Unordered(keys::DescribePlace(source, rows[i]), "a truncate");
    if (*is_outdated) continue;
    ordering.truncate = {.position = truncate.position, .is_new = true};
    latest = i;
  }
  if (latest) state.Truncate(sequences[*latest], positions.GetView(*latest));
  return latest.has_value();
}

RowSet TruncatedEvents(const Context& context, const Ordering& ordering,
                       const types::RowSource& state) {
  std::vector<std::string> hidden = state.column_names();
  std::erase_if(hidden, [](const std::string& name) { return !name.starts_with("_lakekey_"); });
  const keys::Projection columns(context, state, keys::Terms(hidden));
  RowSet truncated(state.size());
  columns.ForEach(state.LiveRows(), "reading positions", [&](const BatchPtr& batch, RowIds rows) {
    const Occurrences stored(ordering, types::Concatenate(columns.schema(), {&batch, 1}),
                             INT64_MAX);
    for (std::int32_t i = 0; i < batch->num_rows(); ++i) {
      // The replay of the key refuses an order that is unknown.
      if (ordering.Truncates(stored[i]).value_or(true)) truncated.Add(rows[i]);
    }
  });
  return truncated;
}

}  // namespace lakekey::apply::debezium
