#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "sql/postgres/numbers/runtime.h"
#include "sql/postgres/numbers/values.h"

// A result stays a DECIMAL where that is exact, since DuckDB sums and sorts those fastest. Any
// other is computed by the runtime, as text.
namespace lakekey::sql::postgres {
namespace {

// DuckDB does not widen a result past this by itself, but fails if it overflows.
constexpr int kMaxNarrowDigits = 18;

Value ComputedAsText(const Call& call, std::string_view name) {
  return CallRuntime(Kind::kNumeric, Str("pg_numeric_{}", name), Map(call.args, ShownOperand));
}

bool AreDecimals(const Call& call) { return call[0].type.IsDecimal() && call[1].type.IsDecimal(); }

bool HasDisplayScale(const Call& call) {
  return !call[0].display_scale.empty() || !call[1].display_scale.empty();
}

// A column's values seldom fill its type, but a constant's do.
bool IsLikelyToFit(const Call& call, int whole_digits, int scale) {
  const auto is_huge = [](const Value& one) { return one.literal && WholeDigits(one.type) > 12; };
  return whole_digits + scale <= kMaxDecimalDigits ||
         (scale <= kMaxWideScale && std::ranges::none_of(call.args, is_huge));
}

// An error is left for the rows that reach it.
std::optional<Value> Folded(const Call& call) {
  if (!call[0].literal || !call[1].literal) return std::nullopt;
  const Numeric a = Numeric::Parse(*call[0].literal);
  const Numeric b = Numeric::Parse(*call[1].literal);
  if (call.name == "/") return b.IsZero() ? std::nullopt : std::optional(NumericConstant(a / b));
  return NumericConstant(call.name == "*" ? a * b : call.name == "+" ? a + b : a - b);
}

// DuckDB takes a bare integer for a DECIMAL(10,0).
Value Summand(const Value& value) {
  const bool is_small = value.literal && value.type.scale == 0 && value.type.precision < 10;
  return is_small ? Relabel(ExactOperand(value), Type::Decimal(10, 0)) : value;
}

Value AddNumerics(Call& call) {
  if (auto constant = Folded(call)) return *std::move(constant);
  const int scale = std::max(call[0].type.scale, call[1].type.scale);
  Value a = AreDecimals(call) ? Summand(call[0]) : call[0];
  const Value b = AreDecimals(call) ? Summand(call[1]) : call[1];
  const auto whole_digits = [&] { return std::max(WholeDigits(a.type), WholeDigits(b.type)) + 1; };
  if (whole_digits() + scale > kMaxNarrowDigits && AreDecimals(call) &&
      std::max(a.type.precision, b.type.precision) <= kMaxNarrowDigits) {
    a = CastInDuckDb(
        a, Type::Decimal(std::max(whole_digits() + scale - 1, kMaxNarrowDigits + 1), scale));
  }
  if (!AreDecimals(call) || !IsLikelyToFit(call, whole_digits(), scale)) {
    return ComputedAsText(call, call.name == "+" ? "add" : "subtract");
  }
  Value sum = Splice(Type::Decimal(std::min(whole_digits() + scale, kMaxDecimalDigits), scale),
                     "($1 $2 $3)", {a, Verbatim(call.name), b});
  if (HasDisplayScale(call)) {
    sum.display_scale = Str("greatest({}, {})", DisplayScale(call[0]), DisplayScale(call[1]));
  }
  return sum;
}

Value MultiplyNumerics(Call& call) {
  if (auto constant = Folded(call)) return *std::move(constant);
  const int digits = call[0].type.precision + call[1].type.precision;
  const int scale = call[0].type.scale + call[1].type.scale;
  if (!AreDecimals(call) || scale > kMaxWideScale || !IsLikelyToFit(call, digits - scale, scale)) {
    return ComputedAsText(call, "multiply");
  }
  // The runtime widens as it multiplies, which is faster than casts, and reads better in a refusal.
  const bool needs_casts = digits > kMaxNarrowDigits || scale == kMaxNarrowDigits ||
                           !call[0].bare.empty() || !call[1].bare.empty();
  Value product =
      needs_casts ? CallRuntime(Type::Decimal(kMaxDecimalDigits, scale),
                                Str("pg_decimal{}_multiply", scale), Map(call.args, ExactOperand))
                  : Splice(Type::Decimal(digits, scale), "($1 * $2)", call.args);
  if (HasDisplayScale(call)) {
    product.display_scale = Str("({} + {})", DisplayScale(call[0]), DisplayScale(call[1]));
  }
  return product;
}

// A quotient such as cents / 100.0 has few digits, however many zeros Postgres shows after them.
// The dividend then stands in the display scale too.
std::optional<Value> ShortQuotient(const Call& call) {
  constexpr std::size_t kMaxRepeatedBytes = 1000;
  const Value& dividend = call[0];
  if (!AreDecimals(call) || !call[1].literal || dividend.IsVolatile() || dividend.HasSubquery() ||
      dividend.sql.size() + dividend.display_scale.size() > kMaxRepeatedBytes) {
    return std::nullopt;
  }
  const auto reciprocal = ExactReciprocal(Numeric::Parse(*call[1].literal));
  if (!reciprocal || reciprocal->Exponent() > 6) return std::nullopt;
  const int scale = dividend.type.scale + reciprocal->scale;
  if (scale > kMaxWideScale) return std::nullopt;
  const Values arguments = {ExactOperand(dividend), ExactOperand(call[1]),
                            Verbatim(DisplayScale(dividend))};
  Value quotient = CallRuntime(Type::Decimal(kMaxDecimalDigits, scale),
                               Str("pg_decimal{}_divide", scale), arguments);
  quotient.display_scale = CallRuntime(Kind::kInt4, "pg_decimal_quotient_scale", arguments).sql;
  return quotient;
}

Value DivideNumerics(Call& call) {
  if (auto constant = Folded(call)) return *std::move(constant);
  if (auto quotient = ShortQuotient(call)) return *std::move(quotient);
  Value quotient = ComputedAsText(call, "divide");
  if (AreDecimals(call) && !HasDisplayScale(call)) quotient.parts = Map(call.args, ExactOperand);
  return quotient;
}

// Bins are made by floor(x / 300), which needs no text in between.
std::optional<Value> RoundedDecimalQuotient(const Value& quotient, std::string_view name,
                                            int places) {
  constexpr int kMaxPlaces = 6;
  if (!quotient.parts || places < 0 || places > kMaxPlaces ||
      quotient.sql != CallRuntime(Kind::kNumeric, "pg_numeric_divide", *quotient.parts).sql) {
    return std::nullopt;
  }
  const Rounding way = name == "round"   ? Rounding::kNearest
                       : name == "trunc" ? Rounding::kTowardsZero
                       : name == "ceil"  ? Rounding::kUp
                                         : Rounding::kDown;
  Values arguments = *quotient.parts;
  arguments.insert(arguments.end(), {IntValue(places), IntValue(static_cast<int>(way))});
  return CallRuntime(Type::Decimal(kMaxDecimalDigits, places), Str("pg_decimal{}_quotient", places),
                     arguments);
}

Value ChangeNumericSign(Call& call) {
  const Value& value = call[0];
  const bool negates = call.name == "-";
  if (value.literal) {
    const Numeric number = Numeric::Parse(*value.literal);
    return NumericConstant(negates ? -number : Abs(number));
  }
  if (!value.type.IsDecimal()) return ComputedAsText(call, negates ? "negate" : "abs");
  Value result = Splice(value.type, negates ? "(- $1)" : "abs($1)", {value});
  result.display_scale = value.display_scale;
  return result;
}

Value RoundNumerics(Call& call) {
  const std::string name = call.name == "ceiling" ? "ceil" : call.name;
  const bool takes_places = name == "round" || name == "trunc";
  const Value& value = call[0];
  const Value count = call.size() > 1 ? call[1] : IntValue(0);
  const int places = ParseWhole<int>(count.literal.value_or("")).value_or(-1);
  if (auto rounded = RoundedDecimalQuotient(value, name, places)) return *std::move(rounded);
  const Type& type = value.type;
  if (!type.IsDecimal() || places < 0 || places > kMaxDecimalDigits - WholeDigits(type)) {
    Values arguments = {ExactOperand(value)};
    if (takes_places) arguments.push_back(count);
    return CallRuntime(Kind::kNumeric, "pg_numeric_" + name, arguments);
  }
  if (places >= type.scale)
    return CastInDuckDb(value, Type::Decimal(WholeDigits(type) + places, places));
  return Splice(Type::Decimal(type.precision, places), places > 0 ? "$1($2, $3)" : "$1($2)",
                {Verbatim(name), value, count});
}

Value OtherNumericFunction(Call& call) {
  constexpr auto kNames = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"%", "mod"}, {"^", "power"}, {"pow", "power"}, {"trim_scale", "cast_trimmed"}});
  if (call.name == "log" && call.size() == 1) return ComputedAsText(call, "log10");
  const auto* other =
      std::ranges::find(kNames, call.name, [](const auto& pair) { return pair.first; });
  return ComputedAsText(call, other != kNames.end() ? other->second : call.name);
}

