#include "apps/pipeline/column_origins.h"

#include <arrow/type.h>

#include <algorithm>

#include "apps/pipeline/definitions.h"
#include "apps/pipeline/full_refresh.h"
#include "apps/pipeline/queries.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "table/identity.h"

namespace lakekey::pipeline {
namespace {

using Origin = table::Field::Origin;

// Spark could not write to a table whose generated column broke one of these rules.
void CheckGeneration(const Create& create, const Column& column, const table::Definition& table) {
  const Span& expression = column.expression;
  if (IsVolatile(expression)) {
    expression.Fail(Str("{} is generated, so a row must always give the same value", column.name),
                    "make it a DEFAULT");
  }
  RefuseDatabricksOnly(expression);
  arrow::FieldVector inputs = table.schema()->fields();
  std::erase_if(inputs, [&](const FieldPtr& field) {
    return std::ranges::any_of(create.columns, [&](const Column& other) {
      return other.kind == Column::Kind::kGenerated && EqualsIgnoreCase(other.name, field->name());
    });
  });
  TypePtr type;
  expression.WithLocation([&] {
    type = sql::spark::TranslateExpression(expression.Text(), {{"", arrow::schema(inputs)}}).type;
  });
  if (type->Equals(column.type)) return;
  expression.Fail(
      Str("this gives {}, and {} is {}", type->ToString(), column.name, column.type->ToString()),
      "CAST it to the column's type");
}

table::ColumnOrigin OriginOf(const Create& create, const Column& column,
                             const table::Definition& table, std::size_t at) {
  switch (column.kind) {
    case Column::Kind::kGiven:
      return {at};
    case Column::Kind::kDefault:
      RefuseDatabricksOnly(column.expression);
      column.expression.WithLocation(
          [&] { sql::spark::TranslateExpression(column.expression.Text(), {}, column.type); });
      return {at, Origin::kDefault, column.expression.Text()};
    case Column::Kind::kGenerated:
      CheckGeneration(create, column, table);
      return {at, Origin::kGenerated, column.expression.Text()};
    default:
      break;
  }
  if (table.IsPartitionColumn(at)) {
    create.target.span.Fail(Str("the identity column {} cannot be a partition column", column.name),
                            "partition by another");
  }
  // A table that is replaced keeps its mark, so that no old value comes to mean another row.
  const table::Field& stored = table.columns()[at];
  const bool goes_on = table::IsIdentity(stored) && stored.identity.start == column.start &&
                       stored.identity.step == column.step;
  return {at,
          column.kind == Column::Kind::kIdentity ? Origin::kIdentity : Origin::kIdentityOrGiven,
          "",
          {column.start, column.step, goes_on ? stored.identity.mark : std::nullopt}};
}

}  // namespace

void DeclareOrigins(const Job& job, const Create& create, bool is_empty,
                    table::Transaction& transaction) {
  for (const Column& column : create.columns) {
    const table::DefinitionPtr table = transaction.definition();
    const auto at = FindName(table->column_names(), column.name);
    if (!at) continue;
    const table::Field& stored = table->columns()[*at];
    const table::ColumnOrigin wanted = OriginOf(create, column, *table, *at);
    if (wanted.origin == stored.origin && wanted.expression == stored.expression &&
        wanted.identity == stored.identity)
      continue;
    if (!is_empty && wanted.origin != Origin::kGiven && wanted.origin != Origin::kDefault) {
      create.target.span.Fail(
          Str("the stored values of {} were not generated as it now says", column.name),
          Msg("run with {}, which makes it anew from all of its input", RefreshFlags(job)));
    }
    transaction.SetOrigin(wanted);
  }
}

Rows WithComputedColumns(const Job& job, const Create& create, const Rows& rows) {
  if (std::ssize(create.columns) <= rows.schema->num_fields()) return rows;
  return Derive(
      job.context, rows.input, Map(create.columns, [&](const Column& column) {
        if (const FieldPtr given = rows.schema->GetFieldByName(column.name))
          return From(column.name, given);
        const FieldPtr field = ListedField(create, column, nullptr);
        if (column.kind != Column::Kind::kDefault) return Nulls(field);
        std::string sql;
        column.expression.WithLocation([&] {
          sql = sql::spark::TranslateExpression(column.expression.Text(), {}, column.type).sql;
        });
        return From(Str("({})", sql), field);
      }));
}

std::string DefaultSql(const table::Field& column) {
  if (column.origin != Origin::kDefault) return "NULL";
  if (column.write_default) {
    throw Error(ErrorKind::kUnsupported,
                Str("this statement cannot give {} its default in only some rows", column.name),
                "set that column in every clause, or in none");
  }
  return Str("({})", sql::spark::TranslateExpression(column.expression, {}, column.type).sql);
}

}  // namespace lakekey::pipeline
