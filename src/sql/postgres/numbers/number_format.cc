#include "sql/postgres/numbers/number_format.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "sql/postgres/error.h"
#include "sql/postgres/numbers/number_pattern.h"
#include "sql/postgres/numbers/number_text.h"
#include "sql/postgres/numbers/numeric_math.h"

namespace lakekey::sql::postgres {
namespace {

constexpr std::size_t kRomanWidth = 15;

// Lays a number, which is already rounded, out over a pattern's places.
class NumberWriter {
 public:
  // A float may have fewer `places` than the pattern.
  NumberWriter(const NumberPattern& pattern, std::string number, int places)
      : pattern_(pattern),
        number_(std::move(number)),
        is_negative_(number_.starts_with('-')),
        is_filled_(!pattern.Has(PatternPart::kFillMode)),
        has_places_(places > 0) {
    if (is_negative_) number_.erase(0, 1);
    const int room = pattern.whole_digits + pattern.shift;
    padding_ = room - static_cast<int>(std::min(number_.find('.'), number_.size()));
    if (padding_ < 0) {
      number_ = std::string(room, '#') + "." + std::string(places, '#');
      padding_ = 0;
    }
    if (!is_filled_ && pattern.Has(PatternPart::kPoint) && number_.find('.') != std::string::npos) {
      last_shown_ = std::max(
          static_cast<int>(number_.find_last_not_of('0')),
          std::min(pattern.digits_to_last_zero - padding_, static_cast<int>(number_.size()) - 1));
    }
    ChooseSign(room + places);
  }

  std::string Write() && {
    for (const auto& [kind, text] : pattern_.items) {
      if (kind <= PatternPart::kPoint) WritePlace(kind);
      if (kind == PatternPart::kCharacter) out_ += text;
      if (kind == PatternPart::kCurrency) out_ += ' ';
      if (kind == PatternPart::kSeparator) WriteIf(follows_digit_, ',');
      if (kind == PatternPart::kMinus) WriteIf(is_negative_, '-');
      if (kind == PatternPart::kPlus) WriteIf(!is_negative_, '+');
      if (kind == PatternPart::kPlusOrMinus) out_ += is_negative_ ? '-' : '+';
      if (kind == PatternPart::kOrdinal) WriteOrdinal(text == "th");
    }
    // Postgres's text ends at a place for which the number had no character left.
    return out_.substr(0, out_.find('\0'));
  }

 private:
  void ChooseSign(int digits) {
    const char sign = is_negative_ ? '-' : '+';
    const bool is_silent =
        pattern_.HasMinus() || (!pattern_.HasPlacedSign() && !is_negative_ && !is_filled_ &&
                                !pattern_.Has(PatternPart::kAnchoredSign));
    if (pattern_.Has(PatternPart::kAnchoredSign)) {
      const int room = pattern_.whole_digits + pattern_.shift;
      (pattern_.digits_before_s.value_or(room) < room ? opening_ : closing_) = sign;
    } else if (pattern_.Has(PatternPart::kBrackets) &&
               (is_negative_ || is_filled_ || pattern_.HasPlacedSign())) {
      if (!is_silent) opening_ = is_negative_ ? '<' : ' ';
      closing_ = is_negative_ ? '>' : ' ';
    } else if (!is_silent && (is_negative_ || is_filled_)) {
      opening_ = is_negative_ ? '-' : ' ';
    }
    last_place_ =
        digits + (pattern_.Has(PatternPart::kPoint) ? 1 : 0) - (is_silent && padding_ == 0 ? 2 : 1);
  }

  void WriteIf(bool is_shown, char c) {
    if (is_shown || is_filled_) out_ += is_shown ? c : ' ';
  }