template <Kind Result>
Value DescribeNumeric(Call& call) {
  return Relabel(ComputedAsText(call, call.name), Result);
}

Value SeriesOfNumerics(Call& call) {
  if (call.size() == 2) call.args.push_back(IntValue(1));
  return ComputedAsText(call, call.name);
}

constexpr auto kNumericFunctions = std::to_array<Function>({
    {"+ -", "numeric, numeric", AddNumerics},
    {"*", "numeric, numeric", MultiplyNumerics},
    {"/", "numeric, numeric", DivideNumerics},
    {"- @ abs", "numeric", ChangeNumericSign},
    {"round trunc ceil ceiling floor", "numeric", RoundNumerics},
    {"round trunc", "numeric, int4", RoundNumerics},
    {"sign sqrt exp ln log log10 trim_scale", "numeric", OtherNumericFunction},
    {"% mod div ^ pow power log gcd lcm", "numeric, numeric", OtherNumericFunction},
    {"factorial", "int8", "numeric", "pg_numeric_factorial($1)"},
    {"scale min_scale", "numeric", DescribeNumeric<Kind::kInt4>},
    {"width_bucket", "numeric, numeric, numeric, int4", DescribeNumeric<Kind::kInt4>},
    {"to_char", "numeric, text", DescribeNumeric<Kind::kText>},
    {"to_number", "text, text", "numeric", "pg_numeric_to_number($1, $2)"},
    {"generate_series", "numeric, numeric", SeriesOfNumerics, kSet},
    {"generate_series", "numeric, numeric, numeric", SeriesOfNumerics, kSet},
    {"random", "min numeric, max numeric"},
});

}  // namespace

std::span<const Function> NumericFunctions() { return kNumericFunctions; }

}  // namespace lakekey::sql::postgres
