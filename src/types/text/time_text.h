// Times and spans as table metadata and reports spell them.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lakekey::types {

inline constexpr std::int64_t kDayMs = 86'400'000;

/// "2024-01-31", for a day since 1970. Nothing outside the years 1 to 9999.
std::optional<std::string> DateText(std::int64_t day);

/// The same with a time of day. `ticks` are milliseconds or microseconds, as `digits` is 3 or 6.
std::optional<std::string> TimeText(std::int64_t ticks, int digits, char separator, bool zone);

/// "2024-01-31T12:00:00.000Z".
std::string FormatInstant(std::int64_t ms);

/// The milliseconds in a span such as "interval 1 week 2 days".
std::optional<std::int64_t> ParseInterval(std::string_view text);

}  // namespace lakekey::types
