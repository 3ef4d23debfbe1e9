#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "sql/postgres/casts.h"
#include "sql/postgres/time/input.h"
#include "sql/postgres/time/routine_table.h"
#include "sql/postgres/time/timestamps.h"

namespace lakekey::sql::postgres {
namespace times {
namespace {

void RefuseTimeTz(Kind kind) {
  if (kind == Kind::kTimeTz) Refuse("time with time zone", "use time, or timestamp with time zone");
}

Value TimeInput(std::string_view text, const Type& type, Environment& environment) {
  RefuseTimeTz(type.kind);
  const InputContext context{Zone::Get(environment.time_zone),
                             [&] { return Now(environment).micros; }};
  switch (type.kind) {
    case Kind::kDate:
      return Constant(datum::Date{ParseDate(text, context)});
    case Kind::kTime:
      return Constant(datum::Time{ParseTime(text, context)});
    case Kind::kTimestamp:
      return Constant(datum::Timestamp{ParseTimestamp(text, context)});
    case Kind::kTimestampTz:
      return Constant(datum::TimestampTz{ParseTimestampTz(text, context)});
    default:
      return Constant(ParseInterval(text, type.modifier));
  }
}

Value TimeToText(const Value& value, Environment& environment) {
  return Compute("cast_text", {value}, environment);
}

Value TimeCast(const Value& value, Kind to, Environment& environment) {
  RefuseTimeTz(to);
  return Compute(Str("cast_{}", Type(to).info().name), {value}, environment);
}

Value TimeFromText(const Value& text, const Type& type, Environment& environment) {
  return TimeCast(text, type.kind, environment);
}

Value TimeFit(const Value& value, std::int32_t modifier, Environment& environment) {
  Value fitted = Compute("cast_fit", {value, IntValue(modifier)}, environment);
  fitted.type.modifier = modifier;
  return fitted;
}

// DuckDB's own order is another where an interval's parts differ in sign.
std::string TimeKey(const Value& value) {
  return value.type.Is(Kind::kInterval) ? Str("pg_time_cast_key({})", value.sql) : value.sql;
}

// Arrow holds an interval in nanoseconds, so a long one would overflow on its way there.
std::string TimeForClient(const Value& value, Environment& /*environment*/) {
  return value.type.Is(Kind::kInterval) ? Str("pg_time_finish_interval({})", value.sql) : value.sql;
}

// Whether every timestamp compares with the constant as it does with the constant's local time.
// That fails only for an instant that is as near to a change of the clocks as the change is large.
bool ComparesAsLocal(const Value& constant, const Zone& zone) {
  const Micros at = folding::Read<datum::TimestampTz>(constant).micros;
  if (InfinitySign(at) != 0) return true;
  const auto change_within = [&](std::int64_t seconds) {
    const std::int64_t middle = FloorDivide(at, kOneSecond);
    return std::abs(zone.PeriodAt(middle + seconds).offset -
                    zone.PeriodAt(middle - seconds).offset);
  };
  return change_within(change_within(2 * types::kSecondsPerDay) + 1) == 0;
}

bool IsMidnight(const Value& constant, const Zone& /*zone*/) {
  return TimeOf(folding::Read<datum::Timestamp>(constant).micros, Zone::Utc()).value_or(0) == 0;
}

// Casts the operands of the kind `from` down to `to`, if all are constants that allow it.
void NarrowConstants(Values& operands, Kind from, Kind to,
                     bool (*allows)(const Value&, const Zone&), Environment& environment) {
  const auto can_narrow = [&](const Value& operand) {
    return !operand.type.Is(from) || operand.is_null ||
           (operand.literal && allows(operand, Zone::Get(environment.time_zone)));
  };
  if (!std::ranges::all_of(operands, can_narrow)) return;
  for (Value& operand : operands) {
    if (operand.type.Is(from)) operand = Cast(operand, to, environment);
  }
}

// Columns stay bare wherever they can, for file skipping and the guard.
void TimeAlign(Values& operands, Environment& environment) {
  const auto widest = [&] {
    return std::ranges::max(operands, {}, [](const Value& value) { return value.type.kind; })
        .type.kind;
  };
  if (widest() == Kind::kTimestampTz) {
    NarrowConstants(operands, Kind::kTimestampTz, Kind::kTimestamp, ComparesAsLocal, environment);
  }
  if (widest() == Kind::kTimestamp) {
    NarrowConstants(operands, Kind::kTimestamp, Kind::kDate, IsMidnight, environment);
  }
  const Kind common = widest();
  const bool duckdb_agrees = common == Kind::kTimestamp ||
                             (common == Kind::kTimestampTz && environment.time_zone == "UTC");
  for (Value& operand : operands) {
    if (operand.IsConstant() || !duckdb_agrees) operand = Cast(operand, common, environment);
  }
}

}  // namespace
}  // namespace times

const Conversions& TimeConversions() {
  static constexpr Conversions kConversions = {.input = times::TimeInput,
                                               .from_text = times::TimeFromText,
                                               .to_text = times::TimeToText,
                                               .cast = times::TimeCast,
                                               .fit = times::TimeFit,
                                               .key = times::TimeKey,
                                               .align = times::TimeAlign,
                                               .for_client = times::TimeForClient};
  return kConversions;
}

}  // namespace lakekey::sql::postgres
