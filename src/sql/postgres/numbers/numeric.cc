#include "sql/postgres/numbers/numeric.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.h"
#include "sql/postgres/error.h"

namespace lakekey::sql::postgres {
namespace {

// With this in its place, IEEE arithmetic says what becomes of NaN and the infinities.
double FloatOfSameClass(const Numeric& value) {
  if (value.kind == Numeric::Kind::kNan) return std::numeric_limits<double>::quiet_NaN();
  return value.Sign() * (value.is_finite() ? 1 : std::numeric_limits<double>::infinity());
}

BigInteger Shifted(const BigInteger& value, int digits) {
  return digits == 0 ? value : value * BigInteger::PowerOfTen(digits);
}

BigInteger Aligned(const Numeric& value, int scale) {
  return Shifted(value.unscaled, scale - value.scale);
}

BigInteger RoundedQuotient(const BigInteger& a, const BigInteger& b, Rounding rounding) {
  BigInteger quotient = a / b;
  if (rounding == Rounding::kTowardsZero) return quotient;
  const BigInteger rest = (a - (quotient * b)).Abs();
  const int sign = a.Sign() * b.Sign();
  const bool goes_away = rounding == Rounding::kNearest
                             ? rest >= b.Abs() - rest
                             : rest.Sign() != 0 && (sign > 0) == (rounding == Rounding::kUp);
  return goes_away ? quotient + sign : quotient;
}

}  // namespace

void ThrowDivisionByZero() { throw PgError(PgError::kDivisionByZero, "division by zero"); }

void ThrowNumericOverflow() {
  throw PgError(PgError::kOutOfRange, "value overflows numeric format");
}

const char* IntegerTypeName(int bits) {
  return bits == 16 ? "smallint" : bits == 32 ? "integer" : "bigint";
}

void ThrowIntegerOverflow(int bits) {
  throw PgError(PgError::kOutOfRange, Str("{} out of range", IntegerTypeName(bits)));
}

int Numeric::Sign() const {
  if (is_finite()) return unscaled.Sign();
  return kind == Numeric::Kind::kNan ? 0 : kind == Numeric::Kind::kInfinity ? 1 : -1;
}

bool Numeric::IsWhole() const { return (unscaled % BigInteger::PowerOfTen(scale)).Sign() == 0; }

std::int64_t Numeric::ToInteger(int bits) const {
  if (!is_finite()) {
    throw PgError(PgError::kUnsupported,
                  Str("cannot convert {} to {}", kind == Numeric::Kind::kNan ? "NaN" : "infinity",
                      IntegerTypeName(bits)));
  }
  const BigInteger whole = Round(*this, 0).unscaled;
  const __int128 limit = __int128{1} << (bits - 1);
  if (whole < -limit || whole >= limit) ThrowIntegerOverflow(bits);
  return static_cast<std::int64_t>(whole.small());
}

Numeric Checked(Numeric value) {
  if (!value.unscaled.is_small() && value.Exponent() >= Numeric::kMaxWholeDigits) {
    ThrowNumericOverflow();
  }
  return value;
}

int WeightOf(const Numeric& value) { return value.IsZero() ? 0 : value.Exponent() >> 2; }

int InexactScale(int exponent, int least) { return std::min(std::max(16 - exponent, least), 1000); }

Numeric Round(const Numeric& value, int places, Rounding rounding) {
  if (!value.is_finite()) return value;
  places = std::clamp(places, -Numeric::kMaxWholeDigits - 1, Numeric::kMaxScale);
  if (places >= value.scale) return {Aligned(value, places), places};
  // To drop one digit more than there are gives the same as to drop any more.
  const int dropped = std::min(value.scale - places, value.unscaled.Digits() + 1);
  const BigInteger kept =
      RoundedQuotient(value.unscaled, BigInteger::PowerOfTen(dropped), rounding);
  if (places >= 0) return {kept, places};
  return kept.Sign() == 0 ? Numeric() : Checked({Shifted(kept, -places)});
}

Numeric Constrain(const Numeric& value, int precision, int scale) {
  if (value.kind == Numeric::Kind::kNan) return value;
  Numeric rounded = Round(value, scale);
  if (!value.is_finite() || (!rounded.IsZero() && rounded.Exponent() >= precision - scale)) {
    throw PgError(PgError::kOutOfRange, "numeric field overflow",
                  Str("a value of precision {} and scale {} must round to less than 10^{}",
                      precision, scale, precision - scale));
  }
  return rounded;
}

Numeric TrimScale(Numeric value) {
  for (const int step : {256, 16, 4, 1}) {
    while (value.scale >= step) {
      const BigInteger unit = BigInteger::PowerOfTen(step);
      BigInteger shorter = value.unscaled / unit;
      if (shorter * unit != value.unscaled) break;
      value = {std::move(shorter), value.scale - step};
    }
  }
  return value;
}

std::strong_ordering operator<=>(const Numeric& a, const Numeric& b) {
  if (!a.is_finite() || !b.is_finite()) return a.kind <=> b.kind;
  const int scale = std::max(a.scale, b.scale);
  return Aligned(a, scale) <=> Aligned(b, scale);
}

Numeric operator-(const Numeric& value) {
  if (!value.is_finite()) return Numeric::FromFloat(-FloatOfSameClass(value));
  return {-value.unscaled, value.scale};
}

Numeric Abs(const Numeric& value) { return value.Sign() < 0 ? -value : value; }

Numeric operator+(const Numeric& a, const Numeric& b) {
  if (!a.is_finite() || !b.is_finite()) {
    return Numeric::FromFloat(FloatOfSameClass(a) + FloatOfSameClass(b));
  }
  const int scale = std::max(a.scale, b.scale);
  return Checked({Aligned(a, scale) + Aligned(b, scale), scale});
}

Numeric operator-(const Numeric& a, const Numeric& b) { return a + -b; }

Numeric operator*(const Numeric& a, const Numeric& b) {
  if (!a.is_finite() || !b.is_finite()) {
    return Numeric::FromFloat(FloatOfSameClass(a) * FloatOfSameClass(b));
  }
  Numeric product = Checked({a.unscaled * b.unscaled, a.scale + b.scale});
  return product.scale > Numeric::kMaxScale ? Round(product, Numeric::kMaxScale) : product;
}

QuotientScale::QuotientScale(const Numeric& divisor)
    : weight_(WeightOf(divisor)), scale_(divisor.scale) {
  const int below = scale_ + (4 * weight_);
  const BigInteger size = divisor.unscaled.Abs();
  next_digit_ = (below <= 0 ? Shifted(size, -below) : size / BigInteger::PowerOfTen(below)) + 1;
}

int QuotientScale::For(const Numeric& dividend, int places) const {
  const int weight = WeightOf(dividend);
  const int below = dividend.scale + (4 * weight);
  const bool starts_higher = Shifted(dividend.unscaled.Abs(), std::max(-below, 0)) >=
                             Shifted(next_digit_, std::max(below, 0));
  return InexactScale(4 * (weight - weight_ - (starts_higher ? 0 : 1)), std::max(places, scale_));
}

Numeric Divide(const Numeric& a, const Numeric& b, int scale, Rounding rounding) {
  if (b.IsZero() && a.kind != Numeric::Kind::kNan) ThrowDivisionByZero();
  if (!a.is_finite() || !b.is_finite()) {
    return Numeric::FromFloat(FloatOfSameClass(a) / FloatOfSameClass(b));
  }
  const int shift = scale + b.scale - a.scale;
  return Checked({RoundedQuotient(Shifted(a.unscaled, std::max(shift, 0)),
                                  Shifted(b.unscaled, std::max(-shift, 0)), rounding),
                  scale});
}

Numeric operator/(const Numeric& a, const Numeric& b) {
  return Divide(a, b, a.is_finite() && b.is_finite() ? QuotientScale(b).For(a, a.scale) : 0);
}

Numeric operator%(const Numeric& a, const Numeric& b) {
  if (b.IsZero() && a.kind != Numeric::Kind::kNan) ThrowDivisionByZero();
  if (!a.is_finite() || b.kind == Numeric::Kind::kNan) return {.kind = Numeric::Kind::kNan};
  if (!b.is_finite()) return a;
  const int scale = std::max(a.scale, b.scale);
  return {Aligned(a, scale) % Aligned(b, scale), scale};
}

}  // namespace lakekey::sql::postgres
