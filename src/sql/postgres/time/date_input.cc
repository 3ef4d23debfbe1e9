#include <optional>

#include "base/error.h"
#include "sql/postgres/error.h"
#include "sql/postgres/time/abbreviations.h"
#include "sql/postgres/time/input.h"
#include "sql/postgres/time/tokens.h"
#include "sql/postgres/time/units.h"

namespace lakekey::sql::postgres::times {
namespace {

constexpr std::size_t kRoomForDate = 129;
constexpr std::size_t kRoomForTimestamp = 153;

// Gives each token a meaning by its shape and by which parts are known so far. No part may be
// given twice.
class DateReader {
 public:
  DateReader(const InputContext& context, bool is_time_only)
      : context_(context), is_time_only_(is_time_only) {}

  void Read(std::span<const Token> tokens) {
    // A time may have a date only in front, and then only for the sake of its zone.
    const bool has_date_and_zone = tokens.size() > 1 && tokens.back().kind == Token::kDate;
    const bool has_date_and_clock = tokens.size() > 1 && tokens[1].kind == Token::kClock;
    for (const Token& token : tokens) {
      const bool is_first = &token == tokens.data();
      switch (token.kind) {
        case Token::kDate:
          ReadCompound(token.text, is_time_only_
                                       ? is_first && (has_date_and_zone || has_date_and_clock)
                                       : label_ == kNoLabel && !Has(kMonth | kDayOfMonth));
          break;
        case Token::kClock:
          ReadClock(token.text);
          break;
        case Token::kSigned:
          SetZone({.offset = ParseOffset(token.text)});
          break;
        case Token::kNumber:
          ReadNumber(token.text,
                     is_time_only_ ? is_first && has_date_and_zone : (known_ & kDate) == 0);
          break;
        case Token::kWord:
          ReadWord(token.text);
      }
    }
    ExpectSyntax(label_ == kNoLabel);
    if (infinity_sign_ == 0 && !is_epoch_) Finish();
  }

  int infinity_sign() const { return infinity_sign_; }
  Micros time() const { return static_cast<Micros>(clock_.micros()); }
  WallClock clock() const { return {types::ToDays(date_), time()}; }
  int offset() const {
    return Has(kZone) ? zone_.OffsetOf(clock()) : context_.zone.OffsetOf(clock());
  }

 private:
  enum Part : unsigned {
    kYear = 1,
    kMonth = 2,
    kDayOfMonth = 4,
    kDate = kYear | kMonth | kDayOfMonth,
    kDayOfYear = 8,
    kTime = 16,
    kZone = 32,
    kSummerZone = 64,
    kDstWord = 128,
    kMeridiem = 256,
    kEra = 512,
    kWeekday = 1024,
    kChangingAbbreviation = 2048,  // No date in one token may follow it.
  };
  enum Label { kNoLabel, kJulianLabel, kTimeLabel, kOtherLabel };

  bool Has(unsigned parts) const { return (known_ & parts) == parts; }

  void Claim(unsigned parts) {
    ExpectSyntax((known_ & parts) == 0);
    known_ |= parts;
  }

  void SetLabel(Label label) {
    ExpectSyntax(label_ == kNoLabel);
    label_ = label;
  }

  void TakeTimeLabel() {
    ExpectSyntax(label_ == kNoLabel || label_ == kTimeLabel);
    label_ = kNoLabel;
  }

  void SetZone(ZoneSpec zone) {
    Claim(kZone | (zone.is_dst ? kSummerZone : 0U) |
          (zone.abbreviation.empty() ? 0U : kChangingAbbreviation));
    zone_ = std::move(zone);
  }

  void SetTime(Micros time) {
    Claim(kTime);
    clock_ = {time / kOneHour, time / kOneMinute % 60, time / kOneSecond % 60, time % kOneSecond};
  }

  void SetJulianDay(Cursor& text) {
    date_ = types::ToDate(std::int64_t{TakeInt32(text)} - kJulianDayOf1970);
    is_julian_ = true;
    label_ = kNoLabel;
    Claim(kDate);
  }

