#include "sql/postgres/numbers/numeric_math.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <numbers>
#include <utility>

#include "sql/postgres/error.h"

// Inexact results are computed with digits to spare and then rounded, as in Postgres. The two can
// differ only where about eight digits after the last one lie next to a tie.
namespace lakekey::sql::postgres {
namespace {

constexpr int kSpareDigits = 16;
// Past this size of its argument, Postgres takes exp for too large or for zero.
constexpr int kMaxExpArgument = 6000;
// Postgres's estimates use this constant, whose last digit can decide a result's scale.
constexpr double kLog10OfE = 0.434294481903252;  // NOLINT(modernize-use-std-numbers)

// The three functions below take and give a scale of any size, even a negative one.

// Cut off, or filled up with zeros.
Numeric AtScale(const Numeric& value, int scale) {
  const int more = scale - value.scale;
  if (-more > value.unscaled.Digits()) return {0, scale};
  const BigInteger unit = BigInteger::PowerOfTen(std::abs(more));
  return {more >= 0 ? value.unscaled * unit : value.unscaled / unit, scale};
}

// With no more than that many significant digits.
Numeric ShortProduct(const Numeric& a, const Numeric& b, int digits) {
  const Numeric product{a.unscaled * b.unscaled, a.scale + b.scale};
  const int excess = product.unscaled.Digits() - digits;
  return excess > 0 ? AtScale(product, product.scale - excess) : product;
}

Numeric RoundedResult(const Numeric& value, int scale) {
  return Checked(Round(AtScale(value, scale + 1), scale));
}

// Of the size of a number that is not zero, from its digits down to ten to the power of `last`.
double Log10Down(const Numeric& value, int last) {
  return std::log10(static_cast<double>(AtScale(value, -last).unscaled.Abs().small())) + last;
}

// It has the number's class and sign, is on the same side of 1, and is whole or odd if the number
// is. That is all that the rules for errors and infinities ask.
double Likeness(const Numeric& value) {
  if (value.kind == Numeric::Kind::kNan) return std::numeric_limits<double>::quiet_NaN();
  if (!value.is_finite()) return value.Sign() * std::numeric_limits<double>::infinity();
  const Numeric size = Abs(value);
  if (size <= Numeric{1}) return value.Sign() * (size.IsWhole() ? 1 : 0.5);
  return value.Sign() * (!size.IsWhole() ? 1.5 : (size % Numeric{2}).IsZero() ? 2 : 3);
}

// Infinite or zero if it is out of range.
double Approximate(const Numeric& value) { return std::strtod(value.Text().c_str(), nullptr); }

// To that many significant digits: Taylor's series for a small part of x, squared back up.
Numeric ExpToDigits(const Numeric& x, int digits) {
  const int halvings = x.IsZero() ? 0 : std::max(((x.Exponent() + 3) * 10 / 3) + 1, 0);
  const int scale = digits + (halvings / 3) + 4;
  const BigInteger one = BigInteger::PowerOfTen(scale);
  const BigInteger part = AtScale(x, scale).unscaled / (__int128{1} << halvings);
  Numeric result{one, scale};
  BigInteger term = part;
  for (int i = 2; term.Sign() != 0; ++i) {
    result.unscaled = result.unscaled + term;
    term = term * part / (one * i);
  }
  for (int i = 0; i < halvings; ++i) result = ShortProduct(result, result, scale);
  return result;
}

// Of a positive number, to that many places. A float gives the first digits. What is left is the
// logarithm of a number very near 1, for which the series of 2 atanh((x - 1) / (x + 1)) is short.
Numeric LnToPlaces(const Numeric& x, int places) {
  const int scale = std::max(places, 0) + 4;
  const double estimate = Log10Down(x, x.Exponent() - 17) * std::numbers::ln10;
  const Numeric first{std::llround(estimate * 1e12), 12};
  const Numeric near_one =
      first.IsZero() ? x : ShortProduct(x, ExpToDigits(-first, scale), scale + 1);
  const BigInteger one = BigInteger::PowerOfTen(scale);
  const BigInteger near = AtScale(near_one, scale).unscaled;
  BigInteger power = (near - one) * one / (near + one);
  const BigInteger square = power * power / one;
  BigInteger sum;
  for (int i = 1; power.Sign() != 0; i += 2) {
    sum = sum + (power / i);
    power = power * square / one;
  }
  const int wider = std::max(scale, first.scale);
  return {AtScale(first, wider).unscaled + AtScale({sum * 2, scale}, wider).unscaled, wider};
}

// Postgres's estimate of the power of ten of ln(x), where x is positive.
int LnExponent(const Numeric& x) {
  if (x >= Numeric{9, 1} && x <= Numeric{11, 1}) {
    const Numeric excess = x - Numeric{1};
    return excess.IsZero() ? 0 : excess.Exponent();
  }
  const double ln = Log10Down(x, 4 * (WeightOf(x) - 1)) * std::numbers::ln10;
  return static_cast<int>(std::log10(std::abs(ln)));
}

Numeric ExpAtScale(const Numeric& x, int scale) {
  if (Abs(x) >= Numeric{kMaxExpArgument}) {
    if (x.Sign() > 0) ThrowNumericOverflow();
    return {0, scale};
  }
  const auto exponent = static_cast<int>(Approximate(x) * kLog10OfE);
  return RoundedResult(ExpToDigits(x, std::max(scale + exponent, 0) + kSpareDigits), scale);
}

// Postgres's estimate of the logarithm of a number that is not zero, from its first four digits in
// base 10,000. It leaves out those that are 0 at the end, which changes how the float rounds.
double EstimateLog10(const Numeric& value) {
  int last = 4 * WeightOf(value);
  const Numeric size = Abs(value);
  for (int i = 1; i < 4 && AtScale(size, -last) != size; ++i) last -= 4;
  return Log10Down(size, last);
}

Numeric WholePower(const Numeric& base, std::int64_t exponent, int least_scale) {
  const double size = base.IsZero() ? 0 : static_cast<double>(exponent) * EstimateLog10(base);
  if (size > Numeric::kMaxWholeDigits) ThrowNumericOverflow();
  if (size + 1 < -1000) return {0, 1000};
  const int scale = InexactScale(static_cast<int>(size), least_scale);
  // Each squaring doubles the error, and there are at most 31.
  const int digits = std::max(scale + static_cast<int>(size), 0) + 10 + kSpareDigits;
  Numeric result{1};
  Numeric square = base;
  for (std::int64_t left = std::abs(exponent); left > 0; left /= 2) {
    if (left % 2 != 0) result = ShortProduct(result, square, digits);
    if (left > 1) square = ShortProduct(square, square, digits);
  }
  return exponent < 0 ? Divide({1}, result, scale) : RoundedResult(result, scale);
}

// `base` is positive.
Numeric RealPower(const Numeric& base, const Numeric& exponent) {
  const int ln_exponent = LnExponent(base);
  const int rough_scale = std::min(std::max(8 - ln_exponent, 0), Numeric::kMaxScale);
  const Numeric rough_ln = RoundedResult(LnToPlaces(base, rough_scale + kSpareDigits), rough_scale);
  const double rough = Approximate(Round(rough_ln * exponent, rough_scale));
  if (std::abs(rough) > kMaxExpArgument + 20) {
    if (rough > 0) ThrowNumericOverflow();
    return {0, 1000};
  }
  const auto size = static_cast<int>(rough * kLog10OfE);
  const int scale = InexactScale(size, std::max(base.scale, exponent.scale));
  const int places = std::max(scale + size, 0) + kSpareDigits;
  const Numeric ln =
      base == Numeric{1} ? Numeric() : LnToPlaces(base, places + exponent.Exponent() + 1);
  return ExpAtScale(AtScale({ln.unscaled * exponent.unscaled, ln.scale + exponent.scale}, places),
                    scale);
}

}  // namespace

void CheckRootArgument(double value) {
  if (value < 0) throw PgError("2201F", "cannot take square root of a negative number");
}

void CheckLogArgument(double value) {
  if (value == 0) throw PgError("2201E", "cannot take logarithm of zero");
  if (value < 0) throw PgError("2201E", "cannot take logarithm of a negative number");
}

void CheckPowerArguments(double base, double exponent) {
  if (base == 0 && exponent < 0) {
    throw PgError("2201F", "zero raised to a negative power is undefined");
  }
  if (base < 0 && std::floor(exponent) < exponent) {
    throw PgError("2201F",
                  "a negative number raised to a non-integer power yields a complex result");
  }
}

void CheckBuckets(double value, double low, double high, bool is_empty, std::int32_t count) {
  const auto refuse_if = [](bool is_wrong, const char* message) {
    if (is_wrong) throw PgError("2201G", message);
  };
  refuse_if(count <= 0, "count must be greater than zero");
  refuse_if(std::isnan(value) || std::isnan(low) || std::isnan(high),
            "operand, lower bound, and upper bound cannot be NaN");
  refuse_if(std::isinf(low) || std::isinf(high), "lower and upper bounds must be finite");
  refuse_if(is_empty, "lower bound cannot equal upper bound");
}

Numeric SquareRoot(const Numeric& value, int scale) {
  return Round({AtScale(value, 2 * (scale + 1)).unscaled.SquareRoot(), scale + 1}, scale);
}

Numeric SquareRoot(const Numeric& value) {
  CheckRootArgument(value.Sign());
  if (!value.is_finite()) return value;
  return SquareRoot(value, InexactScale((2 * WeightOf(value)) + 1, value.scale));
}

Numeric Exp(const Numeric& value) {
  if (!value.is_finite()) return Numeric::FromFloat(std::exp(Likeness(value)));
  const double exponent = std::clamp(Approximate(value) * kLog10OfE, -2000.0, 2000.0);
  return ExpAtScale(value, InexactScale(static_cast<int>(exponent), value.scale));
}

Numeric Ln(const Numeric& value) {
  CheckLogArgument(Likeness(value));
  if (!value.is_finite()) return value;
  const int scale = InexactScale(LnExponent(value), value.scale);
  return RoundedResult(LnToPlaces(value, scale + kSpareDigits), scale);
}

Numeric Log(const Numeric& base, const Numeric& value) {
  if (base.kind == Numeric::Kind::kNan) return base;
  if (value.kind == Numeric::Kind::kNan) return value;
  CheckLogArgument(Likeness(base));
  CheckLogArgument(Likeness(value));
  if (!base.is_finite())
    return value.is_finite() ? Numeric() : Numeric{.kind = Numeric::Kind::kNan};
  if (!value.is_finite()) return value;
  const int below = LnExponent(base);
  const int above = LnExponent(value);
  const int scale = InexactScale(above - below, std::max(base.scale, value.scale));
  const int digits = std::max(scale + above - below, 0) + kSpareDigits;
  return Divide(LnToPlaces(value, digits - above), LnToPlaces(base, digits - below), scale);
}

Numeric Power(const Numeric& base, const Numeric& exponent) {
  const double like_base = Likeness(base);
  const double like_exponent = Likeness(exponent);
  CheckPowerArguments(like_base, like_exponent);
  if (!base.is_finite() || !exponent.is_finite()) {
    return Numeric::FromFloat(std::pow(like_base, like_exponent));
  }
  using Limits = std::numeric_limits<std::int32_t>;
  if (exponent.IsWhole() && exponent >= Numeric{Limits::min()} &&
      exponent <= Numeric{Limits::max()}) {
    return WholePower(base, exponent.ToInteger(32), std::max(base.scale, exponent.scale));
  }
  if (base.IsZero()) return {0, 16};
  const Numeric size = RealPower(Abs(base), exponent);
  return std::pow(like_base, like_exponent) < 0 ? -size : size;
}

Numeric Gcd(const Numeric& a, const Numeric& b) {
  if (!a.is_finite() || !b.is_finite()) return {.kind = Numeric::Kind::kNan};
  const int scale = std::max(a.scale, b.scale);
  BigInteger divisor = AtScale(a, scale).unscaled;
  for (BigInteger rest = AtScale(b, scale).unscaled; rest.Sign() != 0;) {
    divisor = std::exchange(rest, divisor % rest);
  }
  return {divisor.Abs(), scale};
}

Numeric Lcm(const Numeric& a, const Numeric& b) {
  Numeric divisor = Gcd(a, b);
  if (!divisor.is_finite() || divisor.IsZero()) return divisor;
  return Round(Abs(Divide(a, divisor, 0) * b), divisor.scale);
}

Numeric Factorial(std::int64_t number) {
  constexpr int kLargestThatFits = 32'177;
  if (number < 0)
    throw PgError(PgError::kOutOfRange, "factorial of a negative number is undefined");
  if (number > kLargestThatFits) ThrowNumericOverflow();
  BigInteger product = 1;
  for (; number > 1; --number) product = product * number;
  return {product};
}

std::int32_t WidthBucket(const Numeric& value, const Numeric& low, const Numeric& high,
                         std::int32_t count) {
  const auto class_of = [](const Numeric& one) { return one.is_finite() ? 0 : Likeness(one); };
  CheckBuckets(class_of(value), class_of(low), class_of(high), low == high, count);
  const bool rises = low < high;
  if (rises ? value < low : value > low) return 0;
  const bool is_past = rises ? value >= high : value <= high;
  const Numeric before =
      is_past ? Numeric{count}
              : Divide((value - low) * Numeric{count}, high - low, 0, Rounding::kTowardsZero);
  return static_cast<std::int32_t>((before + Numeric{1}).ToInteger(32));
}

}  // namespace lakekey::sql::postgres
