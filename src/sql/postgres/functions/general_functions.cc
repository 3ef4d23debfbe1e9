// Comparisons, and the aggregates and window functions that take values of any type.

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "sql/postgres/common_type.h"
#include "sql/postgres/functions/function.h"
#include "sql/postgres/runtime/scalar.h"

namespace lakekey::sql::postgres {
namespace {

Value BuildComparison(Call& call) {
  const std::vector<std::string> keys = Keys(call.args, call.environment);
  return {.sql = Str("({} {} {})", keys[0], call.name, keys[1]), .type = Kind::kBool};
}

Value BuildCount(Call& call) {
  call.order.clear();
  if (call.is_star) return call.Aggregate(Kind::kInt8, "count", {Verbatim("*")});
  return call.Aggregate(Kind::kInt8, "count",
                        {Verbatim(call.is_distinct ? Key(call[0]) : call[0].sql)});
}

Value BuildExtreme(Call& call) {
  call.order.clear();
  call.is_distinct = false;
  const Value& value = call[0];
  const std::string key = Key(value);
  const std::string by_key = "arg_" + call.name;
  if (key != value.sql) return call.Aggregate(value.type, by_key, {value, Verbatim(key)});
  Value extreme = call.Aggregate(value.type, call.name, {value});
  if (!value.display_scale.empty()) {
    extreme.display_scale = call.Aggregate({}, by_key, {Verbatim(value.display_scale), value}).sql;
  }
  return extreme;
}

Value BuildAnyValue(Call& call) {
  call.is_distinct = false;
  return call.Aggregate(call[0].type, "any_value", call.args);
}

Value BuildLogicalAggregate(Call& call) {
  call.order.clear();
  return call.Aggregate(Kind::kBool, call.name == "bool_or" ? "bool_or" : "bool_and", call.args);
}

void RequirePositive(const Call& call, std::size_t index, const char* code) {
  if (call[index].literal && ParseInteger(*call[index].literal) <= 0) {
    throw PgError(code, Str("argument of {} must be greater than zero", call.name));
  }
}

Value BuildNtile(Call& call) {
  // Postgres reads it in a partition's first row, and DuckDB in each.
  if (!call[0].IsConstant()) Refuse("ntile of a number that is not a constant");
  RequirePositive(call, 0, "22014");
  return Splice(Kind::kInt4, "CAST($1 AS INTEGER)", {call.Aggregate({}, "ntile", call.args)});
}

// A window function that gives the value of another row.
Value BuildNavigation(Call& call) {
  if (call.name == "nth_value") {
    RequirePositive(call, 1, "22016");
    if (!call[1].IsConstant()) {
      call.args[1] =
          Fill(Kind::kInt4, "CASE WHEN $1 <= 0 THEN $2 ELSE $1 END",
               {call[1], Raise({"22016", "argument of nth_value must be greater than zero"})});
    }
  }
  Value value = call.Aggregate(call[0].type, call.name, call.args);
  if (call.size() > 1 && !call[1].literal) {
    value = Splice(value.type, "CASE WHEN $1 IS NOT NULL THEN $2 END", {call[1], value});
  }
  if (std::ranges::all_of(call.args, &std::string::empty, &Value::display_scale)) return value;
  Values scales = call.args;
  for (std::size_t i = 0; i < scales.size(); i += 2) scales[i] = Verbatim(DisplayScale(scales[i]));
  value.display_scale = call.Aggregate({}, call.name, scales).sql;
  return value;
}

Value BuildNullCount(Call& call) {
  const char* pattern =
      call.name == "num_nulls" ? "CAST($1 IS NULL AS INTEGER)" : "CAST($1 IS NOT NULL AS INTEGER)";
  const Values tests = Map(call.args, [&](const Value& arg) { return Splice({}, pattern, {arg}); });
  return {.sql = Str("({})", JoinSql(tests, " + ")), .type = Kind::kInt4};
}

Value BuildTypeOf(Call& call) { return IntValue(call[0].type.oid(), Kind::kRegType); }

// The test of whether a row sorts before the call's first arguments, or with them if `has_peers`.
Value SortsBefore(const Call& call, bool has_peers) {
  const std::size_t count = call.order.size();
  Values cases;
  for (std::size_t i = 0; i < count; ++i) {
    const SortKey& sort = call.order[i];
    Values pair = {sort.value, call[i]};
    Unify(pair, "WITHIN GROUP", call.environment);
    const std::vector<std::string> keys = Keys(pair, call.environment);
    cases.push_back(
        {Str("WHEN {0} IS DISTINCT FROM {1} THEN coalesce({0} {2} {1}, {3} IS NULL)", keys[0],
             keys[1], sort.is_descending ? ">" : "<", keys[sort.nulls_first ? 0 : 1])});
  }
  return {Str("CASE {} ELSE {} END", JoinSql(cases, " "), has_peers)};
}

// rank(5) WITHIN GROUP (ORDER BY x) is the rank that one more row would have.
Value BuildHypotheticalRank(Call& call) {
  const std::size_t count = call.order.size();
  if (call.size() != 2 * count) {
    throw PgError(PgError::kUndefinedFunction,
                  Str("{} needs one argument for each sort key", call.name));
  }
  const auto keys = Map(call.order, [](const SortKey& sort) { return Value{Key(sort.value)}; });
  if (!std::ranges::all_of(std::span(call.args).first(count), &Value::IsConstant) ||
      std::ranges::any_of(keys, &Value::IsVolatile)) {
    Refuse(Str("{}() WITHIN GROUP of a value that is not a constant", call.name));
  }
  Call counting = call;
  counting.order.clear();
  const Value all = counting.Aggregate({}, "count", {Verbatim("*")});
  counting.filter = Str("{}{}{}", call.filter, call.filter.empty() ? "" : " AND ",
                        SortsBefore(call, call.name == "cume_dist").sql);
  counting.is_distinct = call.name == "dense_rank";
  const Value earlier =
      counting.Aggregate({}, "count", {Verbatim(counting.is_distinct ? RecordOf(keys).sql : "*")});
  if (call.name == "percent_rank")
    return Splice(Kind::kFloat8, "($1 / greatest($2, 1))", {earlier, all});
  if (call.name == "cume_dist")
    return Splice(Kind::kFloat8, "(($1 + 1) / ($2 + 1))", {earlier, all});
  return Splice(Kind::kInt8, "($1 + 1)", {earlier});
}

constexpr std::string_view kComparisons = "= <> < <= > >=";
constexpr int kScaledWindow = kWindow | kKeepsScale;

constexpr auto kGeneralFunctions = std::to_array<Function>({
    {kComparisons, "int2|int4|int8, int2|int4|int8", BuildComparison},
    {kComparisons, "text|name, text|name", BuildComparison},
    {kComparisons, "numeric, numeric", BuildComparison},
    {kComparisons, "float4|float8, float4|float8", BuildComparison},
    {kComparisons, "date|timestamp|timestamptz, date|timestamp|timestamptz", BuildComparison},
    {kComparisons, "bool, bool", BuildComparison},
    {kComparisons, "oid, oid", BuildComparison},
    {kComparisons, "char, char", BuildComparison},
    {kComparisons, "time, time", BuildComparison},
    {kComparisons, "interval, interval", BuildComparison},
    {kComparisons, "bpchar, bpchar", BuildComparison},
    {kComparisons, "bytea, bytea", BuildComparison},
    {kComparisons, "uuid, uuid", BuildComparison},
    {kComparisons, "jsonb, jsonb", BuildComparison},
    {kComparisons, "oidvector, oidvector", BuildComparison},
    {kComparisons, "anyarray, anyarray", BuildComparison},
    {kComparisons, "record, record", BuildComparison},
    {kComparisons, "timetz, timetz"},
    {"= <>", "xid, xid|int4", BuildComparison},
    {"=", "aclitem, aclitem", BuildComparison},

    {"count", "", BuildCount, kAggregate},
    {"count", "any", BuildCount, kAggregate | kKeepsScale},
    {"min max",
     "int2|int4|int8|numeric|float4|float8|date|time|timestamp|timestamptz|interval|text|bpchar|"
     "bytea|oid|anyarray|record",
     BuildExtreme, kAggregate},
    {"any_value", "anyelement", BuildAnyValue, kAggregate},
    {"bool_and bool_or every", "bool", BuildLogicalAggregate, kAggregate},

    {"row_number rank dense_rank", "", "int8", "@$0()", kWindow},
    {"percent_rank cume_dist", "", "float8", "@$0()", kWindow},
    {"rank dense_rank percent_rank cume_dist", "any...", BuildHypotheticalRank, kOrderedSet},
    {"ntile", "int4", BuildNtile, kWindow},
    {"lag lead first_value last_value", "anyelement", BuildNavigation, kScaledWindow},
    {"lag lead nth_value", "anyelement, int4", BuildNavigation, kScaledWindow},
    {"lag lead", "anycompatible, int4, anycompatible", BuildNavigation, kScaledWindow},

    {"num_nulls num_nonnulls", "any...", BuildNullCount, kKeepsScale},
    {"pg_typeof", "any", BuildTypeOf, kKeepsScale},
});

std::string RecordOut(const std::vector<std::optional<std::string_view>>& fields) {
  std::string text = "(";
  for (const auto& field : fields) {
    if (&field != fields.data()) text += ',';
    if (!field) continue;
    const bool is_quoted =
        field->empty() || field->find_first_of("\"\\(), \t\n\r\v\f") != std::string_view::npos;
    if (is_quoted) text += '"';
    for (const char c : *field) text.append(c == '"' || c == '\\' ? 2 : 1, c);
    if (is_quoted) text += '"';
  }
  return text + ")";
}

// OR of all for Decisive = true, and AND for false.
template <bool Decisive>
std::optional<bool> Quantify(const std::vector<std::optional<bool>>& tests) {
  if (Contains(tests, Decisive)) return Decisive;
  return Contains(tests, std::optional<bool>()) ? std::nullopt : std::optional(!Decisive);
}

constexpr auto kGeneralRuntime = std::array{
    Scalar<RecordOut>("pg_record_out"),
    Scalar<Quantify<true>>("pg_any"),
    Scalar<Quantify<false>>("pg_all"),
};

}  // namespace

FunctionTables GeneralFunctions() { return {kGeneralFunctions}; }

RuntimeTables GeneralRuntime() { return {kGeneralRuntime}; }

}  // namespace lakekey::sql::postgres
