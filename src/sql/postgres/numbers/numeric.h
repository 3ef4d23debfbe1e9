#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "sql/postgres/numbers/big_integer.h"

// Postgres's NUMERIC. Each function gives Postgres's value and scale, or throws its PgError.
namespace lakekey::sql::postgres {

struct Numeric {
  /// In the order in which they sort.
  enum class Kind : std::uint8_t { kNegativeInfinity, kFinite, kInfinity, kNan };

  /// What the type can hold, before and after the point.
  static constexpr int kMaxWholeDigits = 131'072;
  static constexpr int kMaxScale = 16'383;

  BigInteger unscaled;  ///< The value times ten to the power of `scale`.
  int scale = 0;        ///< How many digits are shown after the point.
  Kind kind = Kind::kFinite;

  /// Takes all that Postgres does, such as " 1_000e-2", "0xFF" and "-inf".
  static Numeric Parse(std::string_view text);
  /// With 15 significant digits of a double, and 6 of a float.
  static Numeric FromFloat(double value, int digits = 15);

  bool is_finite() const { return kind == Kind::kFinite; }
  bool IsZero() const { return is_finite() && unscaled.Sign() == 0; }
  bool IsWhole() const;
  /// -1, 0 or 1. NaN has 0.
  int Sign() const;
  /// The power of ten of the first digit of a finite number that is not zero.
  int Exponent() const { return unscaled.Digits() - 1 - scale; }

  std::string Text() const;
  void AppendText(std::string& out) const;
  /// Appends ASCII text that sorts as the number does, and is the same for equal numbers.
  void AppendKey(std::string& out) const;
  /// The cast to the integer type of that many bits.
  std::int64_t ToInteger(int bits) const;
};

enum class Rounding : std::uint8_t { kNearest, kTowardsZero, kUp, kDown };

/// Ties go away from zero. `places` may be negative, or more than the number has.
Numeric Round(const Numeric& value, int places, Rounding rounding = Rounding::kNearest);
/// The cast to NUMERIC(precision, scale).
Numeric Constrain(const Numeric& value, int precision, int scale);
/// Without zeros at the end of its fraction.
Numeric TrimScale(Numeric value);

/// NaN equals itself, and is above all else.
std::strong_ordering operator<=>(const Numeric& a, const Numeric& b);
inline bool operator==(const Numeric& a, const Numeric& b) { return (a <=> b) == 0; }

Numeric operator-(const Numeric& value);
Numeric operator+(const Numeric& a, const Numeric& b);
Numeric operator-(const Numeric& a, const Numeric& b);
Numeric operator*(const Numeric& a, const Numeric& b);
Numeric operator/(const Numeric& a, const Numeric& b);
Numeric operator%(const Numeric& a, const Numeric& b);
Numeric Abs(const Numeric& value);

/// Chooses the scale of the quotients of one divisor. All numbers are finite.
class QuotientScale {
 public:
  explicit QuotientScale(const Numeric& divisor);

  /// As if the dividend showed that many `places`.
  int For(const Numeric& dividend, int places) const;

 private:
  int weight_;
  int scale_;
  BigInteger next_digit_;  ///< One more than the first digit in base 10,000.
};

/// a / b with that scale.
Numeric Divide(const Numeric& a, const Numeric& b, int scale,
               Rounding rounding = Rounding::kNearest);

/// The scale of an inexact result whose first digit is about ten to the power of `exponent`: enough
/// for 16 digits, and no less than `least`, which its operands have.
int InexactScale(int exponent, int least);
/// The position of the first digit in base 10,000, from which Postgres estimates a result's size.
int WeightOf(const Numeric& value);
/// `value`, unless it has more whole digits than the type holds.
Numeric Checked(Numeric value);

[[noreturn]] void ThrowDivisionByZero();
[[noreturn]] void ThrowNumericOverflow();
/// For the integer type of that many bits.
[[noreturn]] void ThrowIntegerOverflow(int bits);
const char* IntegerTypeName(int bits);

}  // namespace lakekey::sql::postgres
