#include "sql/postgres/time/timestamps.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "sql/postgres/error.h"
#include "sql/postgres/time/intervals.h"
#include "sql/postgres/time/output.h"
#include "sql/postgres/time/tokens.h"

namespace lakekey::sql::postgres::times {
namespace {

constexpr std::size_t kMaxSeries = 10'000'000;

[[noreturn]] void ThrowBadTime(const std::string& message) { throw PgError("22008", message); }

std::int64_t FirstDayOf(Unit unit, std::int64_t days) {
  if (unit == Unit::kDay) return days;
  if (unit == Unit::kWeek) return MondayOf(days);
  const types::Date date = types::ToDate(days);
  if (unit == Unit::kMonth) return days - date.day + 1;
  if (unit == Unit::kQuarter) return types::ToDays({date.year, ((date.month - 1) / 3 * 3) + 1, 1});
  if (unit == Unit::kYear) return NewYear(date.year);
  const int first = unit == Unit::kDecade ? 0 : 1;  // The 1990s, but 1901 to 2000.
  return NewYear(date.year - FloorRemainder(date.year - first, MonthsIn(unit) / 12));
}

}  // namespace

Micros Midnight(Days date, const Zone& zone) {
  if (InfinitySign(date) != 0) return InfinitySign(date) * kInfiniteTimestamp;
  return zone.Instant({date});
}

Days DateOf(Micros timestamp, const Zone& zone) {
  if (InfinitySign(timestamp) != 0) return InfinitySign(timestamp) * kInfiniteDate;
  return static_cast<Days>(zone.Read(timestamp).days);
}

std::optional<Micros> TimeOf(Micros timestamp, const Zone& zone) {
  if (InfinitySign(timestamp) != 0) return std::nullopt;
  return zone.Read(timestamp).time;
}

Micros TimeOf(const Interval& span) {
  if (InfinitySign(span) != 0) ThrowBadTime("cannot convert infinite interval to time");
  return FloorRemainder(span.micros, kOneDay);
}

ZoneSpec IntervalZone(const Interval& east) {
  if (east.months == 0 && east.days == 0)
    return {.offset = static_cast<int>(east.micros / kOneSecond)};
  std::string text;
  AppendInterval(text, east);
  throw PgError(PgError::kBadValue,
                Str("interval time zone \"{}\" must be finite, without months or days", text));
}

Micros RoundTimestamp(Micros timestamp, int digits) {
  if (InfinitySign(timestamp) != 0) return timestamp;
  constexpr Wide kOrigin = kYear2000 * kOneDay;  // Halves go away from it.
  return CheckedTimestamp(kOrigin + RoundSeconds(timestamp - kOrigin, digits));
}

Days AddDays(Days date, std::int64_t days) {
  return InfinitySign(date) != 0 ? date : CheckedDate(date + days);
}

int DaysBetween(Days later, Days earlier) {
  if (InfinitySign(later) != 0 || InfinitySign(earlier) != 0) {
    ThrowBadTime("cannot subtract infinite dates");
  }
  return static_cast<int>(std::int64_t{later} - earlier);
}

Micros Combine(Days date, Micros time) {
  return InfinitySign(date) != 0 ? Midnight(date, Zone::Utc()) : WallClock{date, time}.At(0);
}

Micros AddToTime(Micros time, const Interval& span, int sign) {
  if (InfinitySign(span) != 0) ThrowBadTime("cannot combine an infinite interval with a time");
  return FloorRemainder(time + (sign * (span.micros % kOneDay)), kOneDay);
}

// Months and days are added to the wall clock, each in a step of its own.
Micros Add(Micros timestamp, const Interval& span, const Zone& zone) {
  const int infinity = SumOfInfinities(InfinitySign(timestamp), InfinitySign(span), "timestamp");
  if (infinity != 0) return infinity * kInfiniteTimestamp;
  if (span.months != 0) {
    const WallClock clock = zone.Read(timestamp);
    const types::Date date = clock.date();
    const std::int64_t months = (date.year * 12) + date.month - 1 + span.months;
    types::Date moved{FloorDivide(months, 12), static_cast<int>(FloorRemainder(months, 12)) + 1};
    moved.day = std::min(date.day, DaysInMonth(moved.year, moved.month));
    timestamp = zone.Instant({types::ToDays(moved), clock.time});
  }
  if (span.days != 0) {
    const WallClock clock = zone.Read(timestamp);
    timestamp = zone.Instant({clock.days + span.days, clock.time});
  }
  return CheckedTimestamp(Wide{timestamp} + span.micros);
}

Interval Difference(Micros later, Micros earlier) {
  const int infinity = SumOfInfinities(InfinitySign(later), -InfinitySign(earlier), "interval");
  if (infinity != 0) return InfiniteInterval(infinity);
  Micros micros = 0;
  if (__builtin_sub_overflow(later, earlier, &micros)) ThrowOutOfRange("interval");
  return {0, static_cast<std::int32_t>(micros / kOneDay), micros % kOneDay};
}

Interval Age(Micros later, Micros earlier, const Zone& zone) {
  if (InfinitySign(later) != 0 || InfinitySign(earlier) != 0) return Difference(later, earlier);
  if (later < earlier) return Negate(Age(earlier, later, zone));
  const WallClock end = zone.Read(later);
  const WallClock start = zone.Read(earlier);
  const types::Date to = end.date();
  const types::Date from = start.date();
  const Micros time = end.time - start.time;
  std::int64_t days = to.day - from.day + FloorDivide(time, kOneDay);
  std::int64_t months = ((to.year - from.year) * 12) + to.month - from.month;
  for (; days < 0; --months) days += DaysInMonth(from.year, from.month);
  return CheckedInterval(months, days, FloorRemainder(time, kOneDay));
}

Micros Truncate(Micros timestamp, Unit unit, const Zone& zone) {
  if (unit > Unit::kMillennium) ThrowUnsupportedUnit(unit, "timestamp");
  if (InfinitySign(timestamp) != 0) return timestamp;
  const WallClock clock = zone.Read(timestamp);
  // Within a day the offset stays, so the two hours of an overlap stay apart.
  if (unit < Unit::kDay) return CheckedTimestamp(Wide{timestamp} - (clock.time % MicrosIn(unit)));
  return zone.Instant({FirstDayOf(unit, clock.days)});
}

Micros Bin(const Interval& stride, Micros timestamp, Micros origin) {
  if (InfinitySign(timestamp) != 0) return timestamp;
  if (InfinitySign(origin) != 0) ThrowOutOfRange("origin");
  if (InfinitySign(stride) != 0)
    ThrowBadTime("timestamps cannot be binned into infinite intervals");
  if (stride.months != 0) {
    throw PgError(PgError::kUnsupported,
                  "timestamps cannot be binned into intervals containing months or years");
  }
  if (!Fits<Micros>(Length(stride))) ThrowOutOfRange("interval");
  if (Length(stride) <= 0) ThrowBadTime("stride must be greater than zero");
  Micros distance = 0;
  if (__builtin_sub_overflow(timestamp, origin, &distance)) ThrowOutOfRange("interval");
  return CheckedTimestamp(Wide{timestamp} -
                          FloorRemainder(distance, static_cast<Micros>(Length(stride))));
}

Days MakeDate(int year, int month, int day) {
  const types::Date date{year < 0 ? year + 1 : year, month, day};
  if (year == 0 || !IsRealDate(date.year, month, day)) {
    ThrowBadTime(Str("date field value out of range: {}-{:02}-{:02}", year, month, day));
  }
  return CheckedDate(types::ToDays(date));
}

Micros MakeTime(int hour, int minute, double second) {
  const double micros = std::rint(second * kOneSecond);
  if (micros >= 0 && micros <= kOneMinute) {
    const ClockFields clock{hour, minute, 0, static_cast<Micros>(micros)};
    if (clock.IsTimeOfDay()) return static_cast<Micros>(clock.micros());
  }
  ThrowBadTime(Str("time field value out of range: {}:{:02}:{:02g}", hour, minute, second));
}

ZoneSpec OffsetOrZone(std::string_view name, const Zone& session) {
  const Cursor text{name};
  if (IsDigit(text.Peek())) {
    throw PgError(PgError::kBadValue, Str("invalid numeric time zone: \"{}\"", name),
                  "start it with + or -");
  }
  try {
    if (text.AtAny("+-")) return {.offset = ParseOffset(name)};
  } catch (const BadInput& failure) {
    if (failure.kind != BadInput::kSyntax) {
      throw PgError(PgError::kBadValue, Str("numeric time zone \"{}\" out of range", name));
    }
  }
  return ResolveZone(name, session);
}

Micros FromEpoch(double seconds) {
  if (std::isnan(seconds)) ThrowBadTime("timestamp cannot be NaN");
  if (std::isinf(seconds)) return seconds > 0 ? kInfiniteTimestamp : -kInfiniteTimestamp;
  if (std::abs(seconds) > 1e14) ThrowOutOfRange("timestamp");
  // PostgreSQL rounds the distance from its own origin, which shows in the last digit.
  const double micros = std::rint((seconds - (kYear2000 * 86'400.0)) * kOneSecond);
  return CheckedTimestamp(static_cast<Wide>(micros) + (kYear2000 * kOneDay));
}

std::vector<Micros> Series(Micros first, Micros last, const Interval& step, const Zone& zone) {
  if (Length(step) == 0) throw PgError(PgError::kBadValue, "step size cannot equal zero");
  if (InfinitySign(step) != 0) throw PgError(PgError::kBadValue, "step size cannot be infinite");
  std::vector<Micros> series;
  for (Micros at = first; Length(step) > 0 ? at <= last : at >= last; at = Add(at, step, zone)) {
    if (series.size() == kMaxSeries) {
      throw PgError(PgError::kLimit, Str("a series has over {} timestamps", Grouped(kMaxSeries)),
                    "take a longer step or a shorter range");
    }
    series.push_back(at);
  }
  return series;
}

}  // namespace lakekey::sql::postgres::times