  void WritePlace(PatternPart kind) {
    // The 0 of 0.5 is left out, unless nothing but the point would remain.
    const bool is_lone_zero =
        !pattern_.first_zero && next_ == 0 && number_[0] == '0' && has_places_;
    const bool ends_at_point = last_shown_ && number_[*last_shown_] == '.';
    const bool is_padded_with_zero = pattern_.first_zero && place_ >= *pattern_.first_zero;
    if (opening_ && (place_ >= padding_ || is_padded_with_zero) &&
        (!is_lone_zero || ends_at_point)) {
      out_ += *std::exchange(opening_, std::nullopt);
    }
    follows_digit_ = false;
    if (place_ < padding_) {
      WriteIf(is_padded_with_zero, '0');
      follows_digit_ = is_padded_with_zero;
    } else {
      const char c = number_[next_];
      if (c == '.') {
        out_ += c;
      } else if (last_shown_ && next_ > *last_shown_ && kind != PatternPart::kZero) {
        // FM drops the zeros at the end.
      } else if (is_lone_zero) {
        WriteIf(ends_at_point, '0');
      } else {
        out_ += c;
        follows_digit_ = true;
      }
      if (c != '\0') ++next_;
    }
    const bool is_opened = !opening_ || !pattern_.Has(PatternPart::kBrackets);
    if (place_++ == last_place_ && closing_ && is_opened && last_shown_ != next_) out_ += *closing_;
  }

  void WriteOrdinal(bool is_lower) {
    if (is_negative_ || number_[0] == '#' || pattern_.Has(PatternPart::kPoint)) return;
    const char last = number_.back();
    if (!IsDigit(last)) throw PgError(PgError::kBadText, Str("\"{}\" is not a number", number_));
    const bool is_teen = number_.size() > 1 && number_[number_.size() - 2] == '1';
    const char* suffix = is_teen       ? "TH"
                         : last == '1' ? "ST"
                         : last == '2' ? "ND"
                         : last == '3' ? "RD"
                                       : "TH";
    out_ += is_lower ? Lower(suffix) : suffix;
  }

  const NumberPattern& pattern_;
  std::string number_;  // Without its sign.
  bool is_negative_;
  bool is_filled_;
  bool has_places_;
  int padding_ = 0;                // The places before the number's first digit.
  std::optional<int> last_shown_;  // In `number_`, under FM.
  std::optional<char> opening_;    // The sign before the number, until it is written.
  std::optional<char> closing_;
  int last_place_ = 0;

