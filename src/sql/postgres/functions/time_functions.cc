#include <array>
#include <chrono>
#include <utility>

#include "base/error.h"
#include "sql/postgres/functions/function.h"
#include "sql/postgres/numbers/values.h"
#include "sql/postgres/time/fields.h"
#include "sql/postgres/time/routines.h"

namespace lakekey::sql::postgres {
namespace {

using times::Compute;
using times::Unit;

bool IsInstant(const Value& value) { return value.type.Is(Kind::kTimestampTz); }

Value DateAsTimestamp(const Value& value, Environment& environment) {
  return value.type.Is(Kind::kDate) ? Cast(value, Kind::kTimestamp, environment) : value;
}

Value TimeRoutine(Call& call) { return Compute(call.name, call.args, call.environment); }

Value TimeOperator(Call& call) {
  Values& args = call.args;
  // The runtime has one order of the operands of + and *: a date or a time first, a number last.
  if (call.name != "-" && args[1].type.Is(Kind::kDate, Kind::kInterval) &&
      (args[0].type.kind > args[1].type.kind || args[0].type.kind < Kind::kDate)) {
    std::swap(args[0], args[1]);
  }
  if (args.back().type.Is(Kind::kInterval)) args[0] = DateAsTimestamp(args[0], call.environment);
  const std::array names = {"add", "subtract", "multiply", "divide"};
  return Compute(names.at(std::string_view("+-*/").find(call.name)), args, call.environment);
}

// For a function whose last argument is a time zone to use in place of the session's.
Value InGivenZone(Call& call) {
  if (call.args.back().type.Is(Kind::kText)) {
    call.args.back() = Compute("zone_rules", {call.args.back()}, call.environment);
  }
  const bool is_shift = call.name == "date_add" || call.name == "date_subtract";
  return Compute(call.name.substr(is_shift ? call.name.find('_') + 1 : 0), call.args,
                 call.environment);
}

Value TimeSeries(Call& call) { return Relabel(InGivenZone(call), call[0].type.kind); }

Value AtLocal(Call& call) {
  return Cast(call[0], IsInstant(call[0]) ? Kind::kTimestamp : Kind::kTimestampTz,
              call.environment);
}

Value CurrentTimeValue(Call& call) {
  Environment& environment = call.environment;
  datum::TimestampTz now = times::Now(environment);
  if (call.name == "statement_timestamp") now = {environment.statement_start};
  if (call.name == "clock_timestamp") {
    now = {std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1)};
  }
  const Kind kind = call.name == "current_date"     ? Kind::kDate
                    : call.name == "localtime"      ? Kind::kTime
                    : call.name == "localtimestamp" ? Kind::kTimestamp
                                                    : Kind::kTimestampTz;
  const Value value = Cast(times::Constant(now), kind, environment);
  return call.args.empty() ? value : Compute("cast_fit", {value, call[0]}, environment);
}

Value AgeToday(Call& call) {
  Environment& environment = call.environment;
  const Value today = Cast(times::Constant(times::Now(environment)), Kind::kDate, environment);
  return Compute("age", {Cast(today, call[0].type.kind, environment), call[0]}, environment);
}

Value DateAndTimeOfDay(Call& call) {
  return Cast(Compute("add", call.args, call.environment), *Type::Named(call.name),
              call.environment);
}

Value MakeInstant(Call& call) {
  constexpr std::size_t kParts = 6;
  Environment& environment = call.environment;
  const Value local =
      Compute("make_timestamp", {call.args.begin(), call.args.begin() + kParts}, environment);
  if (call.size() == kParts) return Cast(local, Kind::kTimestampTz, environment);
  return Compute("in_written_zone", {local, call[kParts]}, environment);
}

Value DatePart(Call& call) {
  return Compute("date_part", {call[0], DateAsTimestamp(call[1], call.environment)},
                 call.environment);
}

// A count of units of the last decimal place, as a DECIMAL.
Value ScaledField(const Value& count, int digits, int scale) {
  const Type whole = Type::Decimal(digits, 0);
  Value value = Splice(whole, "CAST($1 AS $2)", {count, Verbatim(DuckDbName(whole))});
  if (scale == 0) return value;
  const Type type = Type::Decimal(digits + scale + 1, scale);
  return Splice(type, "CAST($1 * $2 AS $3)",
                {value, Verbatim(Str("0.{:0{}}", 1, scale)), Verbatim(DuckDbName(type))});
}

Value FractionalJulianDay(const Value& unit, const Value& timestamp, Environment& environment) {
  const auto field = [&](const Value& name, const Value& of) {
    return Cast(Compute("extract", {name, of}, environment), Kind::kNumeric, environment);
  };
  const Value micros = field(TextValue("epoch"), Cast(timestamp, Kind::kTime, environment));
  const Value fraction = Apply("/", {micros, IntValue(times::kOneDay, Kind::kInt8)}, environment);
  return Apply("+", {field(unit, timestamp), fraction}, environment);
}

// The unit decides the scale, and so DuckDB's type.
Value ExtractField(Call& call) {
  Environment& environment = call.environment;
  const Value& source = call[1];
  if (call.HasNull()) return Null(Kind::kNumeric);
  if (!call[0].literal) Refuse("extract with a field that is no constant", "use date_part");
  const Unit unit = times::ExtractionUnit(*call[0].literal, Spelling(source.type));
  const bool is_date = source.type.Is(Kind::kDate);
  if (source.literal && source.literal->ends_with("infinity")) {
    if (is_date) times::DateField(0, unit);  // Throws for a field that dates lack.
    return Cast(DatePart(call), Kind::kNumeric, environment);
  }
  if (unit == Unit::kJulian && source.type.Is(Kind::kTimestamp, Kind::kTimestampTz)) {
    return Let({source}, 2, [&](const Values& bound) {
      return FractionalJulianDay(call[0], bound[0], environment);
    });
  }
  const int digits = unit != Unit::kEpoch ? 10 : is_date ? 15 : 19;
  return ScaledField(Compute("extract", call.args, environment), digits,
                     is_date ? 0 : times::FieldScale(unit));
}

// A period may be given by its start and its length.
Value Overlaps(Call& call) {
  const auto overlaps = [&](Values ends) {
    for (const int i : {1, 3}) {
      if (ends[i].type.Is(Kind::kInterval)) {
        ends[i] = Compute("add", {ends[i - 1], ends[i]}, call.environment);
      }
    }
    return Compute("overlaps", ends, call.environment);
  };
  return Let(call.args, 2, overlaps);
}

Value SumOfIntervals(Call& call) {
  return RuntimeAggregate(call, Kind::kInterval, "pg_time_" + call.name, call.args);
}

constexpr auto kTimeFunctions = std::to_array<Function>({
    {"+ -", "date, int4", TimeOperator},
    {"+ -", "date|time|timestamp|timestamptz|interval, interval", TimeOperator},
    {"+", "int4|time, date", TimeOperator},
    {"+", "date, time", TimeOperator},
    {"+", "interval, date|time|timestamp|timestamptz", TimeOperator},
    {"-", "date, date", TimeOperator},
    {"-", "time, time", TimeOperator},
    {"-", "timestamp, timestamp", TimeOperator},
    {"-", "timestamptz, timestamptz", TimeOperator},
    {"-", "interval", TimeOperator},
    {"* /", "interval, float8", TimeOperator},
    {"*", "float8, interval", TimeOperator},
    {"date_add date_subtract", "timestamptz, interval", InGivenZone},
    {"date_add date_subtract", "timestamptz, interval, text", InGivenZone},
    {"age", "timestamp, timestamp", TimeRoutine},
    {"age", "timestamptz, timestamptz", TimeRoutine},
    {"age", "timestamp|timestamptz", AgeToday},
    {"justify_days justify_hours justify_interval", "interval", TimeRoutine},
    {"isfinite", "date|timestamp|timestamptz|interval", TimeRoutine},
    {"overlaps", "time, time|interval, time, time|interval", Overlaps},
    {"overlaps", "timestamp, timestamp|interval, timestamp, timestamp|interval", Overlaps},
    {"overlaps", "timestamptz, timestamptz|interval, timestamptz, timestamptz|interval", Overlaps},

    {"now transaction_timestamp statement_timestamp clock_timestamp current_date", "",
     CurrentTimeValue},
    {"current_timestamp localtime localtimestamp", "", CurrentTimeValue},
    {"current_timestamp localtime localtimestamp", "int4", CurrentTimeValue},
    {"timezone", "text|interval, timestamp|timestamptz", TimeRoutine},
    {"timezone", "timestamp|timestamptz", AtLocal},

    {"extract", "text, date|time|timestamp|timestamptz|interval", ExtractField},
    {"date_part", "text, date|time|timestamp|timestamptz|interval", DatePart},
    {"date_trunc", "text, timestamp|timestamptz|interval", TimeRoutine},
    {"date_trunc", "text, timestamptz, text", InGivenZone},
    {"date_bin", "interval, timestamp, timestamp", TimeRoutine},
    {"date_bin", "interval, timestamptz, timestamptz", TimeRoutine},

    {"make_date", "year int4, month int4, day int4", TimeRoutine},
    {"make_time", "hour int4, min int4, sec float8", TimeRoutine},
    {"make_timestamp", "year int4, month int4, mday int4, hour int4, min int4, sec float8",
     TimeRoutine},
    {"make_timestamptz", "year int4, month int4, mday int4, hour int4, min int4, sec float8",
     MakeInstant},
    {"make_timestamptz",
     "year int4, month int4, mday int4, hour int4, min int4, sec float8, timezone text",
     MakeInstant},
    {"make_interval",
     "years int4=0, months int4=0, weeks int4=0, days int4=0, hours int4=0, mins int4=0, "
     "secs float8=0",
     TimeRoutine},
    {"timestamp timestamptz", "date, time", DateAndTimeOfDay},
    {"to_char", "timestamp|timestamptz|interval, text", TimeRoutine},
    {"to_date to_timestamp", "text, text", TimeRoutine},
    {"to_timestamp", "float8", TimeRoutine},

    {"sum avg", "interval", SumOfIntervals, kAggregate},
    {"generate_series", "timestamp, timestamp, interval", TimeSeries, kSet},
    {"generate_series", "timestamptz, timestamptz, interval", TimeSeries, kSet},
    {"generate_series", "timestamptz, timestamptz, interval, text", TimeSeries, kSet},

    // They take or give a time with a time zone.
    {"+", "date|interval, timetz"},
    {"+", "timetz, date"},
    {"+ -", "timetz, interval"},
    {"extract date_part timezone", "text, timetz"},
    {"timezone", "interval, timetz"},
    {"timezone", "timetz"},
    {"overlaps", "timetz, timetz, timetz, timetz"},
    {"current_time", ""},
    {"current_time", "int4"},
});

}  // namespace

FunctionTables TimeFunctions() { return {kTimeFunctions}; }

}  // namespace lakekey::sql::postgres
