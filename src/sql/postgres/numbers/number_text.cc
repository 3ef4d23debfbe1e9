#include "sql/postgres/numbers/number_text.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "sql/postgres/error.h"
#include "sql/postgres/numbers/numeric.h"

namespace lakekey::sql::postgres {
namespace {

[[noreturn]] void ThrowBadNumber(std::string_view type, std::string_view text) {
  throw PgError(PgError::kBadText, Str("invalid input syntax for type {}: \"{}\"", type, text));
}

// What is left of a number's text, without the white space around it.
class NumberScanner {
 public:
  explicit NumberScanner(std::string_view text) : rest_(text) {
    constexpr std::string_view kSpaces = " \t\n\v\f\r";
    rest_.remove_prefix(std::min(rest_.find_first_not_of(kSpaces), rest_.size()));
    rest_ = rest_.substr(0, rest_.find_last_not_of(kSpaces) + 1);
  }

  std::string_view rest() const { return rest_; }

  bool Take(char c) {
    const bool is_next =
        !rest_.empty() && (rest_[0] == c || (IsLetter(c) && (rest_[0] | 0x20) == c));
    if (is_next) rest_.remove_prefix(1);
    return is_next;
  }

  int TakeSign() { return Take('+') || !Take('-') ? 1 : -1; }

  int TakeBase() {
    if (rest_.size() < 2 || rest_[0] != '0') return 10;
    const int mark = rest_[1] | 0x20;
    const int base = mark == 'x' ? 16 : mark == 'o' ? 8 : mark == 'b' ? 2 : 10;
    if (base != 10) rest_.remove_prefix(2);
    return base;
  }

  // An underscore may stand before any digit but the first decimal one.
  std::string TakeDigits(int base = 10) {
    std::string digits;
    while (true) {
      const std::size_t at = rest_.starts_with('_') && (base != 10 || !digits.empty()) ? 1 : 0;
      if (at >= rest_.size()) return digits;
      const char c = rest_[at];
      if ((IsDigit(c) ? c - '0' : IsLetter(c) ? (c | 0x20) - 'a' + 10 : base) >= base)
        return digits;
      digits += c;
      rest_.remove_prefix(at + 1);
    }
  }

 private:
  std::string_view rest_;
};

std::string_view WithoutLeadingZeros(std::string_view digits) {
  return digits.substr(std::min(digits.find_first_not_of('0'), digits.size()));
}

// The text that the runtime itself writes, if it is short.
std::optional<Numeric> ParsePlain(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative) text.remove_prefix(1);
  if (text.empty() || text.size() > 38 || !IsDigit(text[0])) return std::nullopt;
  constexpr std::size_t kNone = std::string_view::npos;
  std::size_t point = kNone;
  const auto read = [&](auto value, std::size_t from, std::size_t to) {
    for (std::size_t i = from; i < to; ++i) {
      if (IsDigit(text[i])) {
        value = (value * 10) + (text[i] - '0');
      } else if (text[i] != '.' || std::exchange(point, i) != kNone) {
        return decltype(value){-1};
      }
    }
    return value;
  };
  const std::size_t head = std::min<std::size_t>(text.size(), 18);
  __int128 value = read(std::int64_t{0}, 0, head);
  if (value >= 0) value = read(value, head, text.size());
  if (value < 0) return std::nullopt;
  return Numeric{is_negative ? -value : value,
                 point == kNone ? 0 : static_cast<int>(text.size() - point - 1)};
}

template <typename Float>
Float ReadFloatOf(std::string_view text, const char* type, Float (*convert)(const char*, char**)) {
  const std::string number(NumberScanner(text).rest());
  char* end = nullptr;
  errno = 0;
  const Float value = convert(number.c_str(), &end);
  if (errno == ERANGE && (value == 0 || std::isinf(value))) {
    throw PgError(PgError::kOutOfRange, Str("\"{}\" is out of range for type {}", number, type));
  }
  if (number.empty() || end != number.data() + number.size()) ThrowBadNumber(type, text);
  return value;
}

template <typename Float, typename... Style>
std::string FloatChars(Float value, Style... style) {
  std::array<char, 64> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), value, style...).ptr};
}

// Such text reads back rightly only by the rule for ties, and Postgres does not write it.
template <typename Float>
bool IsHalfwayToNeighbour(const std::string& text, Float value) {
  const auto exact = [](Float whole) {
    return Numeric::Parse(FloatChars(whole, std::chars_format::fixed, 0));
  };
  const Numeric other = (Numeric::Parse(text) * Numeric{2}) - exact(value);
  const Float above = std::nextafter(value, value * 2);
  return other == exact(std::nextafter(value, Float{0})) ||
         (std::isfinite(above) && other == exact(above));
}

template <typename Float>
std::string FloatTextOf(Float value) {
  using Limits = std::numeric_limits<Float>;
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  const Float size = std::abs(value);
  if (size == 0 || (size >= Float(1e-4) && size < (sizeof(Float) == 4 ? 1e6 : 1e15))) {
    return FloatChars(value, std::chars_format::fixed);
  }
  std::string text = FloatChars(value, std::chars_format::scientific);
  // Only here can a point halfway between two floats have fewer digits than they need.
  if (size < std::ldexp(1.0, Limits::digits) || size > 1e41) return text;
  int digits = static_cast<int>(std::count_if(text.begin(), std::ranges::find(text, 'e'), IsDigit));
  for (; IsHalfwayToNeighbour(text, value); ++digits) {
    text = FloatChars(value, std::chars_format::scientific, digits);
  }
  return text;
}

}  // namespace

