#include "apply/cdc/adoption.h"

#include <arrow/type.h>

#include <algorithm>

#include "apply/cdc/row_events.h"
#include "apply/cdc/state.h"
#include "apply/examples.h"
#include "apply/intervals.h"
#include "base/error.h"
#include "base/text.h"
#include "index/declarations.h"
#include "keys/nulls.h"
#include "table/change_feed.h"
#include "types/convert.h"

namespace lakekey::apply {
namespace {

FieldPtr ColumnOf(const table::Definition& table, const std::string& name) {
  const auto column = FindName(table.column_names(), Unquote(name));
  return column ? table.schema()->field(static_cast<int>(*column)) : nullptr;
}

bool HasColumns(const table::Definition& table, const std::vector<std::string>& names) {
  return std::ranges::all_of(
      names, [&](const std::string& name) { return ColumnOf(table, name) != nullptr; });
}

std::vector<std::string> DeclaredBusinessKey(const table::Definition& table) {
  const auto key = index::ReadDeclarations(table, true).key;
  std::vector<std::string> columns = key ? key->columns : std::vector<std::string>();
  std::erase_if(columns, IsPeriodColumn);
  return columns;
}

}  // namespace

void InferDeclaration(const CdcOptions& options, const table::Definition& table,
                      CdcDeclaration& declaration) {
  const FieldPtr start = table.schema()->GetFieldByName(index::kStartColumn);
  const FieldPtr end = table.schema()->GetFieldByName(index::kEndColumn);
  const bool has_periods = start && end && start->type()->Equals(end->type());
  if (!options.scd && (start || end)) declaration.scd = 2;
  if (declaration.scd == 1) return;
  if (!has_periods && (start || end)) {
    throw Error(ErrorKind::kUsage,
                Str("SCD 2 needs the columns {} and {} in {}, of one type", index::kStartColumn,
                    index::kEndColumn, table.path()),
                Msg("add or retype them with `lakekey table alter`, or give `--scd 1`"));
  }
  if (declaration.key.empty()) declaration.key = DeclaredBusinessKey(table);
}

void FitDeclaration(const table::Definition& table, CdcDeclaration& declaration) {
  if (!HasColumns(table, declaration.key) && !DeclaredBusinessKey(table).empty())
    declaration.key = DeclaredBusinessKey(table);
  declaration.stores_sequence &= HasColumns(table, declaration.sequence_by);
  for (auto* names : {&declaration.track_history, &declaration.track_history_except})
    std::erase_if(*names, [&](const std::string& name) { return !ColumnOf(table, name); });
}

SchemaPtr TimeColumnsOfTable(const table::Definition& table, const CdcDeclaration& declaration) {
  const std::vector<std::string>& sequence = declaration.sequence_by;
  const bool is_stored = HasColumns(table, sequence);
  const bool is_version = sequence.size() == 1 && sequence.front() == table::kFeedVersionColumn;
  arrow::FieldVector fields;
  for (const std::string& name : sequence) {
    const TypePtr unstored = is_version ? arrow::int64() : arrow::boolean();
    fields.push_back(arrow::field(SequenceColumn(fields.size()),
                                  is_stored ? ColumnOf(table, name)->type() : unstored));
  }
  if (declaration.from_snapshots) fields.push_back(arrow::field(SequenceColumn(0), arrow::int64()));
  if (!declaration.effective_time.empty())
    fields.push_back(arrow::field(kEffectiveColumn, arrow::boolean()));
  return arrow::schema(fields);
}

bool IsUntyped(const arrow::Schema& state) {
  return std::ranges::all_of(SequenceColumns(state), [&](const std::string& name) {
    return state.GetFieldByName(name)->type()->id() == arrow::Type::BOOL;
  });
}

SchemaPtr WithPeriodTypes(const table::Definition& table, const SchemaPtr& times) {
  const FieldPtr start = table.schema()->GetFieldByName(index::kStartColumn);
  if (!start) return times;
  const std::vector<std::string> names = PeriodColumns(*times);
  const arrow::FieldVector parts = names.size() == 1 ? std::vector{start} : start->type()->fields();
  arrow::FieldVector fields = times->fields();
  bool fits = parts.size() == names.size();
  for (std::size_t i = 0; fits && i < parts.size(); ++i) {
    FieldPtr& field = fields[times->GetFieldIndex(names[i])];
    const arrow::Type::type given = field->type()->id();
    // Text is parsed, and a number is no time.
    fits = given == arrow::Type::BOOL || given == arrow::Type::STRING ||
           parts[i]->type()->id() == arrow::Type::STRING ||
           (given == arrow::Type::STRUCT && parts[i]->type()->id() == given) ||
           types::CommonType(field->type(), parts[i]->type());
    field = field->WithType(parts[i]->type());
  }
  if (fits) return arrow::schema(fields);
  std::vector<std::string> given;
  for (const std::string& name : names)
    given.push_back(times->GetFieldByName(name)->type()->ToString());
  throw Error(ErrorKind::kUsage,
              Str("{} of {} is {}, but the events give {}", index::kStartColumn, table.path(),
                  start->type()->ToString(), Join(given)),
              Msg("give what its versions start at as `--sequence-by`, or as `--effective-time`"));
}

void RequireAdoptable(const Context& context, const CdcDeclaration& declaration,
                      index::KeyIndex& index, bool allows_null_keys) {
  const table::TableSource& table = index.TableFor(index.live_rows());
  const keys::Projection key(context, table, keys::Terms(declaration.key));
  RowSet rows = table.LiveRows();
  const RowSet null_keys = keys::TakeNulls(key, rows, false);
  if (!allows_null_keys)
    RejectNullKeys(key, null_keys, "delete those rows or give them a key, with another engine");
  if (declaration.scd == 1) return;
  const Overlaps overlaps = FindOverlaps(context, declaration, table, rows, 5);
  if (overlaps.keys == 0) return;
  throw Error(
      ErrorKind::kViolation,
      Str("the history of {} does not hold: {} with versions that overlap, are empty or "
          "lack a start:{}",
          table.name(), Counted(overlaps.keys, "key"),
          DescribeExamples(key.names(), MakeExamples(key, overlaps.worst))),
      Str("correct their {} and {} with another engine", index::kStartColumn, index::kEndColumn));
}

}  // namespace lakekey::apply
