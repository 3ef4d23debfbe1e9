#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "sql/postgres/time/values.h"

namespace lakekey::sql::postgres::times {

/// What date_trunc, extract and an interval's text can name.
enum class Unit : std::uint8_t {
  // In order of size.
  kMicrosecond,
  kMillisecond,
  kSecond,
  kMinute,
  kHour,
  kDay,
  kWeek,
  kMonth,
  kQuarter,
  kYear,
  kDecade,
  kCentury,
  kMillennium,

  kTimezone,
  kTimezoneHour,
  kTimezoneMinute,

  // These are the labels of a date's text, and not units of an interval.
  kDayOfWeek,
  kIsoDayOfWeek,
  kDayOfYear,
  kIsoYear,
  kJulian,
  kEpoch,
};

/// Of a unit up to kDay.
constexpr Micros MicrosIn(Unit unit) {
  return std::to_array<Micros>(
      {1, 1000, kOneSecond, kOneMinute, kOneHour, kOneDay})[static_cast<int>(unit)];
}
/// Of a unit from kMonth to kMillennium.
constexpr int MonthsIn(Unit unit) {
  return std::array{
      1, 3, 12, 120, 1200, 12'000}[static_cast<int>(unit) - static_cast<int>(Unit::kMonth)];
}

/// `word` is in lower case. Only its first ten letters count.
std::optional<Unit> FindUnit(std::string_view word);
/// The labels that a date's text may have, which extract takes too.
std::optional<Unit> FindLabel(std::string_view word);

/// A unit for date_trunc or for extract, in any case. They throw if there is none, and name `type`.
Unit TruncationUnit(std::string_view name, std::string_view type);
Unit ExtractionUnit(std::string_view name, std::string_view type);

[[noreturn]] void ThrowUnsupportedUnit(Unit unit, std::string_view type);

}  // namespace lakekey::sql::postgres::times
