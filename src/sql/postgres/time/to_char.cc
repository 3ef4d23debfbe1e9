#include <array>
#include <cstdlib>

#include "base/error.h"
#include "sql/postgres/error.h"
#include "sql/postgres/time/cursor.h"
#include "sql/postgres/time/output.h"
#include "sql/postgres/time/templates.h"
#include "sql/postgres/time/zone.h"

namespace lakekey::sql::postgres::times {
namespace {

constexpr std::array kPowersOfTen = {1, 10, 100, 1000, 10'000, 100'000, 1'000'000};

// A timestamp, or an interval with its parts in the places of a date's.
struct TemplateWriter {
  WallClock clock;
  types::Date date;
  bool is_interval = false;
  int offset = 0;
  std::string_view abbreviation;
  std::string out;

  std::string Write(std::string_view format) {
    for (const TemplateItem& item : ParseTemplate(format)) {
      if (item.pattern == nullptr) {
        out += item.text;
        continue;
      }
      if (is_interval) RequireIntervalPattern(*item.pattern);
      item.pattern->field < Field::kOffsetMinutes ? WriteNumber(item) : WriteWord(item);
    }
    return std::move(out);
  }

  static void RequireIntervalPattern(const Pattern& pattern) {
    const Field field = pattern.field;
    if (field == Field::kDayOfWeek ||
        (field >= Field::kOffsetMinutes && field <= Field::kDayName && field != Field::kMeridiem)) {
      throw PgError("22007", "invalid format specification for an interval value",
                    Str("leave out {}: an interval has no date or zone", pattern.name));
    }
    if (pattern.calendar == Pattern::kIso || field == Field::kJulianDay) {
      throw PgError(PgError::kUnsupported,
                    Str("to_char of an interval with {} is not supported", pattern.name));
    }
  }

  std::int64_t Year(bool is_iso) const {
    const std::int64_t year = is_iso ? IsoYear(clock.days) : date.year;
    return year > 0 || is_interval ? year : 1 - year;
  }

  std::int64_t DayOfYear() const {
    if (!is_interval) return clock.days - NewYear(date.year) + 1;
    return static_cast<std::int32_t>((((date.year * 12) + date.month) * kDaysInMonth) + date.day);
  }

  // The sign counts towards the width.
  void Put(std::int64_t number, int width) {
    if (number < 0) out += '-';
    AppendPadded(out, std::abs(number), width - (number < 0 ? 1 : 0));
  }

  void WriteNumber(const TemplateItem& item) {
    const Pattern& pattern = *item.pattern;
    const bool is_iso = pattern.calendar == Pattern::kIso;
    const int width = item.is_trimmed ? 0 : pattern.width;
    const auto put_digits = [&](std::int64_t number, std::int64_t whole) {
      Put(number, width + (whole < 0 ? 1 : 0));
    };
    const auto put = [&](std::int64_t number) { put_digits(number, number); };
    const std::size_t begin = out.size();
    const std::int64_t hour = clock.time / kOneHour;
    switch (pattern.field) {
      case Field::kHour24:
        put(hour);
        break;
      case Field::kHour12:
        put_digits(hour % 12 == 0 ? 12 : hour % 12, hour);
        break;
      case Field::kMinute:
        put(clock.time / kOneMinute % 60);
        break;
      case Field::kSecond:
        put(clock.time / kOneSecond % 60);
        break;
      case Field::kSecondOfDay:
        Put(clock.time / kOneSecond, 0);
        break;
      case Field::kYear: {
        const std::int64_t year = Year(is_iso);
        const std::int64_t shown = pattern.width == 4 ? year : year % kPowersOfTen[pattern.width];
        pattern.width == 1 ? Put(shown, 0) : put_digits(shown, year);
        break;
      }
      case Field::kGroupedYear:
        Put(Year(false) / 1000, 0);
        out += ',';
        Put(Year(false) % 1000, 3);
        break;
      case Field::kCentury:
        put(is_interval ? date.year / 100 : OrdinalOf(date.year, 100));
        break;
      case Field::kQuarter:
        if (date.month == 0) return;
        Put(((date.month - 1) / 3) + 1, 0);
        break;
      case Field::kMonth:
        put(date.month);
        break;
      case Field::kWeekOfYear:
        Put(is_iso ? IsoWeek(clock.days) : ((DayOfYear() - 1) / 7) + 1, width);
        break;
      case Field::kWeekOfMonth:
        Put(((std::int64_t{date.day} - 1) / 7) + 1, 0);
        break;
      case Field::kDayOfYear:
        Put(is_iso ? IsoDayOfYear(clock.days) : DayOfYear(), width);
        break;
      case Field::kDayOfMonth:
        Put(date.day, width);
        break;
      case Field::kDayOfWeek:
        Put(is_iso ? IsoWeekday(clock.days) : Weekday(clock.days) + 1, 0);
        break;
      case Field::kJulianDay:
        Put(clock.days + kJulianDayOf1970, 0);
        break;
      default:
        Put(clock.time % kOneSecond / kPowersOfTen[6 - pattern.width], pattern.width);
    }
    if (item.ordinal != 0) WriteOrdinal(std::string_view(out).substr(begin), item.ordinal == 'T');
  }

