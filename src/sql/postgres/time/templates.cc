#include "sql/postgres/time/templates.h"

#include <utility>

#include "base/text.h"
#include "sql/postgres/time/cursor.h"

namespace lakekey::sql::postgres::times {
namespace {

// Each stands before those that it starts with.
constexpr auto kPatterns = std::to_array<Pattern>({
    {"A.D.", Field::kEra},
    {"A.M.", Field::kMeridiem},
    {"AD", Field::kEra},
    {"AM", Field::kMeridiem},
    {"B.C.", Field::kEra},
    {"BC", Field::kEra},
    {"CC", Field::kCentury, 2},
    {"DAY", Field::kDayName, 9},
    {"DDD", Field::kDayOfYear, 3, Pattern::kGregorian},
    {"DD", Field::kDayOfMonth, 2, Pattern::kGregorian},
    {"DY", Field::kDayName, 3},
    {"D", Field::kDayOfWeek, 1, Pattern::kGregorian},
    {"FF1", Field::kFraction, 1},
    {"FF2", Field::kFraction, 2},
    {"FF3", Field::kFraction, 3},
    {"FF4", Field::kFraction, 4},
    {"FF5", Field::kFraction, 5},
    {"FF6", Field::kFraction, 6},
    {"FX", Field::kFixedFormat},
    {"HH24", Field::kHour24, 2},
    {"HH12", Field::kHour12, 2},
    {"HH", Field::kHour12, 2},
    {"IDDD", Field::kDayOfYear, 3, Pattern::kIso},
    {"ID", Field::kDayOfWeek, 1, Pattern::kIso},
    {"IW", Field::kWeekOfYear, 2, Pattern::kIso},
    {"IYYY", Field::kYear, 4, Pattern::kIso},
    {"IYY", Field::kYear, 3, Pattern::kIso},
    {"IY", Field::kYear, 2, Pattern::kIso},
    {"I", Field::kYear, 1, Pattern::kIso},
    {"J", Field::kJulianDay, 1},
    {"MI", Field::kMinute, 2},
    {"MM", Field::kMonth, 2, Pattern::kGregorian},
    {"MONTH", Field::kMonthName, 9, Pattern::kGregorian},
    {"MON", Field::kMonthName, 3, Pattern::kGregorian},
    {"MS", Field::kMillisecond, 3},
    {"OF", Field::kOffset, 2},
    {"P.M.", Field::kMeridiem},
    {"PM", Field::kMeridiem},
    {"Q", Field::kQuarter, 1},
    {"RM", Field::kRomanMonth, 4, Pattern::kGregorian},
    {"SSSSS", Field::kSecondOfDay, 5},
    {"SSSS", Field::kSecondOfDay, 4},
    {"SS", Field::kSecond, 2},
    {"TZH", Field::kOffsetHours, 2},
    {"TZM", Field::kOffsetMinutes, 2},
    {"TZ", Field::kZone, 2},
    {"US", Field::kMicrosecond, 6},
    {"WW", Field::kWeekOfYear, 2, Pattern::kGregorian},
    {"W", Field::kWeekOfMonth, 1, Pattern::kGregorian},
    {"Y,YYY", Field::kGroupedYear, 3, Pattern::kGregorian},
    {"YYYY", Field::kYear, 4, Pattern::kGregorian},
    {"YYY", Field::kYear, 3, Pattern::kGregorian},
    {"YY", Field::kYear, 2, Pattern::kGregorian},
    {"Y", Field::kYear, 1, Pattern::kGregorian},
});

// A pattern is in upper or in lower case. That of a name may also have just a capital.
const Pattern* FindPattern(std::string_view text) {
  for (const Pattern& pattern : kPatterns) {
    const std::string_view start = text.substr(0, pattern.name.size());
    if (!EqualsIgnoreCase(start, pattern.name)) continue;
    const std::size_t free = pattern.field == Field::kMonthName || pattern.field == Field::kDayName;
    if (start == pattern.name || start.substr(free) == Lower(start.substr(free))) return &pattern;
  }
  return nullptr;
}

std::vector<TemplateItem> TemplateItems(Cursor format) {
  std::vector<TemplateItem> items;
  while (!format.empty()) {
    TemplateItem item;
    item.is_trimmed = format.Take("FM") || format.Take("fm");
    item.is_translated = !item.is_trimmed && (format.Take("TM") || format.Take("tm"));
    item.pattern = FindPattern(format.rest);
    if (item.pattern != nullptr) {
      item.text = format.TakeBytes(item.pattern->name.size());
      item.ordinal = format.Take("TH") ? 'T' : format.Take("th") ? 't' : '\0';
      if (item.ordinal == 0) format.Take("SP");  // PostgreSQL takes it, and spells nothing out.
      items.push_back(item);
    } else if (format.Take('"')) {
      while (!format.empty() && !format.Take('"')) {
        if (format.rest.size() > 1) format.Take('\\');
        items.push_back({.text = std::string(format.TakeCharacter())});
      }
    } else if (!format.empty()) {
      if (format.rest.starts_with("\\\"")) format.Take('\\');
      const bool is_separator = IsBlank(format.Peek()) || IsPunctuation(format.Peek());
      items.push_back({.text = std::string(format.TakeCharacter()), .is_separator = is_separator});
    }
  }
  return items;
}

}  // namespace

const std::vector<TemplateItem>& ParseTemplate(std::string_view format) {
  thread_local std::pair<std::string, std::vector<TemplateItem>> last;
  if (last.first != format) last = {std::string(format), TemplateItems({format})};
  return last.second;
}

}  // namespace lakekey::sql::postgres::times
