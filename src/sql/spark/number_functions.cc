#include <array>

#include "sql/spark/functions.h"

namespace lakekey::sql::spark {
namespace {

Value ArithmeticCall(Call& call) {
  return Arithmetic(call.name == "mod" ? "%" : call.name, call[0], call[1]);
}

Value TryDivide(Call& call) {
  return Arithmetic(call.name == "try_mod" ? "%" : "/", call[0], call[1], OnFailure::kNull);
}

Value TryOperator(Call& call) {
  const char* op = call.name == "try_add" ? "+" : (call.name == "try_subtract" ? "-" : "*");
  Value result = Arithmetic(op, call[0], call[1]);
  const bool numbers = call[0].type.numeric() && call[1].type.numeric();
  if (!numbers || result.type.precision == kMaxPrecision) {
    Refuse(Str("{} of {} and {}", call.name, SparkName(call[0].type), SparkName(call[1].type)),
           "cast both to BIGINT, DOUBLE or a narrower DECIMAL");
  }
  if (!result.type.integral()) return result;
  return PlainCast(Fill({}, Str("(CAST($1 AS HUGEINT) {} $2)", op), call.args), result.type,
                   OnFailure::kNull);
}

Value PositiveModulo(Call& call) {
  const Value rest = Arithmetic("%", call[0], call[1]);
  return PlainCast(
      Fill({}, "CASE WHEN $1 < 0 THEN ($1 + $2) % $2 ELSE $1 END",
           {rest, call[1].type.exact() && rest.type.exact() ? call[1] : Cast(call[1], rest.type)}),
      rest.type);
}

Value Unary(Call& call) {
  const Value& given = call[0];
  const bool fits = given.type.numeric() || (given.type.interval() && call.name != "abs");
  Value value = fits ? given : Implicit(given, Kind::kDouble, call.name);
  if (call.name == "positive") return value;
  return Fill(value.type, call.name == "abs" ? "abs($1)" : "(- $1)", {value});
}

Value Bitwise(Call& call) {
  const Type type = Unify(call.args, call.name);
  if (!type.integral()) {
    ThrowUsage(Str("{} needs whole numbers, not {}", call.name, SparkName(type)),
               "^ is the exclusive or of bits; for a power, use pow");
  }
  if (call.name == "~") return Fill(type, "(~ $1)", call.args);
  const std::string pattern = call.name == "^" ? "xor($1, $2)" : Str("($1 {} $2)", call.name);
  return PlainCast(Fill(type, pattern, call.args), type);
}

Value Rounded(Call& call) {
  return Round(call[0], LiteralInt(call.Or(1, IntValue(0)), "a number of places"));
}

Value FloorOrCeiling(Call& call) {
  const Type& type = call[0].type;
  if (type.integral()) return Cast(call[0], Kind::kLong);
  const Value whole = Fill(type, call.name == "floor" ? "floor($1)" : "ceil($1)", call.args);
  if (type.floating()) return PlainCast(whole, Kind::kLong);
  if (type.scale == 0) return call[0];
  return PlainCast(whole, Type::Decimal(type.precision - type.scale + 1, 0));
}

Value NanOr(Call& call) {
  const bool single = call[0].type.kind == Kind::kFloat && call[1].type.kind == Kind::kFloat;
  const Type type = single ? Kind::kFloat : Kind::kDouble;
  return Fill(type, "CASE WHEN isnan($1) THEN $2 ELSE $1 END",
              {Cast(call[0], type), Cast(call[1], type)});
}

// Outside a function's domain Spark gives NULL or NaN, where DuckDB fails.
constexpr auto kNumberFunctions = std::to_array<Function>({
    {"+,-,*,/,%,div,mod", "xx", ArithmeticCall},
    {"try_divide,try_mod", "xx", TryDivide},
    {"try_add,try_subtract,try_multiply", "xx", TryOperator},
    {"pmod", "xx", PositiveModulo},
    {"negative,positive,abs", "x", Unary},
    {"&,|,^", "xx", Bitwise},
    {"~", "x", Bitwise},
    {"round", "n?x", Rounded},
    {"floor,ceil,ceiling", "n", FloorOrCeiling},
    {"sign,signum", "d", Kind::kDouble, "CASE WHEN $1 = 0 OR isnan($1) THEN $1 ELSE sign($1) END"},
    {"isnan", "d", Kind::kBoolean, "coalesce(isnan($1), false)"},
    {"nanvl", "nn", NanOr},
    {"pow,power", "dd", Kind::kDouble,
     "CASE WHEN abs($1) = 1 AND NOT isfinite($2) THEN 'NaN' ELSE pow($1, $2) END"},
    {"sqrt", "d", Kind::kDouble, "CASE WHEN $1 < 0 THEN 'NaN' ELSE sqrt($1) END"},
    {"cbrt", "d", Kind::kDouble, "cbrt($1)"},
    {"exp", "d", Kind::kDouble, "exp($1)"},
    {"ln,log", "d", Kind::kDouble, "CASE WHEN $1 > 0 THEN ln($1) END"},
    {"log", "dd", Kind::kDouble, "CASE WHEN $1 > 0 AND $2 > 0 THEN ln($2) / ln($1) END"},
    {"log10", "d", Kind::kDouble, "CASE WHEN $1 > 0 THEN log10($1) END"},
    {"log2", "d", Kind::kDouble, "CASE WHEN $1 > 0 THEN ln($1) / ln(2) END"},
    {"sin", "d", Kind::kDouble, "CASE WHEN isinf($1) THEN 'NaN' ELSE sin($1) END"},
    {"cos", "d", Kind::kDouble, "CASE WHEN isinf($1) THEN 'NaN' ELSE cos($1) END"},
    {"tan", "d", Kind::kDouble, "CASE WHEN isinf($1) THEN 'NaN' ELSE tan($1) END"},
    {"asin", "d", Kind::kDouble, "CASE WHEN abs($1) > 1 THEN 'NaN' ELSE asin($1) END"},
    {"acos", "d", Kind::kDouble, "CASE WHEN abs($1) > 1 THEN 'NaN' ELSE acos($1) END"},
    {"atan", "d", Kind::kDouble, "atan($1)"},
    {"atan2", "dd", Kind::kDouble, "atan2($1 + 0, $2 + 0)"},
    {"degrees", "d", Kind::kDouble, "degrees($1)"},
    {"radians", "d", Kind::kDouble, "radians($1)"},
    {"pi", "", Kind::kDouble, "pi()"},
    {"e", "", Kind::kDouble, "'2.718281828459045'"},
    {"rand,random", "", Kind::kDouble, "random()"},
});

}  // namespace

std::span<const Function> NumberFunctions() { return kNumberFunctions; }

}  // namespace lakekey::sql::spark