std::int64_t ReadInteger(std::string_view text, int bits) {
  NumberScanner in(text);
  const int sign = in.TakeSign();
  const int base = in.TakeBase();
  const std::string digits = in.TakeDigits(base);
  std::uint64_t size = 0;
  const std::errc error =
      std::from_chars(digits.data(), digits.data() + digits.size(), size, base).ec;
  const bool fits = error != std::errc::result_out_of_range &&
                    size <= (std::uint64_t{1} << (bits - 1)) - (sign > 0 ? 1 : 0);
  if (!fits) {
    throw PgError(PgError::kOutOfRange,
                  Str("value \"{}\" is out of range for type {}", text, IntegerTypeName(bits)));
  }
  if (digits.empty() || !in.rest().empty()) ThrowBadNumber(IntegerTypeName(bits), text);
  return static_cast<std::int64_t>(sign > 0 ? size : -size);
}

double ReadDouble(std::string_view text) {
  return ReadFloatOf<double>(text, "double precision", std::strtod);
}

float ReadFloat(std::string_view text) { return ReadFloatOf<float>(text, "real", std::strtof); }

std::string FloatText(double value) { return FloatTextOf(value); }

std::string FloatText(float value) { return FloatTextOf(value); }

Numeric Numeric::Parse(std::string_view text) {
  if (auto plain = ParsePlain(text)) return *std::move(plain);
  NumberScanner in(text);
  if (EqualsIgnoreCase(in.rest(), "nan")) return {.kind = Kind::kNan};
  const int sign = in.TakeSign();
  if (EqualsIgnoreCase(in.rest(), "inf") || EqualsIgnoreCase(in.rest(), "infinity")) {
    return {.kind = sign > 0 ? Kind::kInfinity : Kind::kNegativeInfinity};
  }
  const int base = in.TakeBase();
  std::string digits = in.TakeDigits(base);
  std::int64_t places = 0;
  if (base == 10 && in.Take('.')) {
    const std::string fraction = in.TakeDigits();
    places = std::ssize(fraction);
    digits += fraction;
  }
  if (base == 10 && !digits.empty() && in.Take('e')) {
    const int direction = in.TakeSign();
    const std::string written = in.TakeDigits();
    if (written.empty()) ThrowBadNumber("numeric", text);
    const auto exponent = ParseWhole<int>(written);
    if (!exponent || *exponent > std::numeric_limits<int>::max() / 2) ThrowNumericOverflow();
    places -= direction * *exponent;
  }
  if (digits.empty() || !in.rest().empty()) ThrowBadNumber("numeric", text);
  const std::string_view significant = WithoutLeadingZeros(digits);
  if (significant.empty()) places = std::max<std::int64_t>(places, 0);
  const auto whole_digits =
      static_cast<double>(std::ssize(significant) - places - 1) * std::log10(base);
  if (places > kMaxScale || whole_digits > kMaxWholeDigits) ThrowNumericOverflow();
  const BigInteger unscaled = BigInteger::FromDigits(significant, base) * sign;
  if (places >= 0) return Checked({unscaled, static_cast<int>(places)});
  return Checked({unscaled * BigInteger::PowerOfTen(static_cast<int>(-places))});
}

Numeric Numeric::FromFloat(double value, int digits) {
  if (std::isnan(value)) return {.kind = Kind::kNan};
  if (std::isinf(value)) return {.kind = value > 0 ? Kind::kInfinity : Kind::kNegativeInfinity};
  return Parse(FloatChars(value, std::chars_format::general, digits));
}

std::string Numeric::Text() const {
  std::string text;
  AppendText(text);
  return text;
}

void Numeric::AppendText(std::string& out) const {
  if (Sign() < 0) out += '-';
  if (!is_finite()) {
    out += kind == Kind::kNan ? "NaN" : "Infinity";
    return;
  }
  const std::size_t start = out.size();
  unscaled.AppendDigits(out);
  if (scale == 0) return;
  const auto digits = static_cast<int>(out.size() - start);
  if (digits <= scale) out.insert(start, scale + 1 - digits, '0');
  out.insert(out.end() - scale, '.');
}

// A letter for the class, the exponent in three characters, and the digits. A negative number has
// each turned round, and an end that sorts after every digit.
void Numeric::AppendKey(std::string& out) const {
  const int sign = Sign();
  out += static_cast<char>('a' + (3 * static_cast<int>(kind)) + sign + 1);
  if (!is_finite() || sign == 0) return;
  const int exponent = (sign * Exponent()) + kMaxWholeDigits;
  for (const int shift : {12, 6, 0}) out += static_cast<char>('0' + ((exponent >> shift) & 63));
  const std::size_t start = out.size();
  unscaled.AppendDigits(out);
  out.erase(out.find_last_not_of('0') + 1);
  if (sign > 0) return;
  for (std::size_t i = start; i < out.size(); ++i) out[i] = static_cast<char>('0' + '9' - out[i]);
  out += ':';
}

}  // namespace lakekey::sql::postgres
