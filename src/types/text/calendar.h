#pragma once

#include <chrono>
#include <cstdint>

// The proleptic Gregorian calendar. std::chrono's stops at the year 32767, and timestamps do not,
// so dates are first moved by whole cycles of 400 years.
namespace lakekey::types {

inline constexpr std::int64_t kNanosPerSecond = 1'000'000'000;
inline constexpr std::int64_t kSecondsPerDay = 86'400;
inline constexpr std::int64_t kDaysIn400Years = 146'097;

struct Date {
  std::int64_t year = 0;
  int month = 0;
  int day = 0;
};

/// Rounds down, also below zero. `by` is positive.
constexpr std::int64_t FloorDivide(std::int64_t value, std::int64_t by) {
  return (value / by) - (value % by < 0 ? 1 : 0);
}
constexpr std::int64_t FloorRemainder(std::int64_t value, std::int64_t by) {
  return (value % by) + (value % by < 0 ? by : 0);
}

constexpr std::chrono::year_month_day InFirstCycle(const Date& date) {
  return std::chrono::year(static_cast<int>(FloorRemainder(date.year, 400))) / date.month /
         date.day;
}

constexpr bool IsValidDate(const Date& date) { return InFirstCycle(date).ok(); }

/// Days since 1970-01-01.
constexpr std::int64_t ToDays(const Date& date) {
  return std::chrono::sys_days(InFirstCycle(date)).time_since_epoch().count() +
         (FloorDivide(date.year, 400) * kDaysIn400Years);
}

constexpr Date ToDate(std::int64_t days) {
  const std::chrono::year_month_day date(
      std::chrono::sys_days(std::chrono::days(FloorRemainder(days, kDaysIn400Years))));
  return {static_cast<int>(date.year()) + (FloorDivide(days, kDaysIn400Years) * 400),
          static_cast<int>(static_cast<unsigned>(date.month())),
          static_cast<int>(static_cast<unsigned>(date.day()))};
}

}  // namespace lakekey::types
