#include "sql/postgres/time/units.h"

#include <array>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "sql/postgres/error.h"
#include "sql/postgres/time/cursor.h"

namespace lakekey::sql::postgres::times {
namespace {

struct UnitNames {
  std::string_view names;  // The first is the usual one.
  std::string_view labels;
};

// In the order of Unit.
constexpr auto kUnitNames = std::to_array<UnitNames>({
    {"microseconds us usec usecs usecond useconds"},
    {"milliseconds ms msec msecs msecond mseconds"},
    {"second seconds s sec secs", "s"},
    {"minute minutes m min mins", "mm"},
    {"hour hours h hr hrs", "h"},
    {"day days d", "d"},
    {"week weeks w"},
    {"month months mon mons", "m"},
    {"quarter qtr"},
    {"year years y yr yrs", "y"},
    {"decade decades dec decs"},
    {"century centuries c cent"},
    {"millennium millennia mil mils"},
    {"timezone"},
    {"timezone_hour"},
    {"timezone_minute"},
    {"", "dow"},
    {"", "isodow"},
    {"", "doy"},
    {"", "isoyear"},
    {"", "julian j jd"},
    {"", "epoch"},
});

constexpr std::size_t kLettersThatCount = 10;

template <std::string_view UnitNames::* kList>
std::optional<Unit> FindUnitIn(std::string_view word) {
  static const auto kIndex = [] {
    std::map<std::string_view, Unit> index;
    for (std::size_t i = 0; i < kUnitNames.size(); ++i) {
      for (Cursor words{kUnitNames[i].*kList}; !words.empty(); words.Take(' ')) {
        const std::string_view name = words.TakeWhile([](char c) { return c != ' '; });
        index[name.substr(0, kLettersThatCount)] = static_cast<Unit>(i);
      }
    }
    return index;
  }();
  const auto found = kIndex.find(word.substr(0, kLettersThatCount));
  return found == kIndex.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

std::optional<Unit> FindUnit(std::string_view word) { return FindUnitIn<&UnitNames::names>(word); }

std::optional<Unit> FindLabel(std::string_view word) {
  return FindUnitIn<&UnitNames::labels>(word);
}

Unit TruncationUnit(std::string_view name, std::string_view type) {
  if (const auto unit = FindUnit(Lower(name))) return *unit;
  throw PgError(PgError::kBadValue,
                Str("unit \"{}\" not recognized for type {}", Lower(name), type));
}

Unit ExtractionUnit(std::string_view name, std::string_view type) {
  const std::string lower = Lower(name);
  const auto label = FindUnit(lower) ? std::nullopt : FindLabel(lower);
  return label ? *label : TruncationUnit(name, type);
}

void ThrowUnsupportedUnit(Unit unit, std::string_view type) {
  const auto& [names, labels] = kUnitNames.at(static_cast<std::size_t>(unit));
  const std::string_view words = names.empty() ? labels : names;
  throw PgError(PgError::kUnsupported, Str("unit \"{}\" not supported for type {}",
                                           words.substr(0, words.find(' ')), type));
}

}  // namespace lakekey::sql::postgres::times
