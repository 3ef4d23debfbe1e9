#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <string>

#include "sql/postgres/error.h"
#include "sql/postgres/numbers/number_format.h"
#include "sql/postgres/numbers/number_text.h"
#include "sql/postgres/numbers/numeric_math.h"
#include "sql/postgres/numbers/runtime.h"

// Where DuckDB gives an infinity, zero or NULL, Postgres has an error.
namespace lakekey::sql::postgres {
namespace {

constexpr double kRadiansPerDegree = std::numbers::pi / 180;

template <typename Float>
Float InRange(Float result, bool may_be_infinite, bool may_be_zero = true) {
  if (std::isinf(result) && !may_be_infinite) ThrowFloatOverflow();
  if (result == 0 && !may_be_zero) {
    throw PgError(PgError::kOutOfRange, "value out of range: underflow");
  }
  return result;
}

template <typename Float>
Float AddFloats(Float a, Float b) {
  return InRange(a + b, std::isinf(a) || std::isinf(b));
}

template <typename Float>
Float SubtractFloats(Float a, Float b) {
  return InRange(a - b, std::isinf(a) || std::isinf(b));
}

template <typename Float>
Float MultiplyFloats(Float a, Float b) {
  return InRange(a * b, std::isinf(a) || std::isinf(b), a == 0 || b == 0);
}

template <typename Float>
Float DivideFloats(Float a, Float b) {
  if (b == 0 && !std::isnan(a)) ThrowDivisionByZero();
  return InRange(a / b, std::isinf(a), a == 0 || std::isinf(b));
}

double FloatSign(double x) { return static_cast<int>(x > 0) - static_cast<int>(x < 0); }

double FloatRoot(double x) {
  CheckRootArgument(x);
  return std::sqrt(x);
}

double FloatExp(double x) { return InRange(std::exp(x), std::isinf(x), std::isinf(x)); }

double FloatLn(double x) {
  CheckLogArgument(x);
  return std::log(x);
}

double FloatLog10(double x) {
  CheckLogArgument(x);
  return std::log10(x);
}

double FloatPower(double base, double exponent) {
  CheckPowerArguments(base, exponent);
  const bool is_limit = std::isinf(base) || std::isinf(exponent);
  return InRange(std::pow(base, exponent), is_limit, is_limit || base == 0);
}

double FloatGamma(double x) {
  const double result = std::tgamma(x);
  if (std::isnan(result) && !std::isnan(x)) ThrowFloatOverflow();
  return InRange(result, std::isinf(x), false);
}

double FloatLogGamma(double x) {
  int sign = 0;
  return InRange(lgamma_r(x, &sign), std::isinf(x));
}

// `x`, unless it is a number outside the bounds.
double Within(double low, double x, double high) {
  if (x < low || x > high) throw PgError(PgError::kOutOfRange, "input is out of range");
  return x;
}

double Angle(double x) {
  return Within(std::numeric_limits<double>::lowest(), x, std::numeric_limits<double>::max());
}

// The functions in degrees are scaled piece by piece, so that they are exact at 30, 45, 60 and 90.

double SineTo30(double x) {
  return std::sin(x * kRadiansPerDegree) / std::sin(30 * kRadiansPerDegree) / 2;
}

double CosineTo60(double x) {
  return 1 - ((1 - std::cos(x * kRadiansPerDegree)) / (1 - std::cos(60 * kRadiansPerDegree)) / 2);
}

double SineOfDegrees(double x) {
  const double turn = std::fmod(Angle(x), 360);
  const double size = turn < 0 ? -turn : turn;
  const double half = size > 180 ? 360 - size : size;
  const double acute = half > 90 ? 180 - half : half;
  const double sine = acute <= 30 ? SineTo30(acute) : CosineTo60(90 - acute);
  return (turn < 0) == (size > 180) ? sine : -sine;
}

double CosineOfDegrees(double x) {
  const double size = std::abs(std::fmod(Angle(x), 360));
  const double half = size > 180 ? 360 - size : size;
  const double acute = half > 90 ? 180 - half : half;
  const double cosine = acute <= 60 ? CosineTo60(acute) : SineTo30(90 - acute);
  return half > 90 ? -cosine : cosine;
}

// Adding 0 takes the sign off a zero.
template <double (*Above)(double), double (*Below)(double)>
double RatioOfDegrees(double x) {
  return (Above(x) / Below(x) / (Above(45) / Below(45))) + 0.0;
}

double ArcsineInDegrees(double x) {
  const double size = std::abs(Within(-1, x, 1));
  return std::copysign(size <= 0.5 ? std::asin(size) / std::asin(0.5) * 30
                                   : 90 - (std::acos(size) / std::acos(0.5) * 60),
                       x);
}

double ArccosineInDegrees(double x) {
  return Within(-1, x, 1) <= 0.5 ? 90 - ArcsineInDegrees(x) : std::acos(x) / std::acos(0.5) * 60;
}

double ArctangentInDegrees(double radians) { return radians / std::atan(1.0) * 45; }

std::int32_t FloatBucket(double value, double low, double high, std::int32_t count) {
  CheckBuckets(value, low, high, low == high, count);
  const bool rises = low < high;
  if (rises ? value < low : value > low) return 0;
  if (rises ? value >= high : value <= high) {
    return static_cast<std::int32_t>(ToInteger(count + 1.0, 32));
  }
  const double shrink = std::isinf(high - low) ? 2 : 1;
  const double part = ((value / shrink) - (low / shrink)) / ((high / shrink) - (low / shrink));
  return std::min(static_cast<std::int32_t>(count * part), count - 1) + 1;
}

template <typename Float>
std::string TextOfFloat(Float value) {
  return FloatText(value);
}

template <typename Float>
std::string FormatFloat(Float value, std::string_view format) {
  return FormatNumber(value, format);
}

constexpr std::array kFloatRuntime = {
    Scalar<AddFloats<float>>("pg_float_add"),
    Scalar<AddFloats<double>>("pg_float_add"),
    Scalar<SubtractFloats<float>>("pg_float_subtract"),
    Scalar<SubtractFloats<double>>("pg_float_subtract"),
    Scalar<MultiplyFloats<float>>("pg_float_multiply"),
    Scalar<MultiplyFloats<double>>("pg_float_multiply"),
    Scalar<DivideFloats<float>>("pg_float_divide"),
    Scalar<DivideFloats<double>>("pg_float_divide"),
    Scalar<+[](double x) { return std::rint(x); }>("pg_float_round"),
    Scalar<FloatSign>("pg_float_sign"),
    Scalar<FloatRoot>("pg_float_sqrt"),
    Scalar<+[](double x) { return std::cbrt(x); }>("pg_float_cbrt"),
    Scalar<FloatExp>("pg_float_exp"),
    Scalar<FloatLn>("pg_float_ln"),
    Scalar<FloatLog10>("pg_float_log"),
    Scalar<FloatPower>("pg_float_power"),
    Scalar<FloatGamma>("pg_float_gamma"),
    Scalar<FloatLogGamma>("pg_float_lgamma"),
    Scalar<+[](double x) { return std::erf(x); }>("pg_float_erf"),
    Scalar<+[](double x) { return std::erfc(x); }>("pg_float_erfc"),
    Scalar<+[](double x) { return DivideFloats(x, kRadiansPerDegree); }>("pg_float_degrees"),
    Scalar<+[](double x) { return MultiplyFloats(x, kRadiansPerDegree); }>("pg_float_radians"),
    Scalar<+[](double x) { return std::sin(Angle(x)); }>("pg_float_sin"),
    Scalar<+[](double x) { return std::cos(Angle(x)); }>("pg_float_cos"),
    Scalar<+[](double x) { return std::tan(Angle(x)); }>("pg_float_tan"),
    Scalar<+[](double x) { return 1 / std::tan(Angle(x)); }>("pg_float_cot"),
    Scalar<+[](double x) { return std::asin(Within(-1, x, 1)); }>("pg_float_asin"),
    Scalar<+[](double x) { return std::acos(Within(-1, x, 1)); }>("pg_float_acos"),
    Scalar<+[](double x) { return std::atan(x); }>("pg_float_atan"),
    Scalar<+[](double y, double x) { return std::atan2(y, x); }>("pg_float_atan2"),
    Scalar<SineOfDegrees>("pg_float_sind"),
    Scalar<CosineOfDegrees>("pg_float_cosd"),
    Scalar<RatioOfDegrees<SineOfDegrees, CosineOfDegrees>>("pg_float_tand"),
    Scalar<RatioOfDegrees<CosineOfDegrees, SineOfDegrees>>("pg_float_cotd"),
    Scalar<ArcsineInDegrees>("pg_float_asind"),
    Scalar<ArccosineInDegrees>("pg_float_acosd"),
    Scalar<+[](double x) { return ArctangentInDegrees(std::atan(x)); }>("pg_float_atand"),
    Scalar<+[](double y, double x) { return ArctangentInDegrees(std::atan2(y, x)); }>(
        "pg_float_atan2d"),
    Scalar<+[](double x) { return std::sinh(x); }>("pg_float_sinh"),
    Scalar<+[](double x) { return std::cosh(x); }>("pg_float_cosh"),
    Scalar<+[](double x) { return std::tanh(x); }>("pg_float_tanh"),
    Scalar<+[](double x) { return std::asinh(x); }>("pg_float_asinh"),
    Scalar<+[](double x) { return std::acosh(Within(1, x, x)); }>("pg_float_acosh"),
    Scalar<+[](double x) { return std::atanh(Within(-1, x, 1)); }>("pg_float_atanh"),
    Scalar<FloatBucket>("pg_float_width_bucket"),
    Scalar<TextOfFloat<float>>("pg_float_text"),
    Scalar<TextOfFloat<double>>("pg_float_text"),
    Scalar<FormatFloat<float>>("pg_float_to_char"),
    Scalar<FormatFloat<double>>("pg_float_to_char"),
    Scalar<ReadFloat>("pg_float_cast_text4"),
    Scalar<ReadDouble>("pg_float_cast_text8"),
    Scalar<+[](const Numeric& x) { return ToFloat(x); }>("pg_float_cast_numeric4"),
    Scalar<ToDouble>("pg_float_cast_numeric8"),
    Scalar<+[](double x) { return ToFloat(x); }>("pg_float_cast_double"),
};

}  // namespace

void ThrowFloatOverflow() { throw PgError(PgError::kOutOfRange, "value out of range: overflow"); }

double ToDouble(const Numeric& value) {
  // A double holds both of these exactly, and so rounds their quotient rightly.
  if (value.is_finite() && value.scale <= 22 && value.unscaled.Abs() < (__int128{1} << 53)) {
    return static_cast<double>(static_cast<std::int64_t>(value.unscaled.small())) /
           static_cast<double>(BigInteger::PowerOfTen(value.scale).small());
  }
  return ReadDouble(value.Text());
}

float ToFloat(const Numeric& value) { return ReadFloat(value.Text()); }

float ToFloat(double value) {
  return InRange(static_cast<float>(value), std::isinf(value), value == 0);
}

std::int64_t ToInteger(double value, std::int32_t bits) {
  const double whole = std::rint(value);
  const auto limit = static_cast<double>(std::uint64_t{1} << (bits - 1));
  if (std::isnan(whole) || whole < -limit || whole >= limit) ThrowIntegerOverflow(bits);
  return static_cast<std::int64_t>(whole);
}

std::span<const RuntimeFunction> FloatRuntime() { return kFloatRuntime; }

}  // namespace lakekey::sql::postgres
