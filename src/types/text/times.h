#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace lakekey::types {

/// How to read a date such as 01/02/03. A year of four digits or a month's name needs no order.
enum class DateOrder : std::uint8_t { kUnknown, kDayFirst, kMonthFirst, kYearFirst };

/// A date, a time of day or both, read from text.
struct DateTime {
  std::int64_t seconds = 0;  ///< Since 1970 or, without a date, since midnight. In UTC if zoned.
  std::int32_t nanos = 0;
  bool has_date = false;
  bool has_time = false;
  bool zoned = false;
  bool iso = false;            ///< The text is spelled as in ISO 8601 or SQL.
  bool order_matters = false;  ///< The DateOrder decided the day and the month.
  /// ISO spellings of one shape are equal only if their values are.
  std::uint32_t shape = 0;

  /// In units of 1 / `per_second` seconds, if that is exact and fits.
  std::optional<std::int64_t> Ticks(std::int64_t per_second) const;
};

/// With DateOrder::kUnknown, a date that reads as two different days is refused.
std::optional<DateTime> ParseDateTime(std::string_view text, DateOrder order);

}  // namespace lakekey::types