  std::string out_;
  int place_ = 0;
  int next_ = 0;  // In `number_`.
  bool follows_digit_ = false;
};

std::string WriteRoman(const NumberPattern& pattern, double rounded) {
  const auto numeral = RomanNumeral(std::abs(rounded) < 1e9 ? static_cast<int>(rounded) : 0);
  const std::string number = numeral.value_or(std::string(kRomanWidth, '#'));
  const bool is_filled = !pattern.Has(PatternPart::kFillMode);
  std::string out;
  for (const auto& [kind, text] : pattern.items) {
    if (kind == PatternPart::kCharacter) out += text;
    if (kind == PatternPart::kCurrency || (kind == PatternPart::kSeparator && is_filled))
      out += ' ';
    if (kind != PatternPart::kRoman) continue;
    if (is_filled) out.append(kRomanWidth - number.size(), ' ');
    out += text == "rn" ? Lower(number) : number;
  }
  return out;
}

std::string NoScientific(const NumberPattern& pattern) {
  return " " + std::string(pattern.whole_digits, '#') + "." + std::string(pattern.places + 4, '#');
}

std::string Scientific(const NumberPattern& pattern, double value) {
  return std::isfinite(value) ? Str("{: .{}e}", value, pattern.places) : NoScientific(pattern);
}

std::string Scientific(const NumberPattern& pattern, const Numeric& value) {
  if (!value.is_finite()) return NoScientific(pattern);
  const int exponent = value.IsZero() ? 0 : value.Exponent();
  const Numeric digits = Round({value.unscaled, value.scale + exponent}, pattern.places);
  return Str("{}{}e{:+03}", value.Sign() < 0 ? "" : " ", digits.Text(), exponent);
}

std::string WriteExact(const NumberPattern& pattern, const Numeric& value) {
  if (pattern.Has(PatternPart::kScientific)) return Scientific(pattern, value);
  if (pattern.Has(PatternPart::kRoman)) {
    const BigInteger whole = Round(value, 0).unscaled;
    return WriteRoman(pattern, whole.is_small() ? static_cast<double>(whole.small()) : 0);
  }
  const Numeric shifted = value * Numeric{BigInteger::PowerOfTen(pattern.shift)};
  return NumberWriter(pattern, Round(shifted, pattern.places).Text(), pattern.places).Write();
}

// V multiplies within the integer's type.
std::string WriteInteger(const NumberPattern& pattern, std::int64_t value, int bits) {
  const Numeric factor{BigInteger::PowerOfTen(pattern.shift)};
  factor.ToInteger(bits);
  (Numeric{value} * factor).ToInteger(bits);
  return WriteExact(pattern, {value});
}

template <typename Float>
std::string WriteFloat(const NumberPattern& pattern, Float value) {
  if (pattern.Has(PatternPart::kScientific)) return Scientific(pattern, value);
  if (pattern.Has(PatternPart::kRoman)) return WriteRoman(pattern, std::rint(value));
  value *= static_cast<Float>(std::pow(10, pattern.shift));
  const auto fixed = [](double number, int places) {
    return std::isfinite(number) ? Str("{:.{}f}", number, places) : FloatText(number);
  };
  // No more digits are shown than the type is sure of.
  const int spare =
      std::numeric_limits<Float>::digits10 - static_cast<int>(fixed(std::abs(value), 0).size());
  const int places = std::clamp(spare, 0, pattern.places);
  return NumberWriter(pattern, fixed(value, places), places).Write();
}

// Takes a number off text, a place of the pattern at a time. It passes over what does not fit.
class NumberReader {
 public:
  NumberReader(const NumberPattern& pattern, std::string_view text)
      : pattern_(pattern), rest_(text) {}

  Numeric Read() && {
    int whole_digits = pattern_.whole_digits;
    for (const auto& [kind, text] : pattern_.items) {
      if (rest_.empty()) break;
      if (kind <= PatternPart::kPoint) ReadPlace(kind);
      if (kind == PatternPart::kCharacter) SkipCharacter();
      if (kind == PatternPart::kCurrency) SkipText(1);
      if (kind == PatternPart::kSeparator && !pattern_.Has(PatternPart::kFillMode)) Take(",");
      if (kind == PatternPart::kOrdinal && !pattern_.Has(PatternPart::kPoint) &&
          !pattern_.Has(PatternPart::kRoman))
        SkipText(2);
      if (kind == PatternPart::kMinus && !TakeSign("-")) SkipText(1);
      if (kind == PatternPart::kPlus && !TakeSign("+")) SkipText(1);
      if (kind == PatternPart::kPlusOrMinus && !TakeSign("+-")) SkipText(1);
      if (kind == PatternPart::kRoman) whole_digits = ReadRoman();
    }
    if (number_.ends_with('.')) number_.pop_back();
    const Numeric number =
        Constrain(Numeric::Parse(number_), whole_digits + pattern_.shift + places_, places_);
    return pattern_.Has(PatternPart::kShift) ? number * Power({10}, {-pattern_.shift}) : number;
  }

 private:
  bool IsNext(std::string_view any, std::size_t at = 0) const {
    return at < rest_.size() && any.find(rest_[at]) != std::string_view::npos;
  }

  bool Take(std::string_view any) {
    const bool is_next = IsNext(any);
    if (is_next) rest_.remove_prefix(1);
    return is_next;
  }

  bool TakeSign(std::string_view any) {
    if (IsNext(any)) number_[0] = rest_[0] == '+' ? '+' : '-';
    return Take(any);
  }

