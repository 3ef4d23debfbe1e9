#pragma once

#include <cstdint>

#include "sql/postgres/time/values.h"
#include "types/text/calendar.h"

// Wall-clock readings and ISO weeks. The year 0 is 1 BC.
namespace lakekey::sql::postgres::times {

using types::FloorDivide;
using types::FloorRemainder;

struct WallClock {
  std::int64_t days = 0;
  Micros time = 0;  ///< May be past the day's end in a value that is being put together.

  /// `offset` is in seconds east of Greenwich.
  static WallClock Of(Micros instant, int offset) {
    const Micros time = FloorRemainder(instant, kOneDay) + (offset * kOneSecond);
    return {FloorDivide(instant, kOneDay) + FloorDivide(time, kOneDay),
            FloorRemainder(time, kOneDay)};
  }
  Micros At(int offset) const {
    return CheckedTimestamp((Wide{days} * kOneDay) + time - (offset * kOneSecond));
  }
  std::int64_t seconds() const { return (days * types::kSecondsPerDay) + (time / kOneSecond); }
  types::Date date() const { return types::ToDate(days); }
};

inline std::int64_t NewYear(std::int64_t year) { return types::ToDays({year, 1, 1}); }

inline int DaysInMonth(std::int64_t year, int month) {
  if (month == 2) return types::IsValidDate({year, 2, 29}) ? 29 : 28;
  return month == 4 || month == 6 || month == 9 || month == 11 ? 30 : 31;
}

inline bool IsRealDate(std::int64_t year, std::int64_t month, std::int64_t day) {
  return month >= 1 && month <= 12 && day >= 1 && day <= DaysInMonth(year, month);
}

/// Sunday is 0.
inline int Weekday(std::int64_t days) { return FloorRemainder(days + 4, 7); }
/// Monday is 1.
inline int IsoWeekday(std::int64_t days) { return FloorRemainder(days + 3, 7) + 1; }
inline std::int64_t MondayOf(std::int64_t days) { return days - IsoWeekday(days) + 1; }

/// A week belongs to the year of its Thursday.
inline std::int64_t IsoYear(std::int64_t days) { return types::ToDate(MondayOf(days) + 3).year; }
inline std::int64_t IsoNewYear(std::int64_t year) { return MondayOf(NewYear(year) + 3); }
inline std::int64_t IsoDayOfYear(std::int64_t days) { return days - IsoNewYear(IsoYear(days)) + 1; }
inline std::int64_t IsoWeek(std::int64_t days) { return (IsoDayOfYear(days) + 6) / 7; }

/// The century or millennium of a year. The first began with AD 1, and the one before is -1.
inline std::int64_t OrdinalOf(std::int64_t year, int length) {
  return FloorDivide(year - 1, length) + (year > 0 ? 1 : 0);
}

}  // namespace lakekey::sql::postgres::times
