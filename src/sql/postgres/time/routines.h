#pragma once

#include <string_view>

#include "sql/postgres/environment.h"
#include "sql/postgres/runtime/datum.h"
#include "sql/postgres/value.h"

// The functions of this folder, as translations call them.
namespace lakekey::sql::postgres::times {

Value Constant(datum::Date date);
Value Constant(datum::Time time);
Value Constant(datum::Timestamp timestamp);
Value Constant(datum::TimestampTz instant);
Value Constant(const datum::Interval& span);

/// A call of the runtime's pg_time_`name`, chosen by the arguments' types. One that has a further
/// parameter gets the session's time zone. Of constants, it gives the result as a constant.
Value Compute(std::string_view name, Values args, Environment& environment);

/// The transaction's start, which makes the translation one that cannot be reused.
datum::TimestampTz Now(Environment& environment);

/// A timestamp of either kind as a JSON string holds it.
Value JsonText(const Value& timestamp, Environment& environment);

}  // namespace lakekey::sql::postgres::times
