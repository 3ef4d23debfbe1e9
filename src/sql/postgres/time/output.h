#pragma once

#include <cstdint>
#include <string>

#include "sql/postgres/time/values.h"

// The text of values, under DateStyle ISO and IntervalStyle postgres.
namespace lakekey::sql::postgres::times {

class Zone;

void AppendDate(std::string& out, Days date);
void AppendTime(std::string& out, Micros time);
void AppendTimestamp(std::string& out, Micros timestamp);
void AppendTimestampTz(std::string& out, Micros instant, const Zone& zone);
void AppendInterval(std::string& out, const Interval& span);

/// As JSON has it: 2024-03-05T14:07:00+01:00. `zone` is null for a timestamp without one.
void AppendJsonTimestamp(std::string& out, Micros timestamp, const Zone* zone);

/// +01, -03:30 or +00:09:21.
void AppendOffset(std::string& out, std::int64_t seconds_east);
/// With zeros in front up to `width` digits.
void AppendPadded(std::string& out, std::uint64_t number, int width);

}  // namespace lakekey::sql::postgres::times
