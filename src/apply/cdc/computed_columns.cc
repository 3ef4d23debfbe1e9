#include "apply/cdc/computed_columns.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>

#include "apply/bad_rows.h"
#include "apply/cdc/bad_events.h"
#include "apply/check.h"
#include "apply/merge/guards.h"
#include "apply/supplied_columns.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "table/constraints.h"
#include "table/identity.h"

namespace lakekey::apply {
namespace {

bool IsReplayed(const table::Field& column, const Targets& targets, const Events* events) {
  using enum table::Field::Origin;
  return column.origin == kGiven || column.origin == kDefault ||
         FindName(targets.declaration.key, column.name) ||
         (column.origin == kIdentityOrGiven && events != nullptr &&
          Contains(events->batch.given, column.name));
}

}  // namespace

SchemaPtr ReplayedColumns(const Targets& targets, const Events* events) {
  const table::Definition& table = *targets.transaction.definition();
  arrow::FieldVector fields;
  for (const table::Field& column : table.columns()) {
    if (IsReplayed(column, targets, events))
      fields.push_back(table.schema()->GetFieldByName(column.name));
  }
  return arrow::schema(std::move(fields));
}

void CheckComputedValues(const Targets& targets, const Events& events) {
  using Nulls = table::Constraints::Nulls;
  const table::DefinitionPtr table = targets.transaction.definition();
  bool gives_generated = false;
  for (const table::Field& column : table->columns()) {
    if (IsReplayed(column, targets, &events) || !Contains(events.batch.given, column.name))
      continue;
    gives_generated |= !table::IsIdentity(column);
    if (!table::IsIdentity(column)) continue;
    keys::Projection(targets.context, *events.as_read.rows, {{column.name}})
        .ForEach(events.upserts.Intersection(events.rows), "checking identities",
                 [&](const BatchPtr& batch, RowIds /*rows*/) {
                   table::RequireGivenAllowed(*table, column, *batch->column(0));
                 });
  }
  if (!gives_generated) return;
  const table::Constraints constraints(targets.context, table);
  std::vector<std::string> checked = constraints.CheckedColumns(TableKey(targets.declaration));
  std::erase_if(checked,
                [&](const std::string& name) { return !Contains(events.batch.given, name); });
  RejectViolations(targets.context, *events.as_read.rows, events.upserts.Intersection(events.rows),
                   checked, constraints,
                   HasGaps(targets.declaration, events) ? Nulls::kUnknown : Nulls::kNull);
}

void CheckComputedReferences(const Targets& targets, const Events& events) {
  const table::Definition& table = *targets.transaction.definition();
  const Batch least = WithoutLackingDefaults(table, events.batch, events.lacking);
  CheckOptions risks;
  for (const Reference& reference : targets.declared.references) {
    if (IsComputed(table, least, reference)) risks.references.push_back(reference);
  }
  if (risks.references.empty()) return;
  targets.transaction.Stage();
  const CheckReport found = CheckTable(targets.context, risks, targets.transaction.Preview());
  if (found.holds) return;
  throw Error(ErrorKind::kViolation,
              Str("{} would break what it declares: {}", table.path(), DescribeFailure(found)),
              "add those parents first");
}

std::vector<std::pair<Batch, RowSet>> ByGivenColumns(const table::Definition& table,
                                                     const Batch& replayed,
                                                     std::span<const Replayed> results,
                                                     const RowSet& rows) {
  Batch batch = replayed;
  for (const std::string& name : table.column_names()) {
    if (!Contains(replayed.given, name)) batch.kept.push_back(name);
  }
  RowsByColumn ungiven;
  for (const std::string& name : ColumnsWithDefaults(table, replayed.given)) {
    RowSet& lacking = ungiven.try_emplace(name, rows.size()).first->second;
    RowId first = 0;
    for (const Replayed& result : results) {
      if (const auto found = result.ungiven.find(name); found != result.ungiven.end()) {
        for (const std::int32_t row : found->second) lacking.AddUnsynchronized(first + row);
      }
      first += std::ssize(result.is_gone);
    }
  }
  return ByLackingDefaults(table, batch, ungiven, rows);
}

}  // namespace lakekey::apply
