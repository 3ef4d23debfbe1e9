#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lakekey::sql::postgres {

enum class PatternPart : std::uint8_t {
  // A place for a character of the number itself.
  kNine,
  kZero,
  kPoint,

  kSeparator,    ///< , or G
  kCurrency,     ///< L
  kMinus,        ///< MI
  kPlus,         ///< PL
  kPlusOrMinus,  ///< SG
  kOrdinal,      ///< TH
  kRoman,        ///< RN
  kCharacter,    ///< One that stands for itself.

  // These act on the whole, and have no place of their own.
  kAnchoredSign,  ///< S
  kBrackets,      ///< PR
  kFillMode,      ///< FM
  kShift,         ///< V
  kScientific,    ///< EEEE
  kBlank,         ///< B
  kIgnored,
};

/// A format of to_char or to_number, such as FM999,990.00, taken apart. It borrows the text.
struct NumberPattern {
  struct Item {
    PatternPart kind;
    std::string_view text;
  };

  /// Throws a PgError for what does not go together.
  explicit NumberPattern(std::string_view format);

  bool Has(PatternPart kind) const { return (kinds >> static_cast<int>(kind) & 1) != 0; }
  bool HasMinus() const { return Has(PatternPart::kMinus) || Has(PatternPart::kPlusOrMinus); }
  bool HasPlacedSign() const { return HasMinus() || Has(PatternPart::kPlus); }

  std::vector<Item> items;
  std::uint32_t kinds = 0;
  int whole_digits = 0;
  int places = 0;
  int shift = 0;                       ///< The power of ten by which V multiplies.
  std::optional<int> first_zero;       ///< The digits before the first 0 of the whole part.
  int digits_to_last_zero = 0;         ///< It is among them.
  std::optional<int> digits_before_s;  ///< If the S is in the whole part.
};

/// Nothing unless the number is from 1 to 3999.
std::optional<std::string> RomanNumeral(std::int64_t number);

}  // namespace lakekey::sql::postgres
