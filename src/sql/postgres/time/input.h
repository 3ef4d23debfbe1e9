#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "sql/postgres/time/values.h"

// Values from the texts that PostgreSQL takes under DateStyle MDY. Any other is a PgError.
namespace lakekey::sql::postgres::times {

class Zone;

struct InputContext {
  const Zone& zone;
  /// For 'now', 'today' and the like, which are refused without it.
  std::function<Micros()> now;
};

Days ParseDate(std::string_view text, const InputContext& context);
Micros ParseTime(std::string_view text, const InputContext& context);
Micros ParseTimestamp(std::string_view text, const InputContext& context);
Micros ParseTimestampTz(std::string_view text, const InputContext& context);

/// `modifier` is that of a type such as INTERVAL DAY TO SECOND(3), as PostgreSQL encodes it.
Interval ParseInterval(std::string_view text, std::int32_t modifier = -1);

}  // namespace lakekey::sql::postgres::times
