#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sql/postgres/time/zone.h"

namespace lakekey::sql::postgres::times {

/// What a value or AT TIME ZONE names: an offset, a zone, or an abbreviation such as MSK whose
/// offset has changed in its zone's history.
struct ZoneSpec {
  int offset = 0;
  bool is_dst = false;
  const Zone* zone = nullptr;  ///< Null for an offset.
  std::string abbreviation;

  int OffsetAt(Micros instant) const;
  int OffsetOf(const WallClock& clock) const;
  const Zone& AsZone() const { return zone != nullptr ? *zone : Zone::Fixed(offset); }
};

/// An abbreviation that the session's zone has used means what it meant there. Others mean what
/// they do in PostgreSQL's default set.
std::optional<ZoneSpec> FindAbbreviation(std::string_view name, const Zone& session);

/// An abbreviation or else a zone, or it throws. The result lasts until the thread's next call.
const ZoneSpec& ResolveZone(std::string_view name, const Zone& session);

}  // namespace lakekey::sql::postgres::times
