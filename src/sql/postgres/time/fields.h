#pragma once

#include <cstdint>
#include <optional>

#include "sql/postgres/time/units.h"
#include "sql/postgres/time/values.h"

// extract and date_part.
namespace lakekey::sql::postgres::times {

class Zone;

/// The decimal places of a field. Those of a date have none.
int FieldScale(Unit unit);

/// A field of a finite value, without its decimal point. `zone` is null for a timestamp without
/// one. The Julian day of a timestamp is only the whole day.
std::int64_t DateField(Days date, Unit unit);
std::int64_t TimeField(Micros time, Unit unit);
std::int64_t TimestampField(Micros timestamp, Unit unit, const Zone* zone);
Wide IntervalField(const Interval& span, Unit unit);

/// Whether the field of an infinite value is infinite too. Otherwise it is NULL.
bool IsUnboundedField(Unit unit);
bool IsUnboundedIntervalField(Unit unit);

/// date_part, which rounds as PostgreSQL's floating-point arithmetic does.
double TimePart(Micros time, Unit unit);
std::optional<double> TimestampPart(Micros timestamp, Unit unit, const Zone* zone);
std::optional<double> IntervalPart(const Interval& span, Unit unit);

}  // namespace lakekey::sql::postgres::times
