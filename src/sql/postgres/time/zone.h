#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sql/postgres/time/civil.h"

namespace lakekey::sql::postgres::times {

/// A time zone's offsets, in seconds east of Greenwich. It is immutable, and lasts as long as the
/// process.
class Zone {
 public:
  struct Period {
    std::int64_t begin = std::numeric_limits<std::int64_t>::min();  ///< Seconds since 1970.
    int offset = 0;
    bool is_dst = false;
    std::string abbreviation;
  };

  /// Periods must be given up to the end of this year. The last 400 years repeat from then on.
  static constexpr int kLastYear = 2500;

  /// If `is_cyclic`, those 400 years also stand for all earlier ones.
  Zone(std::string name, std::vector<Period> periods, bool is_cyclic);

  static const Zone& Utc();
  /// A name of the IANA database in any case, or a POSIX rule such as "UTC+2". Null for any other.
  static const Zone* Find(std::string_view name);
  /// As Find, but it throws, and is quick when a thread asks for the same name again.
  static const Zone& Get(std::string_view name);
  static const Zone& Fixed(std::int64_t offset);

  const std::string& name() const { return name_; }
  const std::vector<Period>& periods() const { return periods_; }
  /// One period for each offset and abbreviation that the zone has had.
  const std::vector<Period>& kinds() const { return kinds_; }
  /// Whether it has only ever had one offset.
  bool is_fixed() const { return is_fixed_; }

  const Period& PeriodAt(std::int64_t seconds) const { return periods_[IndexAt(InTable(seconds))]; }
  int OffsetAt(Micros instant) const {
    return is_fixed_ ? periods_[0].offset : PeriodAt(FloorDivide(instant, kOneSecond)).offset;
  }
  /// A reading that was skipped has the offset before the change, and a repeated one that after.
  int OffsetOf(const WallClock& clock) const;

  WallClock Read(Micros instant) const { return WallClock::Of(instant, OffsetAt(instant)); }
  Micros Instant(const WallClock& clock) const { return clock.At(OffsetOf(clock)); }

 private:
  std::int64_t InTable(std::int64_t seconds) const;
  std::size_t IndexAt(std::int64_t seconds) const;

  std::string name_;
  std::vector<Period> periods_;
  std::vector<Period> kinds_;
  std::vector<std::uint16_t> first_in_bucket_;
  bool is_cyclic_;
  bool is_fixed_;
};

/// Reads the IANA database, as the first Find otherwise does. A server calls it before it forks.
void LoadZones();

/// All names of the IANA database.
std::vector<std::string_view> ZoneNames();

/// The zone that a value of the setting TimeZone stands for: what Find takes, a number of hours
/// east, or INTERVAL '...'. Throws for any other.
const Zone& SessionZone(std::string_view setting);

/// The periods of a POSIX rule in upper case, for the last 400 years of a Zone.
std::optional<std::vector<Zone::Period>> PosixPeriods(std::string_view rule);

}  // namespace lakekey::sql::postgres::times
