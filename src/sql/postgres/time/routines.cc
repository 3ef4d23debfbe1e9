#include "sql/postgres/time/routines.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/postgres/casts.h"
#include "sql/postgres/time/input.h"
#include "sql/postgres/time/output.h"
#include "sql/postgres/time/routine_table.h"
#include "sql/postgres/time/zone.h"

namespace lakekey::sql::postgres {
namespace times {
namespace {

// DuckDB reads `plain`, if there is one, as the same value.
Value TimeConstant(Kind kind, std::string literal, std::string_view plain) {
  const TypeInfo type = Type(kind).info();
  return {.sql = plain.empty() ? Str("pg_time_cast_{}('{}', 'UTC')", type.name, literal)
                               : Str("CAST('{}' AS {})", plain, type.in_duckdb),
          .type = kind,
          .literal = std::move(literal)};
}

Value PointConstant(Kind kind, const std::string& text) {
  const bool has_usual_year = text.size() > 4 && text[4] == '-' && !text.ends_with("BC");
  return TimeConstant(kind, text, has_usual_year ? text : "");
}

bool TakesKinds(const Routine& routine, const Values& args) {
  const auto matches = [](const Value& arg, Kind kind) { return arg.type.Is(kind); };
  const std::span<const Kind> kinds = routine.parameters;
  const bool wants_zone = kinds.size() == args.size() + 1 && kinds.back() == Kind::kText;
  return std::ranges::equal(args, kinds.first(kinds.size() - (wants_zone ? 1 : 0)), matches);
}

}  // namespace

Value Constant(datum::Date date) {
  std::string text;
  AppendDate(text, date.days);
  return PointConstant(Kind::kDate, text);
}

Value Constant(datum::Time time) {
  std::string text;
  AppendTime(text, time.micros);
  return TimeConstant(Kind::kTime, text, text);
}

Value Constant(datum::Timestamp timestamp) {
  std::string text;
  AppendTimestamp(text, timestamp.micros);
  return PointConstant(Kind::kTimestamp, text);
}

Value Constant(datum::TimestampTz instant) {
  std::string text;
  AppendTimestampTz(text, instant.micros, Zone::Utc());
  return PointConstant(Kind::kTimestampTz, text);
}

Value Constant(const datum::Interval& span) {
  std::string text;
  AppendInterval(text, span);
  constexpr Micros kLong = 1'000'000 * kOneHour;
  constexpr std::int64_t kMany = 1'000'000'000;
  const bool is_usual = span.micros > -kLong && span.micros < kLong &&
                        std::max(std::llabs(span.months), std::llabs(span.days)) < kMany;
  return TimeConstant(Kind::kInterval, text, is_usual ? ReplaceAll(text, "+", "") : "");
}

namespace folding {

template <typename T>
T Read(const Value& constant) {
  const std::string& text = *constant.literal;
  const InputContext context{Zone::Utc()};
  if constexpr (std::is_same_v<T, std::string_view>) {
    return text;
  } else if constexpr (std::is_same_v<T, double>) {
    return std::strtod(text.c_str(), nullptr);
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(std::stoll(text));
  } else if constexpr (std::is_same_v<T, datum::Date>) {
    return {ParseDate(text, context)};
  } else if constexpr (std::is_same_v<T, datum::Time>) {
    return {ParseTime(text, context)};
  } else if constexpr (std::is_same_v<T, Interval>) {
    return ParseInterval(text);
  } else {
    return {ParseTimestampTz(text, context)};
  }
}

template std::string_view Read(const Value&);
template double Read(const Value&);
template std::int32_t Read(const Value&);
template datum::Date Read(const Value&);
template datum::Time Read(const Value&);
template datum::Timestamp Read(const Value&);
template datum::TimestampTz Read(const Value&);
template Interval Read(const Value&);

Value FloatConstant(double number, Environment& environment) {
  return Input(Str("{}", number), Kind::kFloat8, environment);
}

}  // namespace folding

Value Compute(std::string_view name, Values args, Environment& environment) {
  const std::string function = Str("pg_time_{}", name);
  const auto routine = std::ranges::find_if(Routines(), [&](const Routine& candidate) {
    return candidate.function.name == function && TakesKinds(candidate, args);
  });
  Require(routine != Routines().end(), "the runtime has each function that is translated");
  if (routine->parameters.size() > args.size()) args.push_back(TextValue(environment.time_zone));
  if (routine->fold != nullptr && std::ranges::all_of(args, &Value::IsConstant)) {
    return std::ranges::any_of(args, &Value::is_null) ? Null(routine->result)
                                                      : routine->fold(args, environment);
  }
  return {.sql = Str("{}({})", function, JoinSql(args)), .type = routine->result};
}

datum::TimestampTz Now(Environment& environment) {
  environment.reads_clock = true;
  return {environment.transaction_start};
}

Value JsonText(const Value& timestamp, Environment& environment) {
  return Compute("cast_json", {timestamp}, environment);
}

}  // namespace times

RuntimeTables TimeRuntime() {
  static const auto kFunctions = Map(times::Routines(), &times::Routine::function);
  return {kFunctions, times::IntervalAggregates()};
}

}  // namespace lakekey::sql::postgres
