#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "sql/postgres/time/abbreviations.h"
#include "sql/postgres/time/units.h"
#include "sql/postgres/time/values.h"

// Conversions and arithmetic of dates, times and timestamps.
namespace lakekey::sql::postgres::times {

Micros Midnight(Days date, const Zone& zone);
Days DateOf(Micros timestamp, const Zone& zone);
std::optional<Micros> TimeOf(Micros timestamp, const Zone& zone);
Micros TimeOf(const Interval& span);

/// From an instant to what the clocks show then, and back.
template <typename AnyZone>
Micros ToLocal(Micros instant, const AnyZone& zone) {
  if (InfinitySign(instant) != 0) return instant;
  return CheckedTimestamp(Wide{instant} + (zone.OffsetAt(instant) * kOneSecond));
}
template <typename AnyZone>
Micros ToInstant(Micros local, const AnyZone& zone) {
  if (InfinitySign(local) != 0) return local;
  const WallClock clock = WallClock::Of(local, 0);
  return clock.At(zone.OffsetOf(clock));
}
/// The zone of AT TIME ZONE INTERVAL '...'.
ZoneSpec IntervalZone(const Interval& east);

Micros RoundTimestamp(Micros timestamp, int digits);

Days AddDays(Days date, std::int64_t days);
int DaysBetween(Days later, Days earlier);
Micros Combine(Days date, Micros time);
Micros AddToTime(Micros time, const Interval& span, int sign);
Micros Add(Micros timestamp, const Interval& span, const Zone& zone);
Interval Difference(Micros later, Micros earlier);
Interval Age(Micros later, Micros earlier, const Zone& zone);

Micros Truncate(Micros timestamp, Unit unit, const Zone& zone);
Micros Bin(const Interval& stride, Micros timestamp, Micros origin);

Days MakeDate(int year, int month, int day);
Micros MakeTime(int hour, int minute, double second);
/// The zone that make_timestamptz takes, where +02 is east of Greenwich.
ZoneSpec OffsetOrZone(std::string_view name, const Zone& session);
Micros FromEpoch(double seconds);

std::vector<Micros> Series(Micros first, Micros last, const Interval& step, const Zone& zone);

}  // namespace lakekey::sql::postgres::times
