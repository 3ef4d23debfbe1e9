#include "sql/postgres/time/fields.h"

#include <limits>

#include "sql/postgres/time/zone.h"

namespace lakekey::sql::postgres::times {
namespace {

// There is no year 0.
std::int64_t SignedYear(std::int64_t year) { return year > 0 ? year : year - 1; }

// Of a unit up to kHour.
std::int64_t ClockField(Micros time, Unit unit) {
  if (unit <= Unit::kSecond) return time % kOneMinute;
  return unit == Unit::kMinute ? time / kOneMinute % 60 : time / kOneHour;
}

double FieldAsFloat(std::int64_t field, Unit unit) {
  if (unit == Unit::kEpoch) return static_cast<double>(field) / kOneSecond;
  if (unit != Unit::kSecond && unit != Unit::kMillisecond) return static_cast<double>(field);
  const std::int64_t whole_seconds = field / kOneSecond * (kOneSecond / MicrosIn(unit));
  return static_cast<double>(whole_seconds) +
         (static_cast<double>(field % kOneSecond) / static_cast<double>(MicrosIn(unit)));
}

std::optional<double> InfinitePart(int sign, bool is_unbounded) {
  if (!is_unbounded) return std::nullopt;
  return sign * std::numeric_limits<double>::infinity();
}

}  // namespace

int FieldScale(Unit unit) {
  return unit == Unit::kSecond || unit == Unit::kEpoch ? 6 : unit == Unit::kMillisecond ? 3 : 0;
}

std::int64_t DateField(Days date, Unit unit) {
  switch (unit) {
    case Unit::kDay:
      return types::ToDate(date).day;
    case Unit::kWeek:
      return IsoWeek(date);
    case Unit::kMonth:
      return types::ToDate(date).month;
    case Unit::kQuarter:
      return (types::ToDate(date).month + 2) / 3;
    case Unit::kYear:
      return SignedYear(types::ToDate(date).year);
    case Unit::kDecade:
      return FloorDivide(types::ToDate(date).year, 10);
    case Unit::kCentury:
    case Unit::kMillennium:
      return OrdinalOf(types::ToDate(date).year, MonthsIn(unit) / 12);
    case Unit::kDayOfWeek:
      return Weekday(date);
    case Unit::kIsoDayOfWeek:
      return IsoWeekday(date);
    case Unit::kDayOfYear:
      return date - NewYear(types::ToDate(date).year) + 1;
    case Unit::kIsoYear:
      return SignedYear(IsoYear(date));
    case Unit::kJulian:
      return std::int64_t{date} + kJulianDayOf1970;
    case Unit::kEpoch:
      return date * types::kSecondsPerDay;
    default:
      ThrowUnsupportedUnit(unit, "date");
  }
}

std::int64_t TimeField(Micros time, Unit unit) {
  if (unit == Unit::kEpoch) return time;
  if (unit > Unit::kHour) ThrowUnsupportedUnit(unit, "time without time zone");
  return ClockField(time, unit);
}

std::int64_t TimestampField(Micros timestamp, Unit unit, const Zone* zone) {
  if (unit == Unit::kEpoch) return timestamp;
  const int offset = zone != nullptr ? zone->OffsetAt(timestamp) : 0;
  if (unit >= Unit::kTimezone && unit <= Unit::kTimezoneMinute) {
    if (zone == nullptr) ThrowUnsupportedUnit(unit, "timestamp without time zone");
    if (unit == Unit::kTimezone) return offset;
    return unit == Unit::kTimezoneHour ? offset / 3600 : offset / 60 % 60;
  }
  const WallClock clock = WallClock::Of(timestamp, offset);
  return unit <= Unit::kHour ? ClockField(clock.time, unit)
                             : DateField(static_cast<Days>(clock.days), unit);
}

Wide IntervalField(const Interval& span, Unit unit) {
  if (unit <= Unit::kHour) return ClockField(span.micros, unit);
  switch (unit) {
    case Unit::kDay:
      return span.days;
    case Unit::kWeek:
      return span.days / 7;
    case Unit::kMonth:
      return span.months % 12;
    case Unit::kQuarter:
      return (span.months % 12 / 3) + (span.months < 0 ? -1 : 1);
    case Unit::kEpoch:  // A year has 365.25 days here.
      return (Wide{span.months / 12} * (1461 * kOneDay / 4)) +
             ((Wide{span.months % 12 * kDaysInMonth} + span.days) * kOneDay) + span.micros;
    default:
      if (unit > Unit::kMillennium) ThrowUnsupportedUnit(unit, "interval");
      return span.months / MonthsIn(unit);
  }
}

bool IsUnboundedField(Unit unit) {
  return (unit >= Unit::kYear && unit <= Unit::kMillennium) || unit >= Unit::kIsoYear;
}

bool IsUnboundedIntervalField(Unit unit) {
  if (unit > Unit::kMillennium && unit != Unit::kEpoch) ThrowUnsupportedUnit(unit, "interval");
  return unit == Unit::kHour || unit == Unit::kDay || unit >= Unit::kYear;
}

double TimePart(Micros time, Unit unit) { return FieldAsFloat(TimeField(time, unit), unit); }

std::optional<double> TimestampPart(Micros timestamp, Unit unit, const Zone* zone) {
  if (const int sign = InfinitySign(timestamp)) return InfinitePart(sign, IsUnboundedField(unit));
  const double part = FieldAsFloat(TimestampField(timestamp, unit, zone), unit);
  if (unit != Unit::kJulian) return part;
  const Micros time = (zone != nullptr ? *zone : Zone::Utc()).Read(timestamp).time;
  return part + (FieldAsFloat(time, Unit::kSecond) / types::kSecondsPerDay);
}

std::optional<double> IntervalPart(const Interval& span, Unit unit) {
  if (const int sign = InfinitySign(span))
    return InfinitePart(sign, IsUnboundedIntervalField(unit));
  if (unit != Unit::kEpoch) {
    return FieldAsFloat(static_cast<std::int64_t>(IntervalField(span, unit)), unit);
  }
  constexpr double kDaySeconds = types::kSecondsPerDay;
  const int years = span.months / 12;
  return FieldAsFloat(span.micros, unit) + (365.25 * kDaySeconds * years) +
         (kDaysInMonth * kDaySeconds * (span.months % 12)) + (kDaySeconds * span.days);
}

}  // namespace lakekey::sql::postgres::times
