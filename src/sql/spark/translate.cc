#include "sql/spark/translate.h"

#include <arrow/type.h>

#include <utility>

#include "sql/spark/translator.h"

namespace lakekey::sql::spark {
namespace {

TypePtr ResultType(const Value& value) {
  for (const Kind kind : {Kind::kMonths, Kind::kDays, Kind::kMicros}) {
    if (value.type.Holds(kind)) {
      Refuse(Str("the interval {} as a result", value.name), "use datediff or timestampdiff");
    }
  }
  return ToArrow(value.type);
}

}  // namespace

std::vector<TableUse> TablesIn(std::string_view query) { return ParseQuery(query).tables; }

TranslatedQuery TranslateQuery(std::string_view query, const Catalog& catalog) {
  const ParsedQuery parsed = ParseQuery(query);
  Translator translator(&catalog, parsed.tables);
  Relation relation = translator.TranslateQuery(*parsed.query, nullptr);
  arrow::FieldVector fields;
  for (const Value& column : relation.columns) {
    fields.push_back(
        arrow::field(column.name, At(parsed.query->position, [&] { return ResultType(column); })));
  }
  return {.sql = std::move(relation.sql),
          .columns = arrow::schema(fields),
          .warnings = {translator.warnings().begin(), translator.warnings().end()}};
}

TranslatedExpression TranslateExpression(std::string_view expression,
                                         const std::vector<NamedColumns>& tables,
                                         const TypePtr& stored_as) {
  const Expression parsed = ParseExpression(expression);
  return At(parsed.position, [&]() -> TranslatedExpression {
    Scope scope;
    for (const auto& [alias, schema] : tables) {
      const auto columns = alias.empty() ? ColumnsOf(*schema, {}, "")
                                         : ColumnsOf(*schema, {alias}, QuoteName(alias));
      scope.columns.insert(scope.columns.end(), columns.begin(), columns.end());
    }
    Value value = Translator(nullptr, {}).Translate(parsed, scope);
    if (stored_as) value = Stored(value, FromArrow(stored_as));
    return {.sql = value.sql, .type = ResultType(value)};
  });
}

TypePtr ParseType(std::string_view type) { return ToArrow(ParseTypeName(type)); }

}  // namespace lakekey::sql::spark
