#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lakekey::types {

/// A number as programs write it, such as -12.50 or 1e3, taken apart without rounding.
/// The text must outlive the Number.
struct Number {
  std::string_view text;
  std::string_view whole;     ///< The digits before the point, without leading zeros.
  std::string_view fraction;  ///< The digits after the point.
  int exponent = 0;
  bool negative = false;
  bool finite = true;  ///< False for NaN and the infinities.
  bool has_point = false;
  bool has_exponent = false;
  bool padded = false;  ///< A plus sign or leading zeros, as in codes and phone numbers.

  /// How many digits a decimal needs before and after its point to show every digit written.
  int WholeDigits() const;
  int Scale() const;
  bool IsZero() const;

  /// The digits of the magnitude times 10^scale, without leading zeros. False if that is not
  /// a whole number of at most `precision` digits.
  bool Unscaled(int precision, int scale, std::string& digits) const;
  /// The magnitude times 10^scale, if that is a whole number that fits.
  std::optional<std::uint64_t> Magnitude(int scale = 0) const;
  std::optional<std::int64_t> ToInt64() const;
  /// The nearest float or double, if it prints back as the same digits.
  template <typename Float>
  std::optional<Float> ToFloat() const;
};

std::optional<Number> ParseNumber(std::string_view text);

enum class DecimalMark : std::uint8_t { kUnknown, kPoint, kComma };

/// A number as people write it, such as "1.234,50 €" or "(1,200)".
struct PlainNumber {
  std::string text;       ///< As ParseNumber reads it.
  std::string_view unit;  ///< The currency or percent sign that was taken off.
};

/// `mark` is kPoint or kComma. Thousands separators must stand in their proper places.
std::optional<PlainNumber> ToPlainNumber(std::string_view text, DecimalMark mark);

}  // namespace lakekey::types
