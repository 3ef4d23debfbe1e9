// Subqueries within expressions.

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "sql/postgres/analyzer/analyzer.h"

namespace lakekey::sql::postgres {

namespace {

// Under names that hide nothing of the outer query's.
Exposure ExposeRows(const Block& block) {
  std::vector<OutputColumn> columns = block.Columns();
  for (OutputColumn& column : columns) column.name = "#field";
  return Expose("\"#rows\"", columns);
}

}  // namespace

Block Analyzer::InnerQuery(const Query& query) {
  const std::size_t references = References();
  Block block = AnalyzeQuery(query);
  block.ResolveUnknowns(environment_);
  // DuckDB would give the same values to all outer rows that agree in the columns that it uses.
  const auto is_volatile = [](const OutputColumn& column) { return column.value.IsVolatile(); };
  if (References() > references && std::ranges::any_of(block.Columns(), is_volatile)) {
    Refuse("a volatile function in the select list of a correlated subquery",
           "call it in the outer query");
  }
  return block;
}

Block Analyzer::Subquery(const Expr& expr, std::optional<std::size_t> width) {
  Block block = InnerQuery(*expr.query);
  if (width && block.width != *width) {
    throw PgError(PgError::kSyntax,
                  Str("subquery has too {} columns", block.width > *width ? "many" : "few"));
  }
  return block;
}

Value Analyzer::AnalyzeSubquery(const Expr& expr) {
  if (expr.form == Form::kExists) {
    return {Str("(EXISTS ({}))", Subquery(expr, std::nullopt).Render()), Kind::kBool};
  }
  Block block = Subquery(expr, 1);
  if (expr.form == Form::kArrayOfQuery) return ArrayOfQuery(std::move(block));
  subquery_names_[expr.query->fingerprint] = block.items[0].name;
  if (!block.items[0].value.display_scale.empty()) block.Loosen();
  const Value& value = block.items[0].value = SelfContained(block.items[0].value, environment_);
  return {Str("({})", block.Render()), value.type};
}

Value Analyzer::ArrayOfQuery(Block block) {
  block.Wrap();
  const Value element = SelfContained(block.items[0].value, environment_);
  const Type type = element.type.Array();
  const std::vector<SortKey> keys = Map(block.order, [&](const Ordering& key) {
    return SortKey{block.items[key.item].value, key.is_descending, key.nulls_first};
  });
  return {Str("(SELECT coalesce(array_agg({}{}{}), CAST([] AS {})){})", element.sql,
              keys.empty() ? "" : " ORDER BY ", SortSql(keys), DuckDbName(type), block.body),
          type};
}

// `filters_by` is the one result that must be told from the others, if there is only one.
Value Analyzer::AnalyzeQuantified(const Expr& expr, std::optional<bool> filters_by) {
  if (expr.query && expr.args[0].form == Form::kRow) {
    const Values fields = AnalyzeAll(expr.args[0].args);
    return QuantifiedRows(expr, fields, Subquery(expr, fields.size()), filters_by);
  }
  Value left = Analyze(expr.args[0]);
  if (!expr.query)
    return Quantified(expr, std::move(left), Analyze(expr.args[1]), filters_by == true);
  Block block = Subquery(expr, 1);
  if (!IsComparison(expr.text)) {
    return Quantified(expr, std::move(left), ArrayOfQuery(std::move(block)), false);
  }
  const Type& type = block.items[0].value.type;
  if (type.HasElements() || type.Is(Kind::kRecord))
    return QuantifiedRows(expr, {left}, block, filters_by);
  block.Loosen();
  // The column is no constant, even if each row has the same.
  Value& column = block.items[0].value;
  column.literal.reset();
  column.is_null = false;
  const std::vector<std::string> keys = Keys(Comparable(expr.text, left, column), environment_);
  column = {keys[1]};
  const bool is_any = expr.form == Form::kAny;
  const std::string test =
      is_any && expr.text == "=" ? "IN" : expr.text + (is_any ? " ANY" : " ALL");
  return {Str("({} {} ({}))", keys[0], test, block.Render()), Kind::kBool};
}

// DuckDB's own ANY and ALL treat NULLs within rows and arrays otherwise.
Value Analyzer::QuantifiedRows(const Expr& expr, const Values& left, const Block& block,
                               std::optional<bool> filters_by) {
  if (std::ranges::any_of(left, &Value::IsVolatile))
    Refuse("a volatile row or array beside a subquery");
  const Exposure rows = ExposeRows(block);
  const std::string test =
      CompareRows(expr.text, left, Map(rows.columns, &OutputColumn::value)).sql;
  const std::string from = Str("FROM ({}) AS \"#rows\"{}", block.Render(), rows.name_list);
  const bool is_any = expr.form == Form::kAny;
  if (!filters_by) {
    // False, NULL and true count as 0, 1 and 2.
    return {
        Str("(SELECT list_extract([false, NULL, true], 1 + coalesce({}(\"#tests\".n), {})) FROM "
            "(SELECT coalesce(2 * CAST({} AS INTEGER), 1) AS n {}) AS \"#tests\")",
            is_any ? "max" : "min", is_any ? 0 : 2, test, from),
        Kind::kBool};
  }
  const char* which =
      is_any ? (*filters_by ? "" : " IS NOT FALSE") : (*filters_by ? " IS NOT TRUE" : " IS FALSE");
  return {Str("({}EXISTS (SELECT 1 {} WHERE {}{}))", is_any ? "" : "NOT ", from, test, which),
          Kind::kBool};
}

Value Analyzer::CompareWithRowQuery(const Expr& expr) {
  const Values left = AnalyzeAll(expr.args[0].args);
  const Block block = Subquery(expr.args[1], left.size());
  const Exposure row = ExposeRows(block);
  const Value test = CompareRows(expr.text, left, Map(row.columns, &OutputColumn::value));
  return {Str("(SELECT {} FROM ({}) AS \"#rows\"{})", test.sql, block.Render(), row.name_list),
          Kind::kBool};
}

}  // namespace lakekey::sql::postgres
