#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string_view>

#include "sql/postgres/runtime/datum.h"

// PostgreSQL's dates and times, in DuckDB's layout. A timestamp without a time zone behaves as one
// in UTC, so the two types share their functions.
namespace lakekey::sql::postgres::times {

using Days = std::int32_t;    ///< A date, since 1970.
using Micros = std::int64_t;  ///< A timestamp since 1970, or a time of day.

inline constexpr Micros kOneSecond = 1'000'000;
inline constexpr Micros kOneMinute = 60 * kOneSecond;
inline constexpr Micros kOneHour = 60 * kOneMinute;
inline constexpr Micros kOneDay = 24 * kOneHour;
inline constexpr int kDaysInMonth = 30;  ///< Of an interval.
inline constexpr Days kJulianDayOf1970 = 2'440'588;
inline constexpr Days kYear2000 = 10'957;  ///< PostgreSQL counts from here.

/// Their negations are -infinity.
inline constexpr Days kInfiniteDate = std::numeric_limits<Days>::max();
inline constexpr Micros kInfiniteTimestamp = std::numeric_limits<Micros>::max();

/// 1 for infinity, -1 for -infinity, and otherwise 0.
template <typename Point>
constexpr int InfinitySign(Point point) {
  constexpr Point kMax = std::numeric_limits<Point>::max();
  return point == kMax ? 1 : point <= -kMax ? -1 : 0;
}

using datum::Interval;

constexpr Interval InfiniteInterval(int sign) {
  using Small = std::numeric_limits<std::int32_t>;
  using Large = std::numeric_limits<Micros>;
  return sign > 0 ? Interval{Small::max(), Small::max(), Large::max()}
                  : Interval{Small::min(), Small::min(), Large::min()};
}

constexpr int InfinitySign(const Interval& span) {
  const int sign = span.months > 0 ? 1 : -1;
  const auto [months, days, micros] = InfiniteInterval(sign);
  return span.months == months && span.days == days && span.micros == micros ? sign : 0;
}

/// Holds any sum or product of the parts of a value, so that only the result needs a check.
using Wide = __int128;

[[noreturn]] void ThrowOutOfRange(std::string_view what);
[[noreturn]] void ThrowBeyondTimestamps(Wide micros);

/// These throw if the value is not a finite one of its type.
Days CheckedDate(std::int64_t days);
Interval CheckedInterval(Wide months, Wide days, Wide micros);
inline Micros CheckedTimestamp(Wide micros) {
  if (micros < -kJulianDayOf1970 * kOneDay || micros >= kInfiniteTimestamp) [[unlikely]] {
    ThrowBeyondTimestamps(micros);
  }
  return static_cast<Micros>(micros);
}

inline constexpr std::array<std::string_view, 12> kMonthNames = {
    "January", "February", "March",     "April",   "May",      "June",
    "July",    "August",   "September", "October", "November", "December"};
inline constexpr std::array<std::string_view, 7> kDayNames = {
    "Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"};

}  // namespace lakekey::sql::postgres::times