  Micros Now() const {
    if (context_.now) return context_.now();
    throw PgError(PgError::kUnsupported,
                  "'now', 'today' and the like are supported only as constants",
                  "use now() or current_date");
  }

  // A date, a zone's name, or a time or a Julian day with an offset.
  void ReadCompound(std::string_view text, bool is_date) {
    if (is_date) return ReadDate(text);
    if (label_ == kJulianLabel && !is_time_only_) {
      Cursor ahead{text};
      SetJulianDay(ahead);
      SetZone({.offset = ParseOffset(ahead.rest)});
      return Claim(kTime);
    }
    if (!IsDigit(text[0]) && (label_ == kNoLabel || is_time_only_)) {
      return SetZone({.zone = &Zone::Get(text)});
    }
    if (!is_time_only_) TakeTimeLabel();
    const std::size_t dash = text.find('-');
    ExpectSyntax(!Has(kTime) && dash != std::string_view::npos);
    SetZone({.offset = ParseOffset(text.substr(dash))});
    ReadPacked(text.substr(0, dash), !is_time_only_);
  }

  void ReadDate(std::string_view text) {
    const auto for_each_part = [&](const auto& read) {
      for (Cursor ahead{text}; !ahead.empty(); ahead.TakeBytes(1)) {
        ahead.TakeWhile([](char c) { return !IsAlphanumeric(c); });
        ExpectSyntax(!ahead.empty());
        read(ahead.TakeWhile(IsDigit(ahead.Peek()) ? IsDigit : IsAlpha));
      }
    };
    // A month's name goes first, since it decides what the numbers are.
    bool names_month = false;
    for_each_part([&](std::string_view part) {
      if (IsDigit(part[0])) return;
      const Keyword* keyword = FindKeyword(part);
      ExpectSyntax(keyword != nullptr && keyword->kind == Keyword::kMonth);
      Claim(kMonth);
      date_.month = keyword->value;
      names_month = true;
    });
    for_each_part([&](std::string_view part) {
      if (IsDigit(part[0])) ReadDatePart(part, names_month);
    });
    ExpectSyntax((known_ & ~(kDayOfYear | kZone)) == kDate);
  }

  void ReadClock(std::string_view text) {
    TakeTimeLabel();
    clock_ = ParseClock(text);
    ExpectInRange(is_time_only_ || clock_.IsTimeOfDay());
    Claim(kTime);
  }

  void ReadNumber(std::string_view text, bool may_be_date) {
    if (label_ != kNoLabel) return ReadLabelled(text);
    const std::size_t point = text.find('.');
    const bool has_point = point != std::string_view::npos;
    if (has_point && may_be_date) return ReadDate(text);
    if (is_time_only_) {
      ExpectSyntax(!has_point || point > 2);
      return ReadPacked(text, false);
    }
    const bool is_long = text.size() >= 6 && ((known_ & kDate) == 0 || !Has(kTime));
    if ((has_point && point > 2) || is_long) return ReadPacked(text, true);
    ReadDatePart(text, names_month_);
  }

  void ReadLabelled(std::string_view text) {
    Cursor ahead{text};
    if (label_ != kJulianLabel) {
      TakeInt32(ahead);
      TakeTimeLabel();
      return ReadPacked(text, false);
    }
    SetJulianDay(ahead);
    if (!ahead.empty()) SetTime(static_cast<Micros>(ParseFraction(ahead.rest) * kOneDay));
  }