  void SkipCharacter() {
    const std::size_t bytes = std::max(std::countl_one<unsigned char>(rest_[0]), 1);
    rest_.remove_prefix(std::min(bytes, rest_.size()));
  }

  void SkipText(int count) {
    for (; count > 0 && !rest_.empty() && !IsNext("0123456789.,+-"); --count) SkipCharacter();
  }

  void ReadPlace(PatternPart kind) {
    Take(" ");
    if (number_[0] == ' ' && kind != PatternPart::kPoint && !has_digits_) {
      TakeSign(pattern_.Has(PatternPart::kBrackets) ? "+-<" : "+-");
    }
    if (rest_.empty()) return;
    const bool has_point = number_.find('.') != std::string::npos;
    const bool is_digit = IsDigit(rest_[0]);
    const bool is_excess = is_digit && has_point && places_ == pattern_.places;
    const bool is_read =
        is_digit ? !is_excess : rest_[0] == '.' && pattern_.Has(PatternPart::kPoint) && !has_point;
    if (is_read) number_ += rest_[0];
    if (is_read && is_digit && has_point) ++places_;
    has_digits_ |= is_digit;
    const bool wants_sign = number_[0] == ' ' && has_digits_ && !is_excess;
    if (wants_sign && !is_read && pattern_.HasPlacedSign() && TakeSign("+-")) return;
    rest_.remove_prefix(1);
    if (wants_sign && is_read && pattern_.Has(PatternPart::kAnchoredSign)) TakeSign("+-");
  }

  // Returns how many digits the number has.
  int ReadRoman() {
    while (Take(" \t\n\v\f\r")) {
    }
    const std::size_t length =
        std::min({rest_.find_first_not_of("IVXLCDMivxlcdm"), rest_.size(), kRomanWidth});
    const std::string numeral = Lower(rest_.substr(0, length));
    rest_.remove_prefix(length);
    int value = 0;
    int previous = 0;
    for (const char letter : numeral) {
      const std::size_t rank = std::string_view("ivxlcdm").find(letter);
      const int worth = static_cast<int>(std::pow(10, rank / 2)) *
                        (rank % 2 == 0 ? 1 : 5);  // NOLINT(bugprone-integer-division)
      value += worth - (previous < worth ? 2 * previous : 0);
      previous = worth;
    }
    if (!EqualsIgnoreCase(RomanNumeral(value).value_or("?"), numeral)) {
      throw PgError(PgError::kBadText, "invalid Roman numeral");
    }
    const std::string digits = std::to_string(value);
    number_ += digits;
    return static_cast<int>(digits.size());
  }

  const NumberPattern& pattern_;
  std::string_view rest_;
  std::string number_ = " ";  // The space gives way to a sign.
  bool has_digits_ = false;
  int places_ = 0;
};

}  // namespace

std::string FormatNumber(const Numeric& value, std::string_view format) {
  return WriteExact(NumberPattern(format), value);
}

std::string FormatNumber(std::int32_t value, std::string_view format) {
  const NumberPattern pattern(format);
  return pattern.Has(PatternPart::kScientific) ? Scientific(pattern, value)
                                               : WriteInteger(pattern, value, 32);
}

std::string FormatNumber(std::int64_t value, std::string_view format) {
  return WriteInteger(NumberPattern(format), value, 64);
}

std::string FormatNumber(float value, std::string_view format) {
  return WriteFloat(NumberPattern(format), value);
}

std::string FormatNumber(double value, std::string_view format) {
  return WriteFloat(NumberPattern(format), value);
}

Numeric ReadFormattedNumber(std::string_view text, std::string_view format) {
  const NumberPattern pattern(format);
  if (pattern.Has(PatternPart::kScientific)) {
    throw PgError(PgError::kUnsupported, "\"EEEE\" not supported for input");
  }
  return NumberReader(pattern, text).Read();
}

}  // namespace lakekey::sql::postgres
