#pragma once

#include <array>
#include <cstdint>

// The proleptic Gregorian calendar. std::chrono's stops at the year 32767, and timestamps do not.
namespace lakekey::types {

inline constexpr std::int64_t kNanosPerSecond = 1'000'000'000;
inline constexpr std::int64_t kSecondsPerDay = 86'400;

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

constexpr bool IsLeapYear(std::int64_t year) {
  return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

/// Month 13 gives the length of the year.
constexpr int DaysBeforeMonth(std::int64_t year, int month) {
  constexpr std::array kDays = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
  return kDays[month - 1] + (month > 2 && IsLeapYear(year) ? 1 : 0);
}

constexpr bool Exists(const Date& date) {
  return date.month >= 1 && date.month <= 12 && date.day >= 1 &&
         (date.day <= 28 || date.day <= DaysBeforeMonth(date.year, date.month + 1) -
                                            DaysBeforeMonth(date.year, date.month));
}

/// Days since 1970-01-01.
constexpr std::int64_t ToDays(const Date& date) {
  constexpr std::int64_t kFromYearOneTo1970 = 719'162;
  const std::int64_t past = date.year - 1;
  return (past * 365) + FloorDivide(past, 4) - FloorDivide(past, 100) + FloorDivide(past, 400) +
         DaysBeforeMonth(date.year, date.month) + date.day - 1 - kFromYearOneTo1970;
}

constexpr Date ToDate(std::int64_t days) {
  constexpr std::int64_t kDaysIn400Years = 146'097;
  // Leap days make the mean year miss by under two days, so this is the year or the one after.
  std::int64_t year = 1970 + FloorDivide((days + 2) * 400, kDaysIn400Years);
  if (ToDays({year, 1, 1}) > days) --year;
  const int in_year = static_cast<int>(days - ToDays({year, 1, 1}));
  int month = (in_year / 32) + 1;
  if (in_year >= DaysBeforeMonth(year, month + 1)) ++month;
  return {year, month, in_year - DaysBeforeMonth(year, month) + 1};
}

}  // namespace lakekey::types
