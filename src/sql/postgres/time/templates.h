#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sql/postgres/time/values.h"

// to_char, to_date and to_timestamp, in the C locale.
namespace lakekey::sql::postgres::times {

class Zone;

/// Nothing for an infinite value or an empty template. `zone` is null for a timestamp without one.
std::optional<std::string> ToChar(Micros timestamp, std::string_view format, const Zone* zone);
std::optional<std::string> ToChar(const Interval& span, std::string_view format);

Days ToDate(std::string_view text, std::string_view format, const Zone& session);
Micros ToTimestamp(std::string_view text, std::string_view format, const Zone& session);

enum class Field : std::uint8_t {
  // Numbers.
  kHour24,
  kHour12,
  kMinute,
  kSecond,
  kMillisecond,
  kMicrosecond,
  kFraction,
  kSecondOfDay,
  kYear,
  kGroupedYear,
  kCentury,
  kQuarter,
  kMonth,
  kWeekOfYear,
  kWeekOfMonth,
  kDayOfYear,
  kDayOfMonth,
  kDayOfWeek,
  kJulianDay,
  kOffsetMinutes,

  kOffsetHours,
  kOffset,
  kZone,
  kMeridiem,
  kEra,
  kMonthName,
  kDayName,
  kRomanMonth,
  kFixedFormat,
};

/// A keyword of a template, such as HH24.
struct Pattern {
  enum Calendar : std::uint8_t { kAny, kGregorian, kIso };

  std::string_view name;
  Field field;
  int width = 0;  ///< Its digits, or the letters of a name that is cut or padded.
  Calendar calendar = kAny;

  bool is_number() const { return field <= Field::kOffsetMinutes; }
};

struct TemplateItem {
  const Pattern* pattern = nullptr;  ///< Null for a character.
  std::string text;                  ///< As it was spelled, which gives a name its case.
  bool is_separator = false;         ///< A space or punctuation, outside quotes.
  bool is_trimmed = false;           ///< FM
  bool is_translated = false;        ///< TM
  char ordinal = 0;                  ///< The T of TH or the t of th.
};

/// The result lasts until the thread's next call.
const std::vector<TemplateItem>& ParseTemplate(std::string_view format);

inline constexpr std::array<std::string_view, 12> kRomanMonths = {
    "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"};

}  // namespace lakekey::sql::postgres::times
