#include <algorithm>
#include <array>
#include <span>

#include "base/error.h"
#include "sql/postgres/error.h"
#include "sql/postgres/time/abbreviations.h"
#include "sql/postgres/time/templates.h"
#include "sql/postgres/time/timestamps.h"
#include "sql/postgres/time/tokens.h"

namespace lakekey::sql::postgres::times {
namespace {

[[noreturn]] void ThrowMismatch(const std::string& message, const char* hint = "") {
  throw PgError("22007", message, hint);
}

// What a text says. As in PostgreSQL, a field that is zero counts as not given.
struct TemplateFields {
  std::array<std::int64_t, static_cast<std::size_t>(Field::kFixedFormat)> numbers{};
  Pattern::Calendar calendar = Pattern::kAny;
  bool has_12_hours = false;
  int year_digits = 0;
  int fraction_digits = 6;
  int offset_sign = 0;
  std::optional<ZoneSpec> zone;

  std::int64_t& operator[](Field field) { return numbers[static_cast<std::size_t>(field)]; }
  std::int64_t operator[](Field field) const { return numbers[static_cast<std::size_t>(field)]; }
};

class TemplateReader {
 public:
  TemplateReader(std::string_view text, const Zone& session) : text_{text}, session_(session) {}

  TemplateFields Read(std::span<const TemplateItem> items) {
    for (std::size_t i = 0; i < items.size() && !text_.empty(); ++i) {
      item_ = &items[i];
      next_ = i + 1 < items.size() ? &items[i + 1] : nullptr;
      const Pattern* pattern = item_->pattern;
      if (pattern != nullptr ? pattern->field != Field::kFixedFormat : i == 0) SkipBlanks();
      if (pattern == nullptr) {
        SkipCharacter();
        continue;
      }
      SetCalendar(pattern->calendar);
      pattern->is_number() ? ReadNumber(*pattern) : ReadWord(*pattern);
      if (!is_fixed_) surplus_ = 0;
      SkipBlanks();
    }
    return fields_;
  }

 private:
  void SkipBlanks() {
    if (!is_fixed_) surplus_ += std::ssize(text_.TakeWhile(IsBlank));
  }

  // A template's character need not match the text's.
  void SkipCharacter() {
    if (is_fixed_ || (!item_->is_separator && surplus_ <= 0)) {
      text_.TakeCharacter();
    } else if (item_->is_separator && (IsBlank(text_.Peek()) || IsPunctuation(text_.Peek()))) {
      text_.TakeBytes(1);
    } else {
      --surplus_;
    }
  }

  void SetCalendar(Pattern::Calendar calendar) {
    if (calendar == Pattern::kAny) return;
    if (fields_.calendar != Pattern::kAny && fields_.calendar != calendar) {
      ThrowMismatch("invalid combination of date conventions",
                    "use either Gregorian or ISO week patterns");
    }
    fields_.calendar = calendar;
  }

  void Set(Field field, Wide number) {
    if (!Fits<std::int32_t>(number)) {
      ThrowOutOfRange(Str("value for \"{}\" in source string is", item_->text));
    }
    if (fields_[field] != 0 && fields_[field] != number) {
      ThrowMismatch(Str("conflicting values for \"{}\" field in formatting string", item_->text));
    }
    fields_[field] = static_cast<std::int64_t>(number);
  }

  [[noreturn]] void ThrowBadValue() const {
    ThrowMismatch(Str(R"(invalid value "{}" for "{}")", text_.rest, item_->text));
  }

  // A number has its pattern's width only if digits may follow it at once.
  bool HasFixedWidth() const {
    if (item_->is_trimmed || item_->ordinal != 0 || next_ == nullptr) return false;
    return next_->pattern != nullptr ? next_->pattern->is_number() : IsDigit(next_->text[0]);
  }

