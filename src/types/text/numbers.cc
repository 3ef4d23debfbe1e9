#include "types/text/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <span>

#include "base/text.h"

namespace lakekey::types {
namespace {

std::string_view TakeDigits(std::string_view& text) {
  std::size_t count = 0;
  while (count < text.size() && IsDigit(text[count])) ++count;
  const std::string_view digits(text.data(), count);
  text.remove_prefix(count);
  return digits;
}

bool Take(std::string_view& text, char c) {
  if (text.empty() || text.front() != c) return false;
  text.remove_prefix(1);
  return true;
}

using Signs = std::span<const std::string_view>;

std::string_view TakePrefix(std::string_view& text, Signs signs) {
  for (const std::string_view sign : signs) {
    if (!text.starts_with(sign)) continue;
    text.remove_prefix(sign.size());
    return sign;
  }
  return {};
}

std::string_view TakeSuffix(std::string_view& text, Signs signs) {
  for (const std::string_view sign : signs) {
    if (!text.ends_with(sign)) continue;
    text.remove_suffix(sign.size());
    return sign;
  }
  return {};
}

std::string SignificantDigits(const Number& number) {
  std::string digits = std::string(number.whole).append(number.fraction);
  digits.erase(digits.find_last_not_of('0') + 1);
  return digits.erase(0, digits.find_first_not_of('0'));
}

template <typename Float, typename... Precision>
bool PrintsAs(Float value, const std::string& digits, Precision... precision) {
  std::array<char, 800> buffer;  // NOLINT(*-member-init): a double has at most 767 digits.
  const auto [end, error] = std::to_chars(buffer.data(), buffer.data() + buffer.size(), value,
                                          std::chars_format::scientific, precision...);
  const auto printed = error == std::errc() ? ParseNumber({buffer.data(), end}) : std::nullopt;
  return printed && SignificantDigits(*printed) == digits;
}

// Copies the digits before the decimal mark. Groups have three digits, or two as in 12,34,567.
bool TakeGroupedDigits(std::string_view& text, DecimalMark mark, std::string& out) {
  const std::array<std::string_view, 7> separators = {
      mark == DecimalMark::kPoint ? "," : ".", " ", "\u00a0", "\u202f", "\u2009", "'", "\u2019"};
  const std::string_view first = TakeDigits(text);
  out += first;
  const std::string_view separator = TakePrefix(text, separators);
  if (separator.empty()) return true;
  if (first.empty() || first.size() > 3 || first.front() == '0') return false;
  while (true) {
    const std::string_view group = TakeDigits(text);
    out += group;
    if (TakePrefix(text, {&separator, 1}).empty()) return group.size() == 3;
    if (group.size() != 3 && (group.size() != 2 || separator != ",")) return false;
  }
}

}  // namespace

int Number::WholeDigits() const { return std::max(0, static_cast<int>(whole.size()) + exponent); }

int Number::Scale() const { return std::max(0, static_cast<int>(fraction.size()) - exponent); }

bool Number::IsZero() const {
  return finite && whole.empty() && fraction.find_first_not_of('0') == std::string_view::npos;
}

bool Number::Unscaled(int precision, int scale, std::string& digits) const {
  if (!finite) return false;
  digits.assign(whole).append(fraction);
  digits.erase(0, digits.find_first_not_of('0'));
  if (digits.empty()) return true;
  const std::int64_t size = std::ssize(digits) + scale + exponent - std::ssize(fraction);
  if (size <= 0 || size > precision) return false;
  if (digits.find_first_not_of('0', size) != std::string::npos) return false;
  digits.resize(size, '0');
  return true;
}

std::optional<std::uint64_t> Number::Magnitude(int scale) const {
  constexpr int kSafeDigits = std::numeric_limits<std::uint64_t>::digits10;
  std::uint64_t value = 0;
  if (finite && exponent == 0 && std::ssize(fraction) <= scale &&
      std::ssize(whole) + scale <= kSafeDigits) {
    for (const char c : whole) value = (value * 10) + (c - '0');
    for (const char c : fraction) value = (value * 10) + (c - '0');
    for (auto i = std::ssize(fraction); i < scale; ++i) value *= 10;
    return value;
  }
  std::string digits;
  if (!Unscaled(kSafeDigits + 1, scale, digits)) return std::nullopt;
  if (digits.empty()) return 0;
  const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return parsed.ec == std::errc() ? std::optional(value) : std::nullopt;
}

std::optional<std::int64_t> Number::ToInt64() const {
  const auto magnitude = Magnitude();
  constexpr std::uint64_t kMax = std::numeric_limits<std::int64_t>::max();
  if (!magnitude || *magnitude > kMax + (negative ? 1 : 0)) return std::nullopt;
  return static_cast<std::int64_t>(negative ? 0 - *magnitude : *magnitude);
}

template <typename Float>
std::optional<Float> Number::ToFloat() const {
  Float value = 0;
  const char* begin = text.data() + (text.front() == '+' ? 1 : 0);
  if (std::from_chars(begin, text.data() + text.size(), value).ec != std::errc()) {
    return std::nullopt;
  }
  if (!finite || IsZero()) return value;
  if (std::isnormal(value) &&
      whole.size() + fraction.size() <= std::numeric_limits<Float>::digits10) {
    return value;
  }
  const std::string digits = SignificantDigits(*this);
  const bool same =
      PrintsAs(value, digits) || PrintsAs(value, digits, static_cast<int>(digits.size()) - 1);
  return same ? std::optional(value) : std::nullopt;
}

template std::optional<float> Number::ToFloat<float>() const;
template std::optional<double> Number::ToFloat<double>() const;

std::optional<Number> ParseNumber(std::string_view text) {
  Number number{.text = text};
  number.negative = Take(text, '-');
  number.padded = !number.negative && Take(text, '+');
  number.whole = TakeDigits(text);
  number.has_point = Take(text, '.');
  if (number.has_point) number.fraction = TakeDigits(text);
  if (number.whole.empty() && number.fraction.empty()) {
    number.finite = false;
    const bool special = EqualsIgnoreCase(text, "nan") || EqualsIgnoreCase(text, "inf") ||
                         EqualsIgnoreCase(text, "infinity");
    return special && !number.has_point ? std::optional(number) : std::nullopt;
  }
  if (number.whole.starts_with('0')) {
    number.padded |= number.whole.size() > 1;
    while (number.whole.starts_with('0')) number.whole.remove_prefix(1);
  }
  if (text.empty()) return number;

  if (!Take(text, 'e') && !Take(text, 'E')) return std::nullopt;
  const bool small = Take(text, '-');
  if (!small) Take(text, '+');
  const std::string_view power = TakeDigits(text);
  if (power.empty() || power.size() > 4 || !text.empty()) return std::nullopt;
  for (const char c : power) number.exponent = (number.exponent * 10) + (c - '0');
  if (small) number.exponent = -number.exponent;
  number.has_exponent = true;
  return number;
}

std::optional<PlainNumber> ToPlainNumber(std::string_view text, DecimalMark mark) {
  static constexpr std::array<std::string_view, 2> kMinus = {"-", "\u2212"};
  static constexpr std::array<std::string_view, 3> kSpaces = {" ", "\u00a0", "\u202f"};
  static constexpr std::array<std::string_view, 6> kUnits = {"$", "€", "£", "¥", "₹", "%"};
  PlainNumber plain;
  int minus_signs = 0;
  const auto count_minus = [&](std::string_view sign) { minus_signs += sign.empty() ? 0 : 1; };
  if (text.size() > 2 && text.front() == '(' && text.back() == ')') {
    text = text.substr(1, text.size() - 2);
    ++minus_signs;
  }
  if (!Take(text, '+')) count_minus(TakePrefix(text, kMinus));
  count_minus(TakeSuffix(text, kMinus));
  if (plain.unit = TakePrefix(text, kUnits); !plain.unit.empty()) {
    TakePrefix(text, kSpaces);
    count_minus(TakePrefix(text, kMinus));
  } else if (plain.unit = TakeSuffix(text, kUnits); !plain.unit.empty()) {
    TakeSuffix(text, kSpaces);
  }
  if (minus_signs > 1) return std::nullopt;
  if (minus_signs == 1) plain.text = "-";
  if (!TakeGroupedDigits(text, mark, plain.text)) return std::nullopt;
  if (Take(text, mark == DecimalMark::kPoint ? '.' : ',')) {
    plain.text.append(".").append(TakeDigits(text));
  }
  if (!text.empty() && text.front() != 'e' && text.front() != 'E') return std::nullopt;
  plain.text += text;
  return ParseNumber(plain.text) ? std::optional(std::move(plain)) : std::nullopt;
}

}  // namespace lakekey::types
