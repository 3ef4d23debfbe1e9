#pragma once

#include <cstdint>

#include "sql/postgres/time/units.h"
#include "sql/postgres/time/values.h"

namespace lakekey::sql::postgres::times {

/// What intervals are compared by: a month has 30 days, and a day 24 hours.
inline Wide Length(const Interval& span) {
  return (((Wide{span.months} * kDaysInMonth) + span.days) * kOneDay) + span.micros;
}

/// The sign of the sum of two values, by their InfinitySign. Opposite infinities throw.
int SumOfInfinities(int a, int b, std::string_view type);

Interval Negate(const Interval& span);
Interval Add(const Interval& a, const Interval& b);
Interval Subtract(const Interval& a, const Interval& b);
Interval Multiply(const Interval& span, double factor);
Interval Divide(const Interval& span, double divisor);

Interval JustifyHours(const Interval& span);
Interval JustifyDays(const Interval& span);
Interval Justify(const Interval& span);

Interval MakeInterval(int years, int months, int weeks, int days, int hours, int minutes,
                      double seconds);

/// To `digits` places of a second, halves away from zero.
Wide RoundSeconds(Wide micros, int digits);

/// Of a type's modifier: the smallest field that it keeps, and whether it is MINUTE TO SECOND.
Unit LastField(std::int32_t modifier);
bool IsMinuteToSecond(std::int32_t modifier);
Interval ApplyModifier(const Interval& span, std::int32_t modifier);

Interval Truncate(const Interval& span, Unit unit);

}  // namespace lakekey::sql::postgres::times
