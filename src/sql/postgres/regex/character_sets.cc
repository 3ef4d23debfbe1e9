#include "sql/postgres/regex/character_sets.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "sql/postgres/texts/characters.h"

namespace lakekey::sql::postgres::regex {

CharacterSet Normalized(CharacterSet ranges) {
  std::ranges::sort(ranges);
  CharacterSet set;
  for (const auto& [first, last] : ranges) {
    if (first > kMaxCodePoint) break;
    if (set.empty() || first > set.back().second + 1) set.emplace_back(first, first);
    set.back().second = std::max(set.back().second, std::min(last, kMaxCodePoint));
  }
  return set;
}

CharacterSet Complement(const CharacterSet& set) {
  CharacterSet others;
  char32_t next = 0;
  for (const auto& [first, last] : set) {
    if (first > next) others.emplace_back(next, first - 1);
    next = last + 1;
  }
  if (next <= kMaxCodePoint) others.emplace_back(next, kMaxCodePoint);
  return others;
}

CharacterSet WithBothCases(const CharacterSet& set) {
  CharacterSet both = set;
  for (char32_t lower = 'a'; lower <= 'z'; ++lower) {
    const char32_t upper = UpperAscii(lower);
    if (Contains(set, lower)) both.emplace_back(upper, upper);
    if (Contains(set, upper)) both.emplace_back(lower, lower);
  }
  return Normalized(std::move(both));
}

CharacterSet NamedClass(std::u32string_view name) {
  using std::string_view_literals::operator""sv;
  // Each pair of characters is a range.
  static constexpr auto kClasses =
      std::to_array<std::pair<std::u32string_view, std::u32string_view>>({
          {U"alnum", U"09AZaz"},
          {U"alpha", U"AZaz"},
          {U"ascii", U"\0\x7f"sv},
          {U"blank", U"\t\t  "},
          {U"cntrl", U"\0\x1f\x7f\x9f"sv},
          {U"digit", U"09"},
          {U"graph", U"!~"},
          {U"lower", U"az"},
          {U"print", U" ~"},
          {U"punct", U"!/:@[`{~"},
          {U"space", U"\t\r  "},
          {U"upper", U"AZ"},
          {U"word", U"09AZ__az"},
          {U"xdigit", U"09AFaf"},
      });
  for (const auto& [known, ends] : kClasses) {
    if (known != name) continue;
    CharacterSet set;
    for (std::size_t i = 0; i < ends.size(); i += 2) set.emplace_back(ends[i], ends[i + 1]);
    return set;
  }
  ThrowInvalid("invalid character class");
}

bool Contains(const CharacterSet& set, char32_t c) {
  const auto range = std::ranges::lower_bound(set, c, {}, &CharacterSet::value_type::second);
  return range != set.end() && range->first <= c;
}

}  // namespace lakekey::sql::postgres::regex
