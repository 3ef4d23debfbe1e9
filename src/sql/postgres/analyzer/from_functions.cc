// Functions in FROM.

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "sql/lexer.h"
#include "sql/postgres/analyzer/analyzer.h"

namespace lakekey::sql::postgres {
namespace {

// A FROM item with a column for each call, and then perhaps one that numbers the rows.
std::string RowsSql(const std::vector<FunctionRows>& calls, bool has_ordinality) {
  const FunctionRows& first = calls[0];
  if (calls.size() == 1 && first.is_set && !first.value.HasSubquery()) {
    const std::string sql =
        first.table_function.empty() ? Str("unnest({})", first.value.sql) : first.table_function;
    return has_ordinality ? sql + " WITH ORDINALITY" : sql;
  }
  // In a select list, DuckDB unnests lists side by side.
  Values items;
  Values lengths;
  for (const FunctionRows& call : calls) {
    const Value list = call.is_set ? call.value : Splice({}, "[$1]", {call.value});
    items.push_back(calls.size() == 1 && !call.is_set ? call.value
                                                      : Splice({}, "unnest($1)", {list}));
    lengths.push_back(Splice({}, "len($1)", {list}));
  }
  if (has_ordinality) {
    if (std::ranges::any_of(lengths, &Value::IsVolatile))
      Refuse("WITH ORDINALITY of these volatile functions");
    items.push_back({Str("unnest(generate_series(1, greatest({})))", JoinSql(lengths))});
  }
  return Str("(SELECT {})", JoinSql(items));
}

// The member of a JSON object that a column definition asks for.
Value MemberAs(const Value& object, const std::string& name, const Type& type,
               Environment& environment) {
  if (type.is_array || (type.IsString() && type.modifier >= 0)) {
    Refuse(Str("a column definition of {} with this type", name), "define it as jsonb or text");
  }
  const Value text = Apply("->>", {object, TextValue(name)}, environment);
  if (!type.Is(Kind::kJson, Kind::kJsonb))
    return SelfContained(Cast(text, type, environment), environment);
  const Value member = Cast(Apply("->", {object, TextValue(name)}, environment), type, environment);
  return Splice(type, "CASE WHEN $1 IS NOT NULL THEN $2 END", {text, member});
}

}  // namespace

// jsonb_to_recordset(x) AS t (a integer) and its like, which take their columns from the query.
FunctionRows Analyzer::DefinedRows(const FromItem& item) {
  const Expr& call = item.functions[0];
  if (item.functions.size() > 1 || call.args.size() != 1 || item.has_ordinality ||
      !IsAny(call.text,
             {"json_to_record", "json_to_recordset", "jsonb_to_record", "jsonb_to_recordset"})) {
    Refuse("a column definition list here");
  }
  const std::string family = call.text.substr(0, call.text.find('_'));
  const Value json =
      Coerce(Analyze(call.args[0]), *Type::Named(family), CastContext::kImplicit, call.text);
  const auto record = [&](const Value& object) {
    Values fields;
    for (std::size_t i = 0; i < item.column_types.size(); ++i) {
      fields.push_back(
          MemberAs(object, item.column_aliases[i], item.column_types[i], environment_));
    }
    const Value row = RecordOf(std::move(fields), item.column_aliases);
    return Splice(row.type, "CASE WHEN $1 <> 'object' THEN $2 ELSE $3 END",
                  {Apply(family + "_typeof", {object}, environment_),
                   Raise({PgError::kBadValue, Str("{} needs JSON objects", call.text)}), row});
  };
  if (!call.text.ends_with("set")) {
    return {Let({json}, 2 * item.column_types.size(),
                [&](const Values& held) { return record(held[0]); })};
  }
  const Value objects = Apply(family + "_array_elements", {json}, environment_);
  const Value rows = Each({objects.sql, objects.type.Array()}, record);
  return {{rows.sql, rows.type.Element()}, true};
}

Analyzer::Joinable Analyzer::AnalyzeFunctions(const FromItem& item) {
  const Override clause(level_->clause, Clause::kFunction);
  std::vector<FunctionRows> calls;
  std::vector<std::string> names;
  for (const Expr& function : item.functions) {
    std::ranges::move(item.column_types.empty() ? RowsOf(function) : std::vector{DefinedRows(item)},
                      std::back_inserter(calls));
    names.resize(calls.size(), NameOf(function));
  }
  Range range = NewRange(item, names[0]);
  std::vector<OutputColumn> columns;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    std::string name = calls[i].column_name;
    if (name.empty()) name = calls.size() == 1 ? range.name : names[i];
    columns.push_back({std::move(name), {.type = calls[i].value.type}});
  }
  if (item.has_ordinality) columns.push_back({"ordinality", {.type = Kind::kInt8}});

  const std::string alias = QuoteName(range.source->alias);
  Exposure exposure = Expose(alias, columns);
  if (Value& first = exposure.columns[0].value;
      !calls[0].table_function.empty() && !first.type.Is(Kind::kInt8)) {
    if (first.type.IsInteger()) first.bare = first.sql;
    first.sql = Str("CAST({} AS {})", first.sql, DuckDbName(first.type));
  }
  const auto add = [&](const std::string& name, Value value) {
    range.columns.push_back(
        std::make_shared<const RangeColumn>(name, std::move(value), nullptr, range.source));
  };
  for (const auto& [name, value] : exposure.columns) {
    if (!value.type.Is(Kind::kRecord)) {
      add(name, value);
      continue;
    }
    const std::vector<Field>& fields = FieldsOf(value.type);
    for (std::size_t i = 0; i < fields.size(); ++i) add(fields[i].name, FieldOf(value, i));
  }
  range.is_scalar = columns.size() == 1 && !calls[0].value.type.Is(Kind::kRecord);
  RenameColumns(item, range.columns);
  return {Str("{} AS {}{}", RowsSql(calls, item.has_ordinality), alias, exposure.name_list),
          {std::move(range)}};
}

}  // namespace lakekey::sql::postgres