  // Returns how many characters it took.
  std::size_t ReadInto(Field field, std::size_t width) {
    const std::size_t before = text_.rest.size();
    const bool has_blanks = !text_.TakeWhile(IsBlank).empty();
    const bool has_width = HasFixedWidth();
    if (has_width && text_.rest.size() < width) {
      ThrowMismatch(Str("source string too short for \"{}\" formatting field", item_->text),
                    "use FM for a field of no fixed width");
    }
    Cursor digits{has_width ? text_.rest.substr(0, width) : text_.rest};
    const std::optional<Wide> number = digits.TakeInteger();
    if (number ? has_width && !digits.empty() : !(has_width && has_blanks)) ThrowBadValue();
    text_.TakeBytes(digits.rest.data() - text_.rest.data());
    if (field == Field::kQuarter) fields_[field] = 0;  // It is ignored.
    Set(field, number.value_or(0));
    return before - text_.rest.size();
  }

  void ReadNumber(const Pattern& pattern) {
    switch (pattern.field) {
      case Field::kHour12:
        fields_.has_12_hours = true;
        ReadInto(Field::kHour24, 2);
        break;
      case Field::kFraction:
        fields_.fraction_digits = pattern.width;
        ReadFraction(Field::kMicrosecond, pattern.width, 6);
        break;
      case Field::kMillisecond:
      case Field::kMicrosecond:
        ReadFraction(pattern.field, pattern.width, pattern.width);
        break;
      case Field::kYear:
        ReadYear(pattern.width);
        break;
      case Field::kGroupedYear:
        ReadGroupedYear();
        break;
      case Field::kOffsetMinutes:
        if (fields_.offset_sign == 0) fields_.offset_sign = 1;
        ReadInto(pattern.field, 2);
        return;
      default:
        ReadInto(pattern.field, pattern.width);
    }
    if (pattern.field == Field::kDayOfWeek && pattern.calendar == Pattern::kIso) {
      std::int64_t& day = fields_[Field::kDayOfWeek];
      day = day >= 7 ? 1 : day + 1;
    }
    for (int i = 0; i < 2 && item_->ordinal != 0; ++i) text_.TakeCharacter();
  }

  void ReadFraction(Field field, std::size_t width, std::size_t places) {
    for (std::size_t taken = ReadInto(field, width); taken < places; ++taken) fields_[field] *= 10;
  }

  // A short year is the one nearest to 2020.
  void ReadYear(int digits) {
    fields_.year_digits = digits;
    if (ReadInto(Field::kYear, digits) >= 4 || digits == 4) return;
    std::int64_t& year = fields_[Field::kYear];
    year += year < 70 ? 2000 : year < 100 ? 1900 : year < 520 ? 2000 : 1000;
  }

  void ReadGroupedYear() {
    text_.TakeWhile(IsBlank);
    const std::optional<Wide> thousands = text_.TakeInteger();
    if (!thousands || !text_.Take(',')) ThrowBadValue();
    text_.TakeWhile(IsBlank);
    Cursor digits{text_.rest.substr(0, 3)};
    const std::optional<Wide> rest = digits.TakeInteger();
    if (!rest) ThrowBadValue();
    text_.TakeBytes(digits.rest.data() - text_.rest.data());
    Set(Field::kYear, (*thousands * 1000) + *rest);
    fields_.year_digits = 4;
  }

  // The position of the longest name that comes next, of their first `letters`.
  int TakeName(std::span<const std::string_view> names, std::size_t letters) {
    int found = -1;
    std::size_t size = 0;
    for (int i = 0; i < std::ssize(names); ++i) {
      const std::string_view name = names[i].substr(0, letters);
      if (name.size() > size && EqualsIgnoreCase(text_.rest.substr(0, name.size()), name)) {
        found = i;
        size = name.size();
      }
    }
    if (found < 0) ThrowBadValue();
    text_.TakeBytes(size);
    return found;
  }