  // 20240305, 240305, 1407, 140700 or 140700.5.
  void ReadPacked(std::string_view text, bool may_be_date) {
    if (const std::size_t point = text.find('.'); point != std::string_view::npos) {
      clock_.fraction = ParseFractionOfSecond(text.substr(point));
      text = text.substr(0, point);
      may_be_date = false;
    }
    Cursor ahead{text};
    const Wide number = ahead.TakeInteger().value_or(0);
    ExpectSyntax(ahead.empty());
    if (may_be_date && !Has(kDate) && text.size() >= 6) {
      Claim(kDate);
      ExpectInRange(Fits<std::int32_t>(number / 10'000));
      date_ = {static_cast<std::int64_t>(number / 10'000), static_cast<int>(number / 100 % 100),
               static_cast<int>(number % 100)};
      has_short_year_ |= text.size() == 6;
      return;
    }
    ExpectSyntax(text.size() == 4 || text.size() == 6);
    Claim(kTime);
    const int digits = static_cast<int>(text.size() == 4 ? number * 100 : number);
    clock_ = {digits / 10'000, digits / 100 % 100, digits % 100, clock_.fraction};
  }

  void ReadDatePart(std::string_view text, bool names_month) {
    ExpectSyntax(IsDigit(text[0]));
    Cursor ahead{text};
    const int number = TakeInt32(ahead);
    if (!ahead.empty()) clock_.fraction = ParseFractionOfSecond(ahead.rest);
    const bool is_long = text.size() >= 3;
    Part part = kDayOfMonth;
    switch (known_ & kDate) {
      case 0:
        part = is_long ? kYear : kMonth;
        break;
      case kYear:
        if (text.size() == 3 && number >= 1 && number <= 366) {
          day_of_year_ = number;
          return Claim(kDayOfYear | kMonth | kDayOfMonth);
        }
        [[fallthrough]];
      case kDayOfMonth:
        part = kMonth;
        break;
      case kMonth:
        if (names_month && is_long) part = kYear;
        break;
      case kYear | kMonth:
        break;
      case kMonth | kDayOfMonth:
        part = kYear;
        break;
      default:
        ExpectSyntax(Has(kDate));
        return ReadPacked(text, false);
    }
    Claim(part);
    if (part != kYear) {
      (part == kMonth ? date_.month : date_.day) = number;
      return;
    }
    date_.year = number;
    has_short_year_ = !is_long;
  }

  void ReadWord(std::string_view word) {
    if (auto zone = FindAbbreviation(word, context_.zone)) return SetZone(std::move(*zone));
    if (const Keyword* keyword = FindKeyword(word)) return ReadKeyword(*keyword);
    if (const auto label = FindLabel(word)) {
      return SetLabel(label == Unit::kJulian ? kJulianLabel : kOtherLabel);
    }
    const Zone* zone = Zone::Find(word);
    ExpectSyntax(zone != nullptr);
    SetZone({.zone = zone});
  }

  void ReadKeyword(const Keyword& keyword) {
    switch (keyword.kind) {
      case Keyword::kFiller:
        return;
      case Keyword::kMeridiem:
        meridiem_hours_ = keyword.value;
        return Claim(kMeridiem);
      case Keyword::kEra:
        is_bc_ = keyword.value == 1;
        return Claim(kEra);
      case Keyword::kDst:
        zone_.offset += 3600;
        return Claim(kDstWord | kSummerZone);
      case Keyword::kTimeFollows:
        ExpectSyntax(is_time_only_ || Has(kDate));
        return SetLabel(kTimeLabel);
      case Keyword::kMidnight:
        SetTime(0);
        return SetZone({});
      case Keyword::kNow:
        SetTime(context_.zone.Read(Now()).time);
        if (is_time_only_) return;
        SetZone({.offset = context_.zone.OffsetAt(Now())});
        [[fallthrough]];
      default:
        ExpectSyntax(!is_time_only_);
        ReadDateKeyword(keyword);
    }
  }

  void ReadDateKeyword(const Keyword& keyword) {
    switch (keyword.kind) {
      case Keyword::kWeekday:
        return Claim(kWeekday);
      case Keyword::kMonth: {
        // The 5 of "5 March" was taken for a month.
        const bool was_day = (known_ & (kMonth | kDayOfMonth)) == kMonth && !names_month_ &&
                             date_.month >= 1 && date_.month <= 31;
        Claim(was_day ? kDayOfMonth : kMonth);
        if (was_day) date_.day = date_.month;
        date_.month = keyword.value;
        names_month_ = true;
        return;
      }
      case Keyword::kNow:
      case Keyword::kRelativeDay:
        date_ = types::ToDate(context_.zone.Read(Now()).days + keyword.value);
        return Claim(kDate);
      default:
        infinity_sign_ = keyword.value;
        is_epoch_ = keyword.kind == Keyword::kEpoch;
        Claim(kDate | kTime | kZone);
        zone_ = {};
    }
  }

  void Finish() {
    if (Has(kYear) && !is_julian_) {
      const bool needs_century = has_short_year_ && !is_bc_;
      ExpectInRange(date_.year > 0 || needs_century);
      if (needs_century) date_.year += date_.year < 70 ? 2000 : 1900;
      if (is_bc_) date_.year = 1 - date_.year;
    }
    if (Has(kDayOfYear)) date_ = types::ToDate(NewYear(date_.year) + day_of_year_ - 1);
    ExpectInRange(Has(kDate) ? IsRealDate(date_.year, date_.month, date_.day)
                             : IsRealDate(0, date_.month, 1) && IsRealDate(0, 1, date_.day));
    if (Has(kMeridiem)) {
      ExpectInRange(clock_.hour <= 12);
      clock_.hour = (clock_.hour % 12) + meridiem_hours_;
    }
    if (is_time_only_) {
      ExpectInRange(clock_.IsTimeOfDay());
      const bool is_named = zone_.zone != nullptr && zone_.abbreviation.empty();
      const bool needs_date = is_named
                                  ? !zone_.zone->is_fixed()
                                  : (known_ & kDate) != 0 && (!Has(kZone) || zone_.zone != nullptr);
      ExpectSyntax(Has(kTime) && (!needs_date || Has(kDate)));
    } else {
      ExpectSyntax(Has(kDate));
    }
    ExpectSyntax(!Has(kDstWord) || (Has(kZone) && zone_.zone == nullptr));
  }

  const InputContext& context_;
  bool is_time_only_;
  unsigned known_ = 0;
  Label label_ = kNoLabel;  // Says what the next number is.
  types::Date date_{1970, 1, 1};
  ClockFields clock_;
  ZoneSpec zone_;
  int day_of_year_ = 0;
  int meridiem_hours_ = 0;
  int infinity_sign_ = 0;
  bool is_epoch_ = false;
  bool is_julian_ = false;
  bool is_bc_ = false;
  bool has_short_year_ = false;
  bool names_month_ = false;
};

DateReader ReadDateText(std::string_view text, const InputContext& context, std::string_view type) {
  try {
    DateReader reader(context, type == "time");
    reader.Read(
        Tokens(text, type.starts_with("timestamp") ? kRoomForTimestamp : kRoomForDate).all());
    return reader;
  } catch (const BadInput& failure) {
    ThrowBadInput(failure, text, type);
  }
}

}  // namespace

Days ParseDate(std::string_view text, const InputContext& context) {
  const DateReader read = ReadDateText(text, context, "date");
  if (read.infinity_sign() != 0) return read.infinity_sign() * kInfiniteDate;
  return CheckedDate(read.clock().days);
}

Micros ParseTime(std::string_view text, const InputContext& context) {
  return ReadDateText(text, context, "time").time();
}

Micros ParseTimestamp(std::string_view text, const InputContext& context) {
  const DateReader read = ReadDateText(text, context, "timestamp");
  if (read.infinity_sign() != 0) return read.infinity_sign() * kInfiniteTimestamp;
  return read.clock().At(0);
}

Micros ParseTimestampTz(std::string_view text, const InputContext& context) {
  const DateReader read = ReadDateText(text, context, "timestamp with time zone");
  if (read.infinity_sign() != 0) return read.infinity_sign() * kInfiniteTimestamp;
  return read.clock().At(read.offset());
}

}  // namespace lakekey::sql::postgres::times
