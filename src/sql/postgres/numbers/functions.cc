#include <algorithm>
#include <array>
#include <string>

#include "base/error.h"
#include "sql/postgres/numbers/runtime.h"
#include "sql/postgres/numbers/values.h"

// The functions and operators of integers and floats.
namespace lakekey::sql::postgres {
namespace {

// Of integers, the wider type. DuckDB fails where Postgres does, if it computes in that.
Value IntegerArithmetic(Call& call) {
  const Type type = std::max(call[0].type.kind, call[1].type.kind);
  const bool is_native = call.name != "/";
  // Beside an expression of the result's type, DuckDB widens the other operand by itself.
  const bool has_type = std::ranges::any_of(
      call.args, [&](const Value& one) { return one.type.SameAs(type) && !one.literal; });
  for (Value& operand : call.args) {
    if (!has_type && !operand.type.SameAs(type)) operand = CastInDuckDb(operand, type);
  }
  if (!is_native) return CallRuntime(type, "pg_int_quotient", call.args);
  return Splice(type, "($1 $2 $3)", {call[0], Verbatim(call.name), call[1]});
}

Value FloatArithmetic(Call& call) {
  const Type type = std::max(call[0].type.kind, call[1].type.kind);
  for (Value& operand : call.args) operand = Cast(operand, type, call.environment);
  const char* name = call.name == "+"   ? "pg_float_add"
                     : call.name == "-" ? "pg_float_subtract"
                     : call.name == "*" ? "pg_float_multiply"
                                        : "pg_float_divide";
  return CallRuntime(type, name, call.args);
}

Value SameNumber(Call& call) { return call[0]; }

Value SeriesOfIntegers(Call& call) {
  if (call.size() == 3) call.args[2] = CallRuntime(Kind::kInt8, "pg_int_step", {call[2]});
  const std::string series = Str("generate_series({})", JoinSql(call.args));
  if (std::ranges::none_of(call.args, &Value::HasSubquery)) call.table_function = series;
  return {.sql = Str("CAST({} AS {}[])", series, DuckDbName(call[0].type)),
          .type = call[0].type.kind};
}

Value BucketByThresholds(Call& call) {
  return Let({call[0], call[1]}, 2, [&](const Values& args) {
    const Value is_below =
        Each(args[1], {args[0]}, [&](const Value& threshold, const Values& others) {
          return Apply("<", {others[0], threshold}, call.environment);
        });
    return Splice(Kind::kInt4, "pg_int_width_bucket(CASE WHEN $1 IS NOT NULL THEN $2 END)",
                  {args[0], is_below});
  });
}

constexpr auto kIntegerFunctions = std::to_array<Function>({
    {"+ - * /", "int2|int4|int8, int2|int4|int8", IntegerArithmetic},
    {"+", "int2|int4|int8|numeric|float4|float8", SameNumber},
    {"-", "int2|int4|int8|float4|float8", "$1", "(- $1)"},
    {"@ abs", "int2|int4|int8|float4|float8", "$1", "abs($1)"},
    {"% mod", "int2, int2", "$1", "pg_int_mod($1, $2)"},
    {"% mod", "int4, int4", "$1", "pg_int_mod($1, $2)"},
    {"% mod", "int8, int8", "$1", "pg_int_mod($1, $2)"},
    {"& |", "int2, int2", "$1", "($1 $0 $2)"},
    {"& |", "int4, int4", "$1", "($1 $0 $2)"},
    {"& |", "int8, int8", "$1", "($1 $0 $2)"},
    {"#", "int2, int2", "$1", "xor($1, $2)"},
    {"#", "int4, int4", "$1", "xor($1, $2)"},
    {"#", "int8, int8", "$1", "xor($1, $2)"},
    {"~", "int2|int4|int8", "$1", "(~ $1)"},
    {"<<", "int2|int4|int8, int4", "$1", "pg_int_shift_left($1, $2)"},
    {">>", "int2|int4|int8, int4", "$1", "pg_int_shift_right($1, $2)"},
    {"gcd lcm", "int4, int4", "$1", "pg_int_$0($1, $2)"},
    {"gcd lcm", "int8, int8", "$1", "pg_int_$0($1, $2)"},
    {"to_bin", "int4|int8", "text", "pg_int_to_base($1, 2)"},
    {"to_oct", "int4|int8", "text", "pg_int_to_base($1, 8)"},
    {"to_hex", "int4|int8", "text", "pg_int_to_base($1, 16)"},
    {"to_char", "int4|int8, text", "text", "pg_int_to_char($1, $2)"},
    {"random", "min int4, max int4", "$1",
     "CAST(pg_int_between($1, $2, random(), random()) AS INTEGER)"},
    {"random", "min int8, max int8", "$1", "pg_int_between($1, $2, random(), random())"},
    {"generate_series", "int4, int4", SeriesOfIntegers, kSet},
    {"generate_series", "int8, int8", SeriesOfIntegers, kSet},
    {"generate_series", "int4, int4, int4", SeriesOfIntegers, kSet},
    {"generate_series", "int8, int8, int8", SeriesOfIntegers, kSet},
    {"width_bucket", "anycompatible, anycompatiblearray", BucketByThresholds},
});

constexpr auto kFloatFunctions = std::to_array<Function>({
    {"+ - * /", "float4|float8, float4|float8", FloatArithmetic},
    {"ceil ceiling floor trunc", "float8", "$1", "$0($1)"},
    {"round sign sqrt cbrt exp ln log gamma lgamma erf erfc degrees radians sin cos tan cot asin "
     "acos atan sind cosd tand cotd asind acosd atand sinh cosh tanh asinh acosh atanh",
     "float8", "$1", "pg_float_$0($1)"},
    {"atan2 atan2d", "float8, float8", "$1", "pg_float_$0($1, $2)"},
    {"^ pow power", "float8, float8", "$1", "pg_float_power($1, $2)"},
    {"log10", "float8", "$1", "pg_float_log($1)"},
    {"|/", "float8", "$1", "pg_float_sqrt($1)"},
    {"||/", "float8", "$1", "pg_float_cbrt($1)"},
    {"pi random", "", "float8", "$0()"},
    {"random_normal", "mean float8=0, stddev float8=1", "float8",
     "($1 + $2 * sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random()))"},
    {"setseed", "float8"},
    {"width_bucket", "float8, float8, float8, int4", "int4", "pg_float_width_bucket($*)"},
    {"to_char", "float4|float8, text", "text", "pg_float_to_char($1, $2)"},
});

}  // namespace

FunctionTables NumberFunctions() {
  return {kIntegerFunctions, kFloatFunctions, NumericFunctions(), NumberAggregates()};
}

RuntimeTables NumberRuntime() {
  return {IntegerRuntime(), FloatRuntime(), NumericRuntime(), NumberAggregateRuntime()};
}

}  // namespace lakekey::sql::postgres