  void ReadWord(const Pattern& pattern) {
    using Names = std::array<std::string_view, 4>;
    switch (pattern.field) {
      case Field::kMeridiem:
      case Field::kEra: {
        fields_.has_12_hours |= pattern.field == Field::kMeridiem;
        const Names names = pattern.field == Field::kEra ? Names{"AD", "BC", "A.D.", "B.C."}
                                                         : Names{"AM", "PM", "A.M.", "P.M."};
        const std::size_t first = pattern.name.ends_with('.') ? 2 : 0;
        return Set(pattern.field, TakeName(std::span(names).subspan(first, 2), 4));
      }
      case Field::kMonthName:
        return Set(Field::kMonth, TakeName(kMonthNames, pattern.width) + 1);
      case Field::kRomanMonth:
        return Set(Field::kMonth, TakeName(kRomanMonths, pattern.width) + 1);
      case Field::kDayName:
        Set(Field::kDayOfWeek, TakeName(kDayNames, pattern.width));
        ++fields_[Field::kDayOfWeek];
        return;
      case Field::kFixedFormat:
        is_fixed_ = true;
        return;
      default:
        if (pattern.field == Field::kZone && IsAlpha(text_.Peek())) return ReadAbbreviation();
        ReadOffset(pattern.field != Field::kOffsetHours);
    }
  }

  void ReadAbbreviation() {
    constexpr std::size_t kLongest = 10;
    std::string_view name = Cursor{text_}.TakeWhile(IsAlpha).substr(0, kLongest);
    for (; !name.empty(); name.remove_suffix(1)) {
      fields_.zone = FindAbbreviation(name, session_);
      if (fields_.zone) break;
    }
    if (name.empty()) ThrowBadValue();
    text_.TakeBytes(name.size());
    fields_.offset_sign = 0;
  }

  void ReadOffset(bool may_have_minutes) {
    if (text_.AtAny("+- ")) {
      fields_.offset_sign = text_.TakeBytes(1) == "-" ? -1 : 1;
    } else {  // The minus may have been skipped as a separator.
      fields_.offset_sign = surplus_ > 0 && *(text_.rest.data() - 1) == '-' ? -1 : 1;
    }
    ReadInto(Field::kOffsetHours, 2);
    if (may_have_minutes && text_.Take(':')) ReadInto(Field::kOffsetMinutes, 2);
  }

