#include "types/text/times.h"

#include <algorithm>
#include <array>
#include <limits>
#include <span>
#include <string>

#include "base/text.h"
#include "types/text/calendar.h"
#include "types/text/numbers.h"

namespace lakekey::types {
namespace {

constexpr std::array<std::string_view, 12> kMonths = {
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> kWeekdays = {
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};

struct Digits {
  std::int64_t value = 0;
  int count = 0;

  bool IsShort() const { return count == 1 || count == 2; }
  int small() const { return static_cast<int>(value); }
};

// Reads one date or time from left to right. Each step returns false if the text is not of its
// form.
class DateTimeParser {
 public:
  DateTimeParser(std::string_view text, DateOrder order) : rest_(text), order_(order) {}

  std::optional<DateTime> Parse() {
    const bool clock_only = At(1) == ':' || At(2) == ':';
    if (!clock_only) {
      if (!ReadDate() || !IsValidDate(date_)) return std::nullopt;
      datetime_.has_date = true;
      datetime_.seconds = ToDays(date_) * kSecondsPerDay;
      if (rest_.empty()) return datetime_;
      datetime_.shape = At(0) == 'T' ? 1 : 2;
      if (!Take('T') && !(IsDigit(At(1)) && Take(' '))) {
        datetime_.iso = false;
        if (!SkipAny(", t")) return std::nullopt;
        if (TakeWord("at")) SkipAny(" ");
      }
    }
    if (!ReadClock() || !ReadZone()) return std::nullopt;
    if (year_pending_ && !ReadLateYear()) return std::nullopt;
    if (!rest_.empty() || (clock_only && datetime_.zoned)) return std::nullopt;
    return datetime_;
  }

 private:
  char At(std::size_t i) const { return i < rest_.size() ? rest_[i] : '\0'; }

  bool Take(char c) {
    if (At(0) != c) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool SkipAny(std::string_view set) {
    const std::size_t count = std::min(rest_.find_first_not_of(set), rest_.size());
    rest_.remove_prefix(count);
    return count > 0;
  }

  bool TakeWord(std::string_view word) {
    if (!EqualsIgnoreCase(rest_.substr(0, word.size()), word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  Digits TakeDigits(int most) {
    Digits digits;
    for (; digits.count < most && IsDigit(At(digits.count)); ++digits.count) {
      digits.value = (digits.value * 10) + (rest_[digits.count] - '0');
    }
    rest_.remove_prefix(digits.count);
    return digits;
  }

  // The number, from 1, of the name that the next word spells or shortens; 0 if none.
  int TakeName(std::span<const std::string_view> names) {
    std::size_t size = 0;
    while (size < 10 && IsLetter(At(size))) ++size;
    if (size < 3) return 0;
    const std::string word = Lower(rest_.substr(0, size));
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (!names[i].starts_with(word)) continue;
      rest_.remove_prefix(size);
      return static_cast<int>(i) + 1;
    }
    return 0;
  }

  bool SetYear(Digits year) {
    // As POSIX strptime does, two digits stand for 1969 to 2068.
    const int century = year.value < 69 ? 2000 : 1900;
    date_.year = year.value + (year.count == 2 ? century : 0);
    return year.count == 2 || year.count == 4;
  }

  bool ReadDate() {
    if (IsLetter(At(0))) {
      if (TakeName(kWeekdays) != 0 && !SkipAny("., ")) return false;
      if (IsLetter(At(0))) return ReadMonthNameFirst();
    }
    const bool before_year_zero = Take('-');
    const bool has_sign = before_year_zero || Take('+');
    const Digits first = TakeDigits(11);
    if (has_sign || first.count > 4) {
      if (!has_sign && first.count == 8 && At(0) == 'T') {
        date_ = {first.value / 10'000, first.small() / 100 % 100, first.small() % 100};
        return true;
      }
      // Without its sign, a long year looks like a part number.
      if (!has_sign || first.count < 4 || At(0) != '-') return false;
      return ReadAfterYear(before_year_zero ? -first.value : first.value);
    }
    if (first.count == 4) return ReadAfterYear(first.value);
    if (!first.IsShort()) return false;
    const char separator = At(0);
    const bool numeric = (separator == '/' || separator == '-' || separator == '.');
    return numeric && IsDigit(At(1)) ? ReadNumericDate(first) : ReadDayThenName(first);
  }

  bool ReadAfterYear(std::int64_t year) {
    const char separator = At(0);
    if (!Take('-') && !Take('/') && !Take('.') && !(IsLetter(At(1)) && Take(' '))) return false;
    const Digits month = TakeDigits(2);
    date_ = {year, month.count > 0 ? month.small() : TakeName(kMonths), 0};
    if (!Take(separator)) return false;
    const Digits day = TakeDigits(2);
    date_.day = day.small();
    datetime_.iso = separator == '-' && month.count == 2 && day.count == 2;
    return true;
  }

  bool ReadNumericDate(Digits first) {
    const char separator = At(0);
    Take(separator);
    const Digits second = TakeDigits(2);
    if (!Take(separator)) return false;
    const Digits third = TakeDigits(4);
    // 1.2.10 is a version.
    if (separator == '.' && third.count < 4 && first.count + second.count < 4) return false;
    datetime_.order_matters = true;
    if (order_ == DateOrder::kYearFirst) {
      date_ = {0, second.small(), third.small()};
      return SetYear(first);
    }
    date_ = order_ == DateOrder::kMonthFirst ? Date{0, first.small(), second.small()}
                                             : Date{0, second.small(), first.small()};
    return SetYear(third);
  }

  void SkipOrdinal() {
    for (const std::string_view ending : {"st", "nd", "rd", "th"}) {
      if (!IsLetter(At(2)) && TakeWord(ending)) return;
    }
  }

  bool ReadDayThenName(Digits day) {
    SkipOrdinal();
    SkipAny(" -/.");
    date_ = {0, TakeName(kMonths), day.small()};
    SkipAny(" -/.,");
    return SetYear(TakeDigits(4));
  }

  bool ReadMonthNameFirst() {
    date_.month = TakeName(kMonths);
    if (date_.month == 0 || !SkipAny(" -/.")) return false;
    date_.day = TakeDigits(2).small();
    SkipOrdinal();
    if (At(0) == ' ' && At(3) == ':') {
      // "Mar 9 08:00:00 2024". Until the year comes, a leap year lets 29 February pass.
      year_pending_ = true;
      date_.year = 2000;
      return true;
    }
    return SkipAny(" -/,") && SetYear(TakeDigits(4));
  }

  bool ReadLateYear() {
    const std::int64_t stand_in = ToDays(date_);
    SkipAny(" ");
    const Digits year = TakeDigits(4);
    date_.year = year.value;
    datetime_.seconds += (ToDays(date_) - stand_in) * kSecondsPerDay;
    return year.count == 4 && IsValidDate(date_);
  }

  bool ReadClock() {
    Digits hour = TakeDigits(2);
    const bool colons = Take(':');
    const Digits minute = TakeDigits(2);
    const bool has_seconds = colons ? Take(':') : IsDigit(At(0));
    const Digits second = has_seconds ? TakeDigits(2) : Digits{.count = 2};
    if (hour.count == 0 || minute.count != 2 || second.count != 2) return false;
    if (!colons && !has_seconds) return false;
    Digits fraction;
    if (has_seconds && (Take('.') || Take(','))) {
      fraction = TakeDigits(9);
      if (fraction.count == 0) return false;
      datetime_.nanos = fraction.small();
      for (int i = fraction.count; i < 9; ++i) datetime_.nanos *= 10;
    }
    datetime_.iso &= colons && hour.count == 2;
    datetime_.shape |= (has_seconds ? 4U : 0U) | (static_cast<unsigned>(fraction.count) << 3U);
    if (!rest_.empty() && !ReadHalfOfDay(hour.value)) return false;
    datetime_.has_time = true;
    datetime_.seconds += (hour.value * 3600) + (minute.value * 60) + second.value;
    return hour.value < 24 && minute.value < 60 && second.value < 60;
  }

  bool ReadHalfOfDay(std::int64_t& hour) {
    if (At(0) == 'Z' || At(0) == '+' || At(0) == '-') return true;
    if (Take(' ') || TakeWord("\u202f") || TakeWord("\u00a0")) datetime_.shape |= 1U << 7U;
    const bool afternoon = TakeWord("pm") || TakeWord("p.m.");
    if (!afternoon && !TakeWord("am") && !TakeWord("a.m.")) return true;
    if (hour < 1 || hour > 12) return false;
    hour = (hour % 12) + (afternoon ? 12 : 0);
    datetime_.iso = false;
    Take(' ');
    return true;
  }

  bool ReadZone() {
    if (rest_.empty()) return true;
    const std::size_t size = rest_.size();
    const char initial = At(0);
    datetime_.zoned =
        Take('Z') || Take('z') || (IsLetter(initial) && (TakeWord("utc") || TakeWord("gmt")));
    std::int64_t minutes = 0;
    if (const bool west = Take('-'); west || Take('+')) {
      const Digits hour = TakeDigits(2);
      const bool colon = Take(':');
      const Digits minute = TakeDigits(2);
      if (hour.count == 0 || hour.value > 23 || minute.value > 59) return false;
      if (minute.count != 2 && (colon || minute.count != 0)) return false;
      minutes = (hour.value * 60) + minute.value;
      datetime_.seconds += (west ? minutes : -minutes) * 60;
      datetime_.zoned = true;
    }
    datetime_.shape |= static_cast<std::uint32_t>((minutes << 8) | ((size - rest_.size()) << 19U)) |
                       (static_cast<std::uint32_t>(initial & 0x7f) << 24U);
    return true;
  }

  std::string_view rest_;
  DateOrder order_;
  Date date_;
  DateTime datetime_;
  bool year_pending_ = false;
};

}  // namespace

std::optional<std::int64_t> DateTime::Ticks(std::int64_t per_second) const {
  __int128 ticks = static_cast<__int128>(seconds) * per_second;
  if (nanos != 0) {
    const std::int64_t part = nanos * per_second;
    if (part % kNanosPerSecond != 0) return std::nullopt;
    ticks += part / kNanosPerSecond;
  }
  using Limits = std::numeric_limits<std::int64_t>;
  if (ticks < Limits::min() || ticks > Limits::max()) return std::nullopt;
  return static_cast<std::int64_t>(ticks);
}

std::optional<DateTime> ParseDateTime(std::string_view text, DateOrder order) {
  if (order != DateOrder::kUnknown) return DateTimeParser(text, order).Parse();
  const auto day_first = DateTimeParser(text, DateOrder::kDayFirst).Parse();
  if (day_first && !day_first->order_matters) return day_first;
  const auto month_first = DateTimeParser(text, DateOrder::kMonthFirst).Parse();
  if (day_first && month_first && day_first->seconds != month_first->seconds) return std::nullopt;
  return day_first ? day_first : month_first;
}

}  // namespace lakekey::types
