#include "apply/cdc/row_events.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <map>

#include "apply/cdc/state.h"
#include "base/arrow_status.h"
#include "base/clock.h"
#include "base/text.h"
#include "keys/encoding.h"
#include "types/batch.h"
#include "types/convert.h"

namespace lakekey::apply {
namespace {

// An event for each row, in which the hidden columns `names` have the values `times`.
BatchPtr EventsAt(const SchemaPtr& state, const BatchPtr& rows,
                  const std::vector<std::string>& names, const std::vector<ArrayPtr>& times,
                  bool are_deletes) {
  const std::int64_t count = rows->num_rows();
  std::map<std::string, ArrayPtr> hidden = {
      {kDeletedColumn, Ok(arrow::MakeArrayFromScalar(arrow::BooleanScalar(are_deletes), count))},
      {kSeenColumn, Ok(arrow::MakeArrayFromScalar(arrow::Int64Scalar(NowMs()), count))},
      {kArrivalColumn, Ok(arrow::MakeArrayFromScalar(arrow::Int64Scalar(0), count))}};
  for (std::size_t i = 0; i < times.size(); ++i) hidden[names[i]] = times[i];
  std::vector<ArrayPtr> columns;
  for (const FieldPtr& field : state->fields()) {
    const auto own = FindName(rows->schema()->field_names(), field->name());
    if (hidden.contains(field->name())) {
      columns.push_back(hidden.at(field->name()));
    } else {
      columns.push_back(own ? rows->column(static_cast<int>(*own))
                            : Ok(arrow::MakeArrayOfNull(field->type(), count)));
    }
  }
  return types::MakeBatch(state, count, std::move(columns));
}

// The rows' own sequence, if they have all of its columns.
std::vector<ArrayPtr> SequenceOfRows(const CdcDeclaration& declaration, const arrow::Schema& state,
                                     const arrow::RecordBatch& rows) {
  std::vector<ArrayPtr> sequence;
  for (const std::string& name : declaration.sequence_by) {
    const auto column = FindName(rows.schema()->field_names(), Unquote(name));
    if (!column) return {};
    sequence.push_back(
        types::Convert(rows.column(static_cast<int>(*column)),
                       state.GetFieldByName(SequenceColumn(sequence.size()))->type()));
  }
  return sequence;
}

}  // namespace

std::vector<std::string> PeriodColumns(const arrow::Schema& state) {
  if (state.GetFieldByName(kEffectiveColumn)) return {kEffectiveColumn};
  return SequenceColumns(state);
}

std::vector<ArrayPtr> SplitTimes(const arrow::Schema& state, const ArrayPtr& times) {
  const std::vector<std::string> names = PeriodColumns(state);
  std::vector<ArrayPtr> parts = names.size() == 1
                                    ? std::vector{times}
                                    : Ok(static_cast<const arrow::StructArray&>(*times).Flatten());
  for (std::size_t i = 0; i < parts.size(); ++i)
    parts[i] = types::Convert(parts[i], state.GetFieldByName(names[i])->type());
  return parts;
}

BatchPtr EventsOfRows(const CdcDeclaration& declaration, const SchemaPtr& state,
                      const BatchPtr& rows) {
  const bool shows_sequence = declaration.effective_time.empty();
  const std::vector<ArrayPtr> sequence =
      shows_sequence ? SequenceOfRows(declaration, *state, *rows) : std::vector<ArrayPtr>();
  const std::vector<std::string> names = PeriodColumns(*state);
  if (declaration.scd == 1) return EventsAt(state, rows, names, sequence, false);

  const std::int64_t count = rows->num_rows();
  const ArrayPtr end = rows->GetColumnByName(index::kEndColumn);
  const std::vector<ArrayPtr> ends = SplitTimes(*state, end);
  const std::vector<ArrayPtr> starts =
      SplitTimes(*state, rows->GetColumnByName(index::kStartColumn));
  // A version has the values of its last event, so a sequence that it stores marks a second one.
  const BatchPtr events = types::Concatenate(
      state, std::array{EventsAt(state, rows, names, ends, true),
                        EventsAt(state, rows, names, starts, false),
                        EventsAt(state, rows, names, sequence.empty() ? starts : sequence, false)});
  const keys::EncodedRows times(ColumnsNamed(*events, names), events->num_rows());
  std::vector<std::int32_t> order;
  for (std::int32_t row = 0; row < count; ++row) {
    const auto start = static_cast<std::int32_t>(row + count);
    const auto last = static_cast<std::int32_t>(start + count);
    order.push_back(start);
    if (end->IsValid(row)) order.push_back(row);
    if (times[last] > times[start] && (end->IsNull(row) || times[last] < times[row]))
      order.push_back(last);
  }
  std::ranges::sort(order, {}, [&](std::int32_t event) { return std::pair(times[event], event); });
  return types::TakeRows(events, order);
}

}  // namespace lakekey::apply
