#include "types/text/spelling.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "types/convert.h"
#include "types/text/strings.h"
#include "types/type_hints.h"
#include "types/type_names.h"

namespace lakekey::types {
namespace {

bool IsAmount(std::string_view text, const arrow::DataType& type) {
  auto number = ParseNumber(text);
  std::optional<PlainNumber> plain;
  if (!number) {
    plain = ToPlainNumber(text, DecimalMark::kPoint);
    if (!plain) plain = ToPlainNumber(text, DecimalMark::kComma);
    if (!plain || !plain->unit.empty() || text.starts_with('+')) return false;
    number = ParseNumber(plain->text);
  }
  // Programs write a whole number with an exponent as 1e+05 or 1.0E7, and 12E3 is a code.
  const bool is_code = number->has_exponent && !number->has_point &&
                       !arrow::is_floating(type.id()) &&
                       IsDigit(text[text.find_first_of("eE") + 1]);
  return !number->padded && !is_code;
}

bool IsOnlySpelling(std::string_view text, const arrow::DataType& type) {
  const auto number = ParseNumber(text);
  if (!number || number->padded || number->has_exponent) return false;
  if (!number->finite) return true;
  if (!IsDigit(text[number->negative ? 1 : 0]) || text.ends_with('.') ||
      (number->negative && number->IsZero())) {
    return false;
  }
  if (number->fraction.find_first_not_of('0') == std::string_view::npos) return true;
  return arrow::is_decimal(type.id())
             ? number->Scale() == static_cast<const arrow::DecimalType&>(type).scale()
             : !number->fraction.ends_with('0');
}

}  // namespace

void RequireSpellingKept(std::int64_t position, std::string_view text, const arrow::DataType& type,
                         Strictness strictness) {
  if (text.front() != '0' && std::ranges::all_of(text, IsDigit)) return;
  if (strictness == Strictness::kKey ? IsOnlySpelling(text, type) : IsAmount(TrimValue(text), type))
    return;
  throw ConversionError(
      position,
      Str("{} would lose its spelling as a {}{}", QuoteValue(text), SqlTypeName(type),
          strictness == Strictness::kKey ? ", and be the same key as another spelling" : ""),
      SpellingHint("COLUMN=" + SqlTypeName(type)));
}

}  // namespace lakekey::types
