#include <array>
#include <string>

#include "base/error.h"
#include "base/ranges.h"
#include "sql/postgres/numbers/number_text.h"
#include "sql/postgres/numbers/runtime.h"
#include "sql/postgres/numbers/values.h"
#include "sql/stand_ins.h"

// Each aggregate stays one aggregate, since the guard judges an average otherwise than a sum and a
// count. Any that stands beside it is one that repeated rows do not change.
namespace lakekey::sql::postgres {
namespace {

Value GreatestOf(Call call, const Value& value) {
  call.is_distinct = false;
  call.order.clear();
  call.grain.clear();
  return call.Aggregate(value.type, "max", {value});
}

// What an exact aggregate takes, and SQL for the most places of those values if they do not tell.
struct Summands {
  Value value;
  std::string places;
};

Summands SummandsOf(const Call& call) {
  const Value& value = call[0];
  if (!value.display_scale.empty()) {
    const Value places = Splice(Kind::kInt4, "CASE WHEN $1 IS NOT NULL THEN $2 END",
                                {value, Verbatim(value.display_scale)});
    return {ExactOperand(value), GreatestOf(call, places).sql};
  }
  if (!call.is_distinct || !value.type.Is(Kind::kNumeric) || value.type.IsDecimal())
    return {ExactOperand(value)};
  if (value.IsVolatile()) Refuse("DISTINCT over random numerics");
  return {CallRuntime(Kind::kText, "pg_numeric_cast_trimmed", {value}),
          GreatestOf(call, CallRuntime(Kind::kInt4, "pg_numeric_scale", {value})).sql};
}

Value SumOfExact(Call& call) {
  call.order.clear();
  const Type type = call[0].type;
  if (type.IsInteger()) {
    const Type result = type.Is(Kind::kInt8) ? Type::Decimal(kMaxDecimalDigits, 0) : Kind::kInt8;
    return CastInDuckDb(call.Aggregate(result, "sum", call.args), result);
  }
  const auto [value, places] = SummandsOf(call);
  if (type.IsDecimal() && type.scale <= kMaxWideScale) {
    Value sum = call.Aggregate(Type::Decimal(kMaxDecimalDigits, type.scale), "sum", {call[0]});
    sum.display_scale = places;
    return sum;
  }
  Value sum = RuntimeAggregate(call, Kind::kNumeric, "pg_numeric_sum", {value});
  if (places.empty()) return sum;
  // NaN and the infinities have no scale.
  return Splice(Kind::kNumeric, "pg_numeric_cast_shown($1, coalesce($2, 0))",
                {sum, Verbatim(places)});
}

std::string StandardName(const Call& call) {
  return call.name == "stddev" ? "stddev_samp" : call.name == "variance" ? "var_samp" : call.name;
}

Value StatisticOfExact(Call& call) {
  const auto [value, places] = SummandsOf(call);
  const std::string name = StandardName(call);
  const Value moments = RuntimeAggregate(call, Kind::kText, "pg_numeric_" + name, {value});
  const Value scale = Verbatim(places.empty() ? "NULL" : places);
  if (name == "avg") return CallRuntime(Kind::kNumeric, "pg_numeric_finish_mean", {moments, scale});
  return CallRuntime(
      Kind::kNumeric, "pg_numeric_finish_spread",
      {moments, scale, BoolValue(name.ends_with("samp")), BoolValue(name.starts_with("stddev"))});
}

Value AggregateOfFloats(Call& call) {
  const bool is_real = call.name == "sum" && call[0].type.Is(Kind::kFloat4);
  const Type type = is_real ? Kind::kFloat4 : Kind::kFloat8;
  const std::string name = is_real ? "pg_float4_sum" : "pg_float_" + StandardName(call);
  // The order decides the last digits.
  if (!call.order.empty() && call.size() > 1) Refuse(Str("ORDER BY in {}", call.name));
  const Value result =
      call.order.empty()
          ? RuntimeAggregate(call, type, name, call.args)
          : Splice(type, "list_aggregate($1, $2)",
                   {call.Aggregate(type, "list", {Cast(call[0], type, call.environment)}),
                    TextValue(name)});
  // A sum that the guard repairs is a DOUBLE.
  return is_real ? CastInDuckDb(result, type) : result;
}

// Leaves out the NULLs that a list would keep.
Value SortedList(Call call, const Value& value) {
  const std::string test = Str("{} IS NOT NULL", call.args.back().sql);
  call.filter = call.filter.empty() ? test : Str("({}) AND {}", call.filter, test);
  return call.Aggregate(value.type, "list", {value});
}

// Postgres multiplies the count by the float that is nearest to the fraction, and DuckDB by the
// fraction itself. They pick the same row unless the float is greater by enough to show.
bool PicksSameRow(const std::string& fraction) {
  const Numeric exact = Numeric::Parse(fraction);
  if (exact < Numeric{0} || exact > Numeric{1} || exact.scale > 6) return false;
  const Numeric nearest = Numeric::Parse(Str("{:.80f}", ReadDouble(fraction)));
  return (nearest - exact) * Numeric{__int128{1} << 54} <= exact;
}

Value DiscretePercentile(Call call, const Value& fraction) {
  const Value value = call.args.back();
  if (fraction.literal && PicksSameRow(*fraction.literal) && !call.order[0].is_descending &&
      Key(value) == value.sql) {
    call.order.clear();
    return call.Aggregate(value.type, "quantile_disc",
                          {value, Verbatim(Numeric::Parse(*fraction.literal).Text())});
  }
  return Fill(value.type, "list_extract($1, pg_int_percentile_row($2, len($1)))",
              {SortedList(call, value), fraction});
}

Value PercentileAt(const Call& call, const Value& fraction) {
  if (call.name == "percentile_disc") return DiscretePercentile(call, fraction);
  const char* name = call[1].type.IsFloat() ? "pg_float_quantile_cont" : "pg_time_quantile_cont";
  return RuntimeAggregate(call, call[1].type.kind, name,
                          {call[1], fraction, BoolValue(call.order[0].is_descending)});
}

Value Percentiles(Call& call) {
  if (!call[0].type.is_array) return PercentileAt(call, call[0]);
  const Type& type = call[1].type;
  if (call[0].is_null) return Null(type.Array());
  if (!call[0].parts) Refuse("a computed array of fractions", "list them, as in ARRAY[0.25, 0.75]");
  const Value all =
      ArrayOf(type, Map(*call[0].parts, [&](const Value& one) { return PercentileAt(call, one); }));
  return Splice(all.type, "CASE WHEN $1 THEN $2 END",
                {GreatestOf(call, Splice(Kind::kBool, "($1 IS NOT NULL)", {call[1]})), all});
}

// Of values that are equally common, both take the first in the order.
Value MostCommon(Call& call) {
  const Value& value = call[0];
  // DuckDB's mode takes no two NaNs for equal. Adding 0 takes the sign off a zero.
  const Value key = value.type.IsFloat() ? Splice(Kind::kText, "CAST($1 + 0 AS VARCHAR)", {value})
                                         : Value{.sql = Key(value), .type = Kind::kText};
  if (key.sql == value.sql) return call.Aggregate(value.type, "mode", {value});
  return Splice(
      value.type, "list_extract($1, list_position($2, $3))",
      {SortedList(call, value), SortedList(call, key), call.Aggregate(key.type, "mode", {key})});
}

constexpr auto kNumberAggregates = std::to_array<Function>({
    {"sum", "int2|int4|int8|numeric", SumOfExact, kAggregate},
    {"avg stddev stddev_samp stddev_pop variance var_samp var_pop", "int2|int4|int8|numeric",
     StatisticOfExact, kAggregate},
    {"sum avg stddev stddev_samp stddev_pop variance var_samp var_pop", "float4|float8",
     AggregateOfFloats, kAggregate},
    {"corr covar_pop covar_samp regr_avgx regr_avgy regr_intercept regr_r2 regr_slope regr_sxx "
     "regr_sxy regr_syy",
     "float8, float8", AggregateOfFloats, kAggregate},
    {"regr_count", "float8, float8", "int8", "CAST(coalesce(@regr_count($1, $2), 0) AS BIGINT)",
     kAggregate},
    {"bit_and bit_or bit_xor", "int2|int4|int8", "$1", "@$0($1)", kAggregate},
    {"percentile_cont", "float8|float8[], float8|interval", Percentiles, kOrderedSet},
    {"percentile_disc", "float8|float8[], anyelement", Percentiles, kOrderedSet},
    {"mode", "anyelement", MostCommon, kOrderedSet},
});

}  // namespace

Value RuntimeAggregate(Call call, const Type& type, const std::string& name,
                       const Values& arguments) {
  call.order.clear();
  if (call.whole_partition) {
    call.over = Str(" OVER ({} ROWS BETWEEN {} PRECEDING AND UNBOUNDED FOLLOWING)",
                    *call.whole_partition, kAllRows);
  }
  return call.Aggregate(type, name, arguments);
}

std::span<const Function> NumberAggregates() { return kNumberAggregates; }

}  // namespace lakekey::sql::postgres
