#include "sql/postgres/numbers/number_pattern.h"

#include <algorithm>
#include <array>
#include <bit>
#include <initializer_list>
#include <utility>

#include "base/text.h"
#include "sql/postgres/error.h"

namespace lakekey::sql::postgres {
namespace {

// Each may also be all in lower case. One that begins another comes after it.
constexpr auto kNumberKeywords = std::to_array<NumberPattern::Item>({
    {PatternPart::kNine, "9"},      {PatternPart::kZero, "0"},
    {PatternPart::kPoint, "."},     {PatternPart::kSeparator, ","},
    {PatternPart::kPoint, "D"},     {PatternPart::kSeparator, "G"},
    {PatternPart::kFillMode, "FM"}, {PatternPart::kCurrency, "L"},
    {PatternPart::kMinus, "MI"},    {PatternPart::kPlus, "PL"},
    {PatternPart::kBrackets, "PR"}, {PatternPart::kPlusOrMinus, "SG"},
    {PatternPart::kIgnored, "SP"},  {PatternPart::kAnchoredSign, "S"},
    {PatternPart::kOrdinal, "TH"},  {PatternPart::kRoman, "RN"},
    {PatternPart::kShift, "V"},     {PatternPart::kScientific, "EEEE"},
    {PatternPart::kBlank, "B"},     {PatternPart::kIgnored, "C"},
});

void RefusePatternIf(bool is_wrong, const char* message) {
  if (is_wrong) throw PgError(PgError::kSyntax, message);
}

void CheckKeyword(const NumberPattern& before, PatternPart kind) {
  const auto has_any = [&](std::initializer_list<PatternPart> kinds) {
    return std::ranges::any_of(kinds, [&](auto one) { return before.Has(one); });
  };
  const bool is_placed_sign = kind == PatternPart::kMinus || kind == PatternPart::kPlus ||
                              kind == PatternPart::kPlusOrMinus;
  const bool has_sign = before.HasPlacedSign() || before.Has(PatternPart::kAnchoredSign);
  RefusePatternIf(before.Has(PatternPart::kScientific), "\"EEEE\" must be the last pattern used");
  RefusePatternIf(kind <= PatternPart::kZero && before.Has(PatternPart::kBrackets),
                  "digits must be ahead of \"PR\"");
  RefusePatternIf(kind == PatternPart::kPoint && before.Has(PatternPart::kPoint),
                  "multiple decimal points");
  RefusePatternIf((kind == PatternPart::kPoint && before.Has(PatternPart::kShift)) ||
                      (kind == PatternPart::kShift && before.Has(PatternPart::kPoint)),
                  "cannot use \"V\" and decimal point together");
  RefusePatternIf(
      (kind == PatternPart::kAnchoredSign && (has_sign || before.Has(PatternPart::kBrackets))) ||
          (is_placed_sign && before.Has(PatternPart::kAnchoredSign)),
      "cannot use \"S\" together with another sign");
  RefusePatternIf(kind == PatternPart::kBrackets && has_sign,
                  "cannot use \"PR\" together with another sign");
  RefusePatternIf(kind == PatternPart::kRoman && before.Has(PatternPart::kRoman),
                  "cannot use \"RN\" twice");
  RefusePatternIf(
      kind == PatternPart::kScientific &&
          (has_sign || has_any({PatternPart::kBlank, PatternPart::kFillMode, PatternPart::kBrackets,
                                PatternPart::kRoman, PatternPart::kShift})),
      "\"EEEE\" is incompatible with other formats");
}

void AddKeyword(NumberPattern& pattern, NumberPattern::Item item) {
  CheckKeyword(pattern, item.kind);
  const bool is_whole = !pattern.Has(PatternPart::kPoint);
  if (item.kind == PatternPart::kBlank && pattern.whole_digits + pattern.places > 0) return;
  if (item.kind == PatternPart::kZero && is_whole && !pattern.first_zero)
    pattern.first_zero = pattern.whole_digits;
  if (item.kind == PatternPart::kAnchoredSign && is_whole)
    pattern.digits_before_s = pattern.whole_digits;
  if (item.kind == PatternPart::kNine && pattern.Has(PatternPart::kShift)) {
    ++pattern.shift;
  } else if (item.kind <= PatternPart::kZero) {
    ++(is_whole ? pattern.whole_digits : pattern.places);
  }
  if (item.kind == PatternPart::kZero)
    pattern.digits_to_last_zero = pattern.whole_digits + pattern.places;
  pattern.kinds |= 1U << static_cast<int>(item.kind);
  pattern.items.push_back(item);
}

}  // namespace

NumberPattern::NumberPattern(std::string_view format) {
  items.reserve(format.size());
  const auto take = [&](std::size_t bytes) {
    const std::string_view taken = format.substr(0, bytes);
    format.remove_prefix(taken.size());
    return taken;
  };
  const auto is_next = [&](const Item& keyword) {
    return format.starts_with(keyword.text) ||
           (IsLetter(format[0]) && format.starts_with(Lower(keyword.text)));
  };
  for (bool is_quoted = false; !format.empty();) {
    const auto* keyword =
        is_quoted ? kNumberKeywords.end() : std::ranges::find_if(kNumberKeywords, is_next);
    if (keyword != kNumberKeywords.end()) {
      AddKeyword(*this, {keyword->kind, take(keyword->text.size())});
    } else if (format[0] == '"') {
      is_quoted = !is_quoted;
      take(1);
    } else {
      if (format[0] == '\\' && format.size() > 1 && (is_quoted || format[1] == '"')) take(1);
      items.push_back(
          {PatternPart::kCharacter, take(std::max(std::countl_one<unsigned char>(format[0]), 1))});
    }
  }
  RefusePatternIf(Has(PatternPart::kRoman) &&
                      (HasPlacedSign() || Has(PatternPart::kAnchoredSign) ||
                       Has(PatternPart::kBrackets) || Has(PatternPart::kPoint) ||
                       Has(PatternPart::kShift) || Has(PatternPart::kBlank) || first_zero),
                  "\"RN\" is incompatible with other formats");
}

std::optional<std::string> RomanNumeral(std::int64_t number) {
  constexpr auto kSymbols = std::to_array<std::pair<int, const char*>>({{1000, "M"},
                                                                        {900, "CM"},
                                                                        {500, "D"},
                                                                        {400, "CD"},
                                                                        {100, "C"},
                                                                        {90, "XC"},
                                                                        {50, "L"},
                                                                        {40, "XL"},
                                                                        {10, "X"},
                                                                        {9, "IX"},
                                                                        {5, "V"},
                                                                        {4, "IV"},
                                                                        {1, "I"}});
  if (number < 1 || number > 3999) return std::nullopt;
  std::string numeral;
  for (const auto& [value, symbol] : kSymbols) {
    for (; number >= value; number -= value) numeral += symbol;
  }
  return numeral;
}

}  // namespace lakekey::sql::postgres
