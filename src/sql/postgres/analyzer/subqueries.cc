// Subqueries within expressions.

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "sql/postgres/analyzer/analyzer.h"

namespace lakekey::sql::postgres {

Block Analyzer::Subquery(const Expr& expr, std::optional<std::size_t> width) {
  Block block = AnalyzeQuery(*expr.query);
  block.ResolveUnknowns(environment_);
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
  subquery_names_[expr.query->spelling] = block.items[0].name;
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
  if (expr.query && expr.args[0].form == Form::kRow) return QuantifiedRows(expr, filters_by);
  Value left = Analyze(expr.args[0]);
  if (!expr.query)
    return Quantified(expr, std::move(left), Analyze(expr.args[1]), filters_by == true);
  Block block = Subquery(expr, 1);
  if (!IsComparison(expr.text)) {
    return Quantified(expr, std::move(left), ArrayOfQuery(std::move(block)), false);
  }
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

// DuckDB's own comparison of rows takes NULL for a value.
Value Analyzer::QuantifiedRows(const Expr& expr, std::optional<bool> filters_by) {
  const Values left = AnalyzeAll(expr.args[0].args);
  const Block block = Subquery(expr, left.size());
  const Exposure rows = Expose("\"#rows\"", block.Columns());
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
  const Exposure row = Expose("\"#rows\"", block.Columns());
  const Value test = CompareRows(expr.text, left, Map(row.columns, &OutputColumn::value));
  return {Str("(SELECT {} FROM ({}) AS \"#rows\"{})", test.sql, block.Render(), row.name_list),
          Kind::kBool};
}

}  // namespace lakekey::sql::postgres
