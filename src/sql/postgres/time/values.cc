#include "sql/postgres/time/values.h"

#include "base/error.h"
#include "sql/postgres/error.h"

namespace lakekey::sql::postgres::times {

void ThrowOutOfRange(std::string_view what) {
  throw PgError("22008", Str("{} out of range", what));
}

void ThrowBeyondTimestamps(Wide micros) {
  constexpr Wide kYear294277 = Wide{106'762'940} * kOneDay;
  if (micros < 0 || micros >= kYear294277) ThrowOutOfRange("timestamp");
  throw PgError(PgError::kUnsupported, "a timestamp after 294247-01-10 is not supported",
                "use 'infinity'");
}

Days CheckedDate(std::int64_t days) {
  constexpr std::int64_t kYear5874898 = 2'147'483'494 - kJulianDayOf1970;
  if (days < -kJulianDayOf1970 || days >= kYear5874898) ThrowOutOfRange("date");
  return static_cast<Days>(days);
}

Interval CheckedInterval(Wide months, Wide days, Wide micros) {
  const Interval span{static_cast<std::int32_t>(months), static_cast<std::int32_t>(days),
                      static_cast<Micros>(micros)};
  if (span.months != months || span.days != days || span.micros != micros ||
      InfinitySign(span) != 0) {
    ThrowOutOfRange("interval");
  }
  return span;
}

}  // namespace lakekey::sql::postgres::times
