#include "sql/postgres/time/zone.h"

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <map>
#include <mutex>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "sql/postgres/error.h"
#include "sql/postgres/time/cursor.h"
#include "sql/postgres/time/input.h"
#include "sql/postgres/time/output.h"

// libstdc++ asks this function where tzdata.zi is, and without the file uses a copy of its own.
// By default it takes the system's, which may be years old. Ours is in share/ beside libstdc++'s
// folder, both in a conda environment and in the wheel.
namespace __gnu_cxx {
const char* zoneinfo_dir_override() {
  static const std::string kFolder = [] {
    Dl_info library{};
    if (dladdr(dlsym(RTLD_NEXT, "__cxa_demangle"), &library) == 0) return std::string();
    return (std::filesystem::path(library.dli_fname).parent_path() / "../share/zoneinfo").string();
  }();
  return kFolder.c_str();
}
}  // namespace __gnu_cxx

namespace lakekey::sql::postgres::times {
namespace {

constexpr std::int64_t kCycleSeconds = types::kDaysIn400Years * types::kSecondsPerDay;
constexpr std::int64_t kTableBegin = types::ToDays({1800, 1, 1}) * types::kSecondsPerDay;
constexpr std::int64_t kTableEnd = types::ToDays({Zone::kLastYear, 7, 1}) * types::kSecondsPerDay;
constexpr int kBucketBits = 23;  // 97 days, in which most zones change at most once.
constexpr std::size_t kMaxZoneName = 255;
constexpr std::size_t kMaxZones = 5'000;

// Each name in lower case, with its usual spelling.
const std::map<std::string, std::string_view>& IanaNames() {
  static const auto kNames = [] {
    std::map<std::string, std::string_view> names;
    const std::chrono::tzdb& database = std::chrono::get_tzdb();
    for (const auto& zone : database.zones) names[Lower(zone.name())] = zone.name();
    for (const auto& link : database.links) names[Lower(link.name())] = link.name();
    return names;
  }();
  return kNames;
}

std::vector<Zone::Period> IanaPeriods(std::string_view name) {
  const std::chrono::time_zone& zone = *std::chrono::locate_zone(name);
  std::vector<Zone::Period> periods;
  for (std::int64_t at = kTableBegin; at < NewYear(Zone::kLastYear + 1) * types::kSecondsPerDay;) {
    const auto info = zone.get_info(std::chrono::sys_seconds(std::chrono::seconds(at)));
    Zone::Period period{.offset = static_cast<int>(info.offset.count()),
                        .is_dst = info.save.count() != 0,
                        .abbreviation = info.abbrev};
    if (!periods.empty()) period.begin = at;
    periods.push_back(std::move(period));
    at = std::max<std::int64_t>(at + 1, info.end.time_since_epoch().count());
  }
  return periods;
}

std::optional<Zone> MakeZone(const std::string& lower) {
  if (const auto iana = IanaNames().find(lower); iana != IanaNames().end()) {
    return Zone(std::string(iana->second), IanaPeriods(iana->second), false);
  }
  std::string rule = Uppercase(lower);
  auto periods = PosixPeriods(rule);
  if (!periods) return std::nullopt;
  return Zone(std::move(rule), std::move(*periods), true);
}

[[noreturn]] void ThrowBadSetting(std::string_view setting, const char* hint) {
  throw PgError(PgError::kBadValue, Str(R"(invalid value for parameter "TimeZone": "{}")", setting),
                hint);
}

std::optional<double> SecondsInSetting(std::string_view setting) {
  constexpr std::string_view kPrefix = "interval";
  if (!EqualsIgnoreCase(setting.substr(0, kPrefix.size()), kPrefix)) {
    const auto hours = ParseWhole<double>(setting.substr(setting.starts_with('+') ? 1 : 0));
    return hours ? std::optional(*hours * 3600) : std::nullopt;
  }
  const std::string_view quoted = Trim(setting.substr(kPrefix.size()));
  if (!quoted.starts_with('\'')) return std::nullopt;
  const Interval span = ParseInterval(Unquote(quoted));
  if (span.months != 0 || span.days != 0) ThrowBadSetting(setting, "give no months or days");
  return static_cast<double>(span.micros) / kOneSecond;
}

}  // namespace

Zone::Zone(std::string name, std::vector<Period> periods, bool is_cyclic)
    : name_(std::move(name)),
      periods_(std::move(periods)),
      is_cyclic_(is_cyclic),
      is_fixed_(std::ranges::count(periods_, periods_[0].offset, &Period::offset) ==
                std::ssize(periods_)) {
  for (const Period& period : periods_) {
    const auto is_alike = [&](const Period& kind) {
      return kind.offset == period.offset && kind.is_dst == period.is_dst &&
             kind.abbreviation == period.abbreviation;
    };
    if (std::ranges::none_of(kinds_, is_alike)) kinds_.push_back(period);
  }
  if (periods_.size() == 1) return;
  std::uint16_t index = 0;
  for (std::int64_t at = kTableBegin; at < kTableEnd; at += 1 << kBucketBits) {
    while (index + 1U < periods_.size() && periods_[index + 1].begin <= at) ++index;
    first_in_bucket_.push_back(index);
  }
}

const Zone& Zone::Utc() {
  static const Zone kUtc("UTC", {{.abbreviation = "UTC"}}, false);
  return kUtc;
}

const Zone* Zone::Find(std::string_view name) {
  if (name.size() > kMaxZoneName) return nullptr;
  const std::string lower = Lower(name);
  if (lower == "utc") return &Utc();
  static std::mutex mutex;
  static std::map<std::string, Zone> zones;
  const std::scoped_lock lock(mutex);
  if (const auto known = zones.find(lower); known != zones.end()) return &known->second;
  std::optional<Zone> zone = MakeZone(lower);
  if (!zone) return nullptr;
  if (zones.size() == kMaxZones) {
    throw PgError(PgError::kLimit, Str("a connection may use {} time zones", kMaxZones),
                  "connect again");
  }
  return &zones.emplace(lower, std::move(*zone)).first->second;
}

const Zone& Zone::Get(std::string_view name) {
  thread_local const Zone* last = nullptr;
  if (last != nullptr && last->name_ == name) return *last;
  last = Find(name);
  if (last == nullptr) {
    throw PgError(PgError::kBadValue, Str("time zone \"{}\" not recognized", name));
  }
  return *last;
}

const Zone& Zone::Fixed(std::int64_t offset) {
  std::string text;
  AppendOffset(text, offset);
  return Get(Str("<{}>{}{}", text, offset < 0 ? '+' : '-', text.substr(1)));
}

std::int64_t Zone::InTable(std::int64_t seconds) const {
  if (seconds < kTableEnd && !is_cyclic_) return seconds;
  return kTableEnd - kCycleSeconds + FloorRemainder(seconds - kTableEnd, kCycleSeconds);
}

std::size_t Zone::IndexAt(std::int64_t seconds) const {
  if (seconds < kTableBegin || periods_.size() == 1) return 0;
  std::size_t index = first_in_bucket_[(seconds - kTableBegin) >> kBucketBits];
  while (index + 1 < periods_.size() && periods_[index + 1].begin <= seconds) ++index;
  return index;
}

int Zone::OffsetOf(const WallClock& clock) const {
  if (is_fixed_) return periods_[0].offset;
  // No offset reaches a day, so the change that matters is the first since a day before.
  const std::int64_t day_before = InTable(clock.seconds() - types::kSecondsPerDay);
  const std::size_t index = IndexAt(day_before);
  if (index + 1 == periods_.size()) return periods_[index].offset;
  const Period& next = periods_[index + 1];
  const bool is_after = day_before + types::kSecondsPerDay - next.offset >= next.begin;
  return is_after ? next.offset : periods_[index].offset;
}

void LoadZones() { IanaNames(); }

std::vector<std::string_view> ZoneNames() {
  std::vector<std::string_view> names;
  for (const auto& [lower, name] : IanaNames()) names.push_back(name);
  return names;
}

const Zone& SessionZone(std::string_view setting) {
  if (const auto seconds = SecondsInSetting(setting)) {
    if (std::abs(*seconds) < 7 * types::kSecondsPerDay) {
      return Zone::Fixed(static_cast<std::int64_t>(*seconds));
    }
    ThrowBadSetting(setting, "give an offset of less than a week");
  }
  const Zone* zone = Zone::Find(setting);
  if (zone == nullptr) ThrowBadSetting(setting, "give a name such as 'Europe/Paris'");
  if (zone->OffsetAt(kYear2000 * kOneDay) % 60 != 0) ThrowBadSetting(setting, "give whole minutes");
  return *zone;
}

}  // namespace lakekey::sql::postgres::times