  void WriteOrdinal(std::string_view number, bool is_upper) {
    const bool is_teen = number.size() > 1 && number.end()[-2] == '1';
    const int last = is_teen || number.back() > '3' ? 0 : number.back() - '0';
    const std::string_view suffix = std::array{"th", "st", "nd", "rd"}[last];
    out += is_upper ? Uppercase(suffix) : std::string(suffix);
  }

  // In the case of the pattern. `word` has a capital, or is all in upper case.
  void PutWord(const TemplateItem& item, std::string_view word, std::size_t width = 0) {
    out += item.text == item.pattern->name ? Uppercase(word)
           : item.text[0] >= 'a'           ? Lower(word)
                                           : std::string(word);
    if (word.size() < width && !item.is_trimmed) out.append(width - word.size(), ' ');
  }

  void WriteWord(const TemplateItem& item) {
    const Pattern& pattern = *item.pattern;
    const bool has_dots = pattern.name.ends_with('.');
    const int minutes = std::abs(offset) / 60;
    switch (pattern.field) {
      case Field::kMeridiem:
        if (clock.time / kOneHour % 24 >= 12) return PutWord(item, has_dots ? "P.M." : "PM");
        return PutWord(item, has_dots ? "A.M." : "AM");
      case Field::kEra:
        if (date.year <= 0) return PutWord(item, has_dots ? "B.C." : "BC");
        return PutWord(item, has_dots ? "A.D." : "AD");
      case Field::kMonthName:
      case Field::kDayName: {
        const std::string_view name = pattern.field == Field::kDayName
                                          ? kDayNames[Weekday(clock.days)]
                                          : kMonthNames[date.month - 1];
        return PutWord(item, name.substr(0, pattern.width), item.is_translated ? 0 : pattern.width);
      }
      case Field::kRomanMonth: {
        if (date.month == 0 && date.year == 0) return;
        // An interval's negative months count back from December.
        const int month = date.month != 0 ? date.month : date.year > 0 ? 12 : -12;
        return PutWord(item, kRomanMonths[month > 0 ? month - 1 : 12 + month], pattern.width);
      }
      case Field::kZone:
        out += item.text == pattern.name ? std::string(abbreviation) : Lower(abbreviation);
        return;
      case Field::kOffsetHours:
      case Field::kOffset:
        out += offset < 0 ? '-' : '+';
        Put(minutes / 60, item.is_trimmed && pattern.field == Field::kOffset ? 0 : 2);
        if (pattern.field == Field::kOffsetHours || offset % 3600 == 0) return;
        out += ':';
        [[fallthrough]];
      case Field::kOffsetMinutes:
        return Put(minutes % 60, 2);
      default:
        return;
    }
  }
};

}  // namespace

std::optional<std::string> ToChar(Micros timestamp, std::string_view format, const Zone* zone) {
  if (format.empty() || InfinitySign(timestamp) != 0) return std::nullopt;
  TemplateWriter writer;
  if (zone != nullptr) {
    const Zone::Period& period = zone->PeriodAt(FloorDivide(timestamp, kOneSecond));
    writer.offset = period.offset;
    writer.abbreviation = period.abbreviation;
  }
  writer.clock = WallClock::Of(timestamp, writer.offset);
  writer.date = writer.clock.date();
  return writer.Write(format);
}

std::optional<std::string> ToChar(const Interval& span, std::string_view format) {
  if (format.empty() || InfinitySign(span) != 0) return std::nullopt;
  return TemplateWriter{{0, span.micros}, {span.months / 12, span.months % 12, span.days}, true}
      .Write(format);
}

}  // namespace lakekey::sql::postgres::times