  Cursor text_;
  const Zone& session_;
  const TemplateItem* item_ = nullptr;
  const TemplateItem* next_ = nullptr;
  TemplateFields fields_;
  bool is_fixed_ = false;
  std::int64_t surplus_ = 0;  // How many more characters were skipped than the template has.
};

std::int64_t YearFrom(const TemplateFields& fields) {
  const int sign = fields[Field::kEra] != 0 ? -1 : 1;
  const std::int64_t century = sign * fields[Field::kCentury];
  const std::int64_t year = fields[Field::kYear];
  if (century == 0 || (year != 0 && fields.year_digits > 2)) {
    return (sign * year) + (sign * year < 0 ? 1 : 0);
  }
  const std::int64_t within = year == 0 && century > 0 ? 1 : year % 100;
  if (within == 0) return (century * 100) + (century > 0 ? 0 : 1);
  return century > 0 ? ((century - 1) * 100) + within : ((century + 1) * 100) - within + 1;
}

// Fills in the month and the day, unless they are known.
void ApplyDayOfYear(std::int64_t day, const TemplateFields& fields, types::Date& date) {
  if (day == 0 || (date.month > 1 && date.day > 1)) return;
  if (date.year == 0 && fields[Field::kEra] == 0) {
    ThrowMismatch("cannot calculate day of year without year information");
  }
  if (fields.calendar == Pattern::kIso) {
    date = types::ToDate(IsoNewYear(date.year) + day - 1);
    return;
  }
  int month = 1;
  for (; month <= 12 && day > DaysInMonth(date.year, month); ++month) {
    day -= DaysInMonth(date.year, month);
  }
  ExpectInRange(Fits<std::int32_t>(day));
  if (date.month <= 1) date.month = month;
  if (date.day <= 1) date.day = static_cast<int>(day);
}

std::int64_t DayFrom(const TemplateFields& fields) {
  types::Date date{YearFrom(fields), 1, 1};
  ExpectInRange(Fits<std::int32_t>(date.year));
  bool is_whole = fields[Field::kJulianDay] != 0;
  if (is_whole) date = types::ToDate(fields[Field::kJulianDay] - kJulianDayOf1970);
  std::int64_t day_of_year = fields[Field::kDayOfYear];
  if (const std::int64_t week = fields[Field::kWeekOfYear]; fields.calendar != Pattern::kIso) {
    if (week != 0) day_of_year = (7 * week) - 6;
  } else if (week != 0) {
    const std::int64_t weekday = fields[Field::kDayOfWeek];
    const std::int64_t since_monday = weekday == 0 ? 0 : weekday > 1 ? weekday - 2 : 6;
    date = types::ToDate(IsoNewYear(date.year) + (7 * (week - 1)) + since_monday);
    is_whole = true;
  }
  const std::int64_t week = fields[Field::kWeekOfMonth];
  const std::int64_t day = week != 0 ? (7 * week) - 6 : fields[Field::kDayOfMonth];
  ExpectInRange(Fits<std::int32_t>(day));
  if (day != 0) date.day = static_cast<int>(day);
  if (fields[Field::kMonth] != 0) date.month = static_cast<int>(fields[Field::kMonth]);
  ApplyDayOfYear(day_of_year, fields, date);
  // Without a year, a day past the month's end runs into the next month.
  is_whole |= fields[Field::kYear] != 0 || fields[Field::kCentury] != 0;
  ExpectInRange(IsRealDate(date.year, date.month, is_whole ? date.day : 1) &&
                IsRealDate(0, 1, date.day));
  return types::ToDays({date.year, date.month, 1}) + date.day - 1;
}

ClockFields ClockFrom(const TemplateFields& fields) {
  const std::int64_t seconds = fields[Field::kSecondOfDay];
  const auto given_or = [&](Field field, std::int64_t other) {
    return fields[field] != 0 ? fields[field] : other;
  };
  ClockFields clock{given_or(Field::kHour24, seconds / 3600),
                    given_or(Field::kMinute, seconds / 60 % 60),
                    given_or(Field::kSecond, seconds % 60),
                    (fields[Field::kMillisecond] * 1000) + fields[Field::kMicrosecond]};
  if (!fields.has_12_hours) return clock;
  if (clock.hour < 1 || clock.hour > 12) {
    ThrowMismatch(Str("hour \"{}\" is invalid for the 12-hour clock", clock.hour), "use HH24");
  }
  clock.hour = (clock.hour % 12) + (12 * fields[Field::kMeridiem]);
  return clock;
}

struct TemplateValue {
  WallClock clock;
  int offset = 0;
  int fraction_digits = 0;
};

TemplateValue ReadByTemplate(std::string_view text, std::string_view format, const Zone& session) {
  const TemplateFields fields = TemplateReader(text, session).Read(ParseTemplate(format));
  const auto is_below = [](std::int64_t number, Micros end) { return number >= 0 && number < end; };
  try {
    const ClockFields time = ClockFrom(fields);
    const std::int64_t day = DayFrom(fields);
    ExpectInRange(is_below(time.hour, 24) && is_below(time.minute, 60) &&
                  is_below(time.second, 60) && is_below(time.fraction, kOneSecond));
    const WallClock clock{day, static_cast<Micros>(time.micros())};
    if (fields.offset_sign == 0) {
      return {clock, fields.zone ? fields.zone->OffsetOf(clock) : session.OffsetOf(clock),
              fields.fraction_digits};
    }
    const std::int64_t hours = fields[Field::kOffsetHours];
    const std::int64_t minutes = fields[Field::kOffsetMinutes];
    if (!is_below(hours, 16) || !is_below(minutes, 60)) throw BadInput{BadInput::kOffsetOverflow};
    return {clock, static_cast<int>(fields.offset_sign * ((hours * 60) + minutes) * 60),
            fields.fraction_digits};
  } catch (const BadInput& failure) {
    ThrowBadInput(failure, text, "timestamp");
  }
}

}  // namespace

Days ToDate(std::string_view text, std::string_view format, const Zone& session) {
  return CheckedDate(ReadByTemplate(text, format, session).clock.days);
}

Micros ToTimestamp(std::string_view text, std::string_view format, const Zone& session) {
  const TemplateValue value = ReadByTemplate(text, format, session);
  return RoundTimestamp(value.clock.At(value.offset), value.fraction_digits);
}

}  // namespace lakekey::sql::postgres::times
