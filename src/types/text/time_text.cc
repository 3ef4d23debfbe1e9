#include "types/text/time_text.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "types/text/calendar.h"

namespace lakekey::types {

std::optional<std::string> DateText(std::int64_t day) {
  // The years 1 to 9999, which every engine spells alike.
  if (day < ToDays({1, 1, 1}) || day > ToDays({9999, 12, 31})) return std::nullopt;
  const Date date = ToDate(day);
  return Str("{:04}-{:02}-{:02}", date.year, date.month, date.day);
}

std::optional<std::string> TimeText(std::int64_t ticks, int digits, char separator, bool zone) {
  const std::int64_t per_second = digits == 3 ? 1000 : 1'000'000;
  const std::int64_t per_day = per_second * kSecondsPerDay;
  const std::int64_t day = FloorDivide(ticks, per_day);
  const auto date = DateText(day);
  if (!date) return std::nullopt;
  ticks -= day * per_day;
  const std::int64_t second = ticks / per_second;
  return Str("{}{}{:02}:{:02}:{:02}.{:0{}}{}", *date, separator, second / 3600, second / 60 % 60,
             second % 60, ticks % per_second, digits, zone ? "Z" : "");
}

std::string FormatInstant(std::int64_t ms) {
  return TimeText(ms, 3, 'T', true).value_or(std::to_string(ms));
}

std::optional<std::int64_t> ParseInterval(std::string_view text) {
  using Unit = std::pair<std::string_view, std::int64_t>;
  static constexpr auto kUnits = std::to_array<Unit>({{"week", 7 * kDayMs},
                                                      {"day", kDayMs},
                                                      {"hour", 3'600'000},
                                                      {"minute", 60'000},
                                                      {"second", 1000},
                                                      {"millisecond", 1},
                                                      {"microsecond", 0}});
  constexpr std::int64_t kLongestMs = kDayMs * 365 * 100'000;
  std::istringstream words(Lower(text));
  std::optional<std::int64_t> total;
  for (std::string word, name; words >> word;) {
    if (word == "interval" && !total) continue;
    const auto count = ParseInteger(word);
    if (!count || *count < 0 || !(words >> name)) return std::nullopt;
    if (name.ends_with('s')) name.pop_back();
    const auto* unit = std::ranges::find(kUnits, name, &Unit::first);
    if (unit == kUnits.end()) return std::nullopt;
    const std::int64_t most = kLongestMs / std::max<std::int64_t>(unit->second, 1);
    total = std::min(total.value_or(0) + (std::min(*count, most) * unit->second), kLongestMs);
  }
  return total;
}

}  // namespace lakekey::types
