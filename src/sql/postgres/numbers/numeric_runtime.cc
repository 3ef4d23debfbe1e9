#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "sql/postgres/error.h"
#include "sql/postgres/numbers/number_format.h"
#include "sql/postgres/numbers/numeric_math.h"
#include "sql/postgres/numbers/runtime.h"

namespace lakekey::sql::postgres {
namespace {

using scalar::Sink;
using scalar::Source;

// Values of DUCKDB_TYPE.
// clang-format off
enum NumberTypeId : std::uint8_t {
  kInt8Id = 2, kInt16Id, kInt32Id, kInt64Id, kUint8Id, kUint16Id, kUint32Id, kUint64Id, kFloatId,
  kDoubleId, kInt128Id = 16,
};
// clang-format on

// Valid until the thread's next call. It spares each row an allocation.
template <void (Numeric::*Append)(std::string&) const>
std::string_view Spelled(const Numeric& value) {
  thread_local std::string text;
  text.clear();
  (value.*Append)(text);
  return text;
}

template <Rounding Way>
Numeric RoundedToPlaces(const Numeric& value, std::int32_t places) {
  return Round(value, places, Way);
}

template <Rounding Way>
Numeric RoundedToWhole(const Numeric& value) {
  return Round(value, 0, Way);
}

template <typename Float>
Numeric NumericOfFloat(Float value) {
  return Numeric::FromFloat(value, std::numeric_limits<Float>::digits10);
}

std::optional<std::int32_t> PlacesOf(const Numeric& value) {
  return value.is_finite() ? std::optional(value.scale) : std::nullopt;
}

std::optional<Numeric> ToNumber(std::string_view text, std::string_view format) {
  return format.empty() ? std::nullopt : std::optional(ReadFormattedNumber(text, format));
}

std::vector<std::string> NumericSeries(const Numeric& start, const Numeric& stop,
                                       const Numeric& step) {
  constexpr std::size_t kMaxRows = 10'000'000;
  if (!start.is_finite() || !stop.is_finite() || !step.is_finite()) {
    throw PgError(PgError::kBadValue, "the bounds and the step of a series must be finite");
  }
  if (step.IsZero()) throw PgError(PgError::kBadValue, "step size cannot equal zero");
  if (Divide(stop - start, step, 0, Rounding::kDown) >= Numeric{kMaxRows}) {
    throw PgError(PgError::kLimit, "a series of numerics may have 10,000,000 rows",
                  "generate integers, and multiply them");
  }
  std::vector<std::string> series;
  for (Numeric next = start; step.Sign() > 0 ? next <= stop : next >= stop; next = next + step) {
    series.push_back(next.Text());
  }
  return series;
}

// The functions below work on whole vectors of integers or DECIMALs, for the sake of sums.

template <typename Body>
void ForRowsOfBoth(const Source* arguments, Sink& result, std::size_t rows, const Body& body) {
  for (std::size_t row = 0; row < rows; ++row) {
    if (arguments[0].IsNull(row) || arguments[1].IsNull(row)) {
      result.SetNull(row);
    } else {
      result.Set(row, body(row));
    }
  }
}

__int128 FittingDecimal(const BigInteger& unscaled) {
  if (unscaled.Digits() > 38) {
    throw PgError(PgError::kOutOfRange, "a product or quotient of columns has more than 38 digits",
                  "cast an operand to numeric(1000, s), where s is its scale");
  }
  return unscaled.small();
}

__int128 DecimalProduct(__int128 a, __int128 b) {
  if (a == static_cast<std::int64_t>(a) && b == static_cast<std::int64_t>(b)) {
    return __int128{static_cast<std::int64_t>(a)} * static_cast<std::int64_t>(b);
  }
  return FittingDecimal(BigInteger(a) * b);
}

// An operand may lack the type that the translation expects: DuckDB gives a constant NULL none, and
// a sum that the guard repairs may have another scale, or be a DOUBLE.
bool HasScale(const Source& source, int scale) {
  return HasUnscaled(source) && UnscaledAt(source, 0).scale == scale;
}

void ComputeFromAnyTypes(const Source* arguments, Sink& result, std::size_t rows, int places,
                         Numeric (*operation)(const Numeric&, const Numeric&)) {
  ForRowsOfBoth(arguments, result, rows, [&](std::size_t row) {
    const Numeric exact = operation(NumericAt(arguments[0], row), NumericAt(arguments[1], row));
    if (!exact.is_finite()) ThrowNumericOverflow();
    return FittingDecimal(Round(exact, places).unscaled);
  });
}

template <auto Run, int Places>
void WithPlaces(const Source* arguments, Sink& result, std::size_t rows) {
  if (rows > 0) Run(arguments, result, rows, Places);
}

void MultiplyDecimals(const Source* arguments, Sink& result, std::size_t rows, int places) {
  if (!HasUnscaled(arguments[1]) ||
      !HasScale(arguments[0], places - UnscaledAt(arguments[1], 0).scale)) {
    return ComputeFromAnyTypes(arguments, result, rows, places,
                               [](const Numeric& a, const Numeric& b) { return a * b; });
  }
  ForRowsOfBoth(arguments, result, rows, [&](std::size_t row) {
    return DecimalProduct(UnscaledAt(arguments[0], row).unscaled,
                          UnscaledAt(arguments[1], row).unscaled);
  });
}

// Takes a dividend, a constant that has an ExactReciprocal, and the places that the dividend shows.
// The result has the places of a product with the reciprocal.
void DivideDecimals(const Source* arguments, Sink& result, std::size_t rows, int places) {
  const Numeric divisor = NumericAt(arguments[1], 0);
  const Numeric reciprocal = *ExactReciprocal(divisor);
  const int scale = places - reciprocal.scale;
  if (!HasScale(arguments[0], scale)) {
    return ComputeFromAnyTypes(arguments, result, rows, places,
                               [](const Numeric& a, const Numeric& b) { return a / b; });
  }
  // Postgres keeps some 16 digits, and so rounds only the quotients of large dividends.
  const int exact_digits = scale + (4 * (WeightOf(divisor) + ((16 - places) >> 2) + 1));
  const __int128 exact_below = BigInteger::PowerOfTen(std::clamp(exact_digits, 0, 38)).small();
  const QuotientScale scales(divisor);
  ForRowsOfBoth(arguments, result, rows, [&](std::size_t row) {
    const __int128 dividend = UnscaledAt(arguments[0], row).unscaled;
    const __int128 exact = DecimalProduct(dividend, reciprocal.unscaled.small());
    if (dividend < exact_below && dividend > -exact_below) return exact;
    const int shown = scales.For({dividend, scale}, arguments[2].At<std::int32_t>(row));
    return Round(Round({exact, places}, shown), places).unscaled.small();
  });
}

// Takes the same, and gives the places that the quotient shows.
void ScaleQuotients(const Source* arguments, Sink& result, std::size_t rows) {
  if (rows == 0) return;
  const QuotientScale scales(NumericAt(arguments[1], 0));
  ForRowsOfBoth(arguments, result, rows, [&](std::size_t row) {
    return scales.For(NumericAt(arguments[0], row), arguments[2].At<std::int32_t>(row));
  });
}

// Takes a dividend, a divisor, and the places and the Rounding that their quotient is to get.
void RoundQuotients(const Source* arguments, Sink& result, std::size_t rows) {
  ForRowsOfBoth(arguments, result, rows, [&](std::size_t row) {
    const Numeric a = NumericAt(arguments[0], row);
    const Numeric b = NumericAt(arguments[1], row);
    const auto places = arguments[2].At<std::int32_t>(row);
    const auto way = static_cast<Rounding>(arguments[3].At<std::int32_t>(row));
    // Postgres first rounds to 16 digits or more. That can only matter if the dividend has more.
    const bool is_short = a.unscaled.Digits() + std::max(places + b.scale - a.scale, 0) <= 16;
    return FittingDecimal(
        (is_short ? Divide(a, b, places, way) : Round(a / b, places, way)).unscaled);
  });
}

// With no `Scale`, the result is an integer.
template <std::size_t Parameters, int Scale = -1>
std::vector<scalar::TypeTree> DecimalSignature() {
  const scalar::TypeTree integer = scalar::Codec<std::int32_t>::Tree();
  const scalar::TypeTree number = scalar::Codec<Numeric>::Tree();
  std::vector types = {Scale < 0 ? integer : scalar::TypeTree{scalar::kDecimalId, {}, Scale},
                       number, number, integer, integer};
  types.resize(Parameters + 1);
  return types;
}

using NumericMap = Numeric (*)(const Numeric&);

constexpr std::array kNumericRuntime = {
    NumericScalar<+[](const Numeric& a, const Numeric& b) { return a + b; }>("pg_numeric_add"),
    NumericScalar<+[](const Numeric& a, const Numeric& b) { return a - b; }>("pg_numeric_subtract"),
    NumericScalar<+[](const Numeric& a, const Numeric& b) { return a * b; }>("pg_numeric_multiply"),
    NumericScalar<+[](const Numeric& a, const Numeric& b) { return a / b; }>("pg_numeric_divide"),
    NumericScalar<+[](const Numeric& a, const Numeric& b) { return a % b; }>("pg_numeric_mod"),
    NumericScalar<+[](const Numeric& a, const Numeric& b) {
      return Divide(a, b, 0, Rounding::kTowardsZero);
    }>("pg_numeric_div"),
    NumericScalar<+[](const Numeric& x) { return -x; }>("pg_numeric_negate"),
    NumericScalar<Abs>("pg_numeric_abs"),
    NumericScalar<+[](const Numeric& x) {
      return x.kind == Numeric::Kind::kNan ? x : Numeric{x.Sign()};
    }>("pg_numeric_sign"),
    NumericScalar<RoundedToPlaces<Rounding::kNearest>>("pg_numeric_round"),
    NumericScalar<RoundedToPlaces<Rounding::kTowardsZero>>("pg_numeric_trunc"),
    NumericScalar<RoundedToWhole<Rounding::kUp>>("pg_numeric_ceil"),
    NumericScalar<RoundedToWhole<Rounding::kDown>>("pg_numeric_floor"),
    NumericScalar<static_cast<NumericMap>(SquareRoot)>("pg_numeric_sqrt"),
    NumericScalar<Exp>("pg_numeric_exp"),
    NumericScalar<Ln>("pg_numeric_ln"),
    NumericScalar<Log>("pg_numeric_log"),
    NumericScalar<+[](const Numeric& x) { return Log({10}, x); }>("pg_numeric_log10"),
    NumericScalar<Power>("pg_numeric_power"),
    NumericScalar<Gcd>("pg_numeric_gcd"),
    NumericScalar<Lcm>("pg_numeric_lcm"),
    NumericScalar<Factorial>("pg_numeric_factorial"),
    NumericScalar<TrimScale>("pg_numeric_cast_trimmed"),
    Scalar<PlacesOf>("pg_numeric_scale"),
    Scalar<+[](const Numeric& x) { return PlacesOf(TrimScale(x)); }>("pg_numeric_min_scale"),
    Scalar<WidthBucket>("pg_numeric_width_bucket"),
    Scalar<+[](const Numeric& x, std::string_view format) { return FormatNumber(x, format); }>(
        "pg_numeric_to_char"),
    NumericScalar<ToNumber>("pg_numeric_to_number"),
    Scalar<NumericSeries>("pg_numeric_generate_series"),
    Scalar<Spelled<&Numeric::AppendKey>>("pg_numeric_cast_key"),
    NumericScalar<RoundedToPlaces<Rounding::kNearest>>("pg_numeric_cast_shown"),
    NumericScalar<Numeric::Parse>("pg_numeric_cast_text"),
    NumericScalar<NumericOfFloat<float>>("pg_numeric_cast_float"),
    NumericScalar<NumericOfFloat<double>>("pg_numeric_cast_float"),
    NumericScalar<Constrain>("pg_numeric_cast_size"),
    RuntimeFunction{"pg_decimal_quotient_scale", DecimalSignature<3>, ScaleQuotients},
};

// The C API lets a function have only one type of result, so there is one for each scale.
template <int... Scale>
std::vector<RuntimeFunction> WithDecimalFunctions(std::integer_sequence<int, Scale...> /*scales*/) {
  static std::deque<std::string> names;
  const auto name = [](int scale, const char* operation) -> std::string_view {
    return names.emplace_back(Str("pg_decimal{}_{}", scale, operation));
  };
  std::vector<RuntimeFunction> functions = {
      {name(Scale, "multiply"), DecimalSignature<2, Scale>, WithPlaces<MultiplyDecimals, Scale>}...,
      {name(Scale, "divide"), DecimalSignature<3, Scale>, WithPlaces<DivideDecimals, Scale>}...,
      {name(Scale, "quotient"), DecimalSignature<4, Scale>, RoundQuotients}...};
  functions.insert(functions.end(), kNumericRuntime.begin(), kNumericRuntime.end());
  return functions;
}

}  // namespace

bool HasUnscaled(const Source& source) {
  const int id = source.type_id();
  return (id >= kInt8Id && id <= kUint64Id) || id == kInt128Id || id == scalar::kDecimalId;
}

datum::Decimal UnscaledAt(const Source& source, std::size_t row) {
  switch (source.type_id()) {
    case kInt8Id:
      return {source.At<std::int8_t>(row), 0};
    case kInt16Id:
      return {source.At<std::int16_t>(row), 0};
    case kInt32Id:
      return {source.At<std::int32_t>(row), 0};
    case kInt64Id:
      return {source.At<std::int64_t>(row), 0};
    case kUint8Id:
      return {source.At<std::uint8_t>(row), 0};
    case kUint16Id:
      return {source.At<std::uint16_t>(row), 0};
    case kUint32Id:
      return {source.At<std::uint32_t>(row), 0};
    case kUint64Id:
      return {source.At<std::uint64_t>(row), 0};
    case kInt128Id:
      return {source.At<__int128>(row), 0};
    default:
      return source.DecimalAt(row);
  }
}

Numeric NumericAt(const Source& source, std::size_t row) {
  constexpr int kVarcharId = 17;
  if (source.type_id() == kVarcharId) return Numeric::Parse(source.TextAt(row));
  if (source.type_id() == kDoubleId) return Numeric::FromFloat(source.At<double>(row));
  const auto [unscaled, scale] = UnscaledAt(source, row);
  return {unscaled, scale};
}

std::optional<Numeric> ExactReciprocal(const Numeric& number) {
  if (number.IsZero()) return std::nullopt;
  const Numeric reciprocal = TrimScale(Divide({1}, number, kMaxWideScale));
  const bool is_exact = reciprocal.unscaled.is_small() && reciprocal * number == Numeric{1};
  return is_exact ? std::optional(reciprocal) : std::nullopt;
}

void scalar::Codec<Numeric>::Write(Sink& sink, std::size_t row, const Numeric& value) {
  sink.SetText(row, Spelled<&Numeric::AppendText>(value));
}

std::span<const RuntimeFunction> NumericRuntime() {
  static const auto kAll =
      WithDecimalFunctions(std::make_integer_sequence<int, kMaxWideScale + 1>());
  return kAll;
}

}  // namespace lakekey::sql::postgres
