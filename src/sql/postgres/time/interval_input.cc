#include <array>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <ranges>
#include <string>

#include "sql/postgres/time/input.h"
#include "sql/postgres/time/intervals.h"
#include "sql/postgres/time/tokens.h"
#include "sql/postgres/time/units.h"

namespace lakekey::sql::postgres::times {
namespace {

constexpr std::size_t kRoomForInterval = 256;

// Both parts have the sign.
struct Quantity {
  Wide whole = 0;
  double fraction = 0;
};

// Adds quantities up. A fraction spills into the smaller parts, but that of a year only into
// months.
class IntervalSum {
 public:
  void Add(Quantity amount, Unit unit) {
    if (unit <= Unit::kHour) {
      AddTo(micros_, amount.whole * MicrosIn(unit));
      return AddFraction(amount.fraction * MicrosIn(unit));
    }
    ExpectSyntax(unit <= Unit::kMillennium && unit != Unit::kQuarter);
    ExpectInRange(Fits<std::int32_t>(amount.whole));
    if (unit >= Unit::kYear) {
      const int years = MonthsIn(unit) / 12;
      ExpectInRange(Fits<std::int32_t>(amount.whole * years));
      AddTo(years_, amount.whole * years);
      return AddTo(months_, std::llrint(amount.fraction * years * 12));
    }
    const int length = unit == Unit::kDay ? 1 : unit == Unit::kWeek ? 7 : kDaysInMonth;
    unit == Unit::kMonth ? AddTo(months_, amount.whole) : AddTo(days_, amount.whole * length);
    const double days = amount.fraction * length;
    AddTo(days_, static_cast<int>(days));
    AddFraction((days - static_cast<int>(days)) * kOneDay);
  }

  void SetTime(Wide micros) {
    micros_ = 0;
    AddTo(micros_, micros);
  }

  void Negate() {
    const auto negate = [](auto& part) { ExpectInRange(!__builtin_sub_overflow(0, part, &part)); };
    negate(years_);
    negate(months_);
    negate(days_);
    negate(micros_);
  }

  Interval Total() const {
    const Wide months = (Wide{years_} * 12) + months_;
    if (!Fits<std::int32_t>(months)) ThrowOutOfRange("interval");
    return {static_cast<std::int32_t>(months), days_, micros_};
  }

 private:
  template <typename Integer>
  static void AddTo(Integer& part, Wide amount) {
    ExpectInRange(Fits<Integer>(amount) && Fits<Integer>(amount + part));
    part += static_cast<Integer>(amount);
  }

  // A half goes towards zero.
  void AddFraction(double micros) {
    const auto whole = static_cast<Micros>(micros);
    const double rest = micros - static_cast<double>(whole);
    AddTo(micros_, whole + (rest > 0.5 ? 1 : rest < -0.5 ? -1 : 0));
  }

  std::int32_t years_ = 0;
  std::int32_t months_ = 0;
  std::int32_t days_ = 0;
  Micros micros_ = 0;
};

// '1 year 2 mons 3 days 04:05:06 ago', and the SQL standard's '1-2 3 4:05:06'. It reads from the
// right, so that a number's unit is known by then.
class IntervalReader {
 public:
  explicit IntervalReader(std::int32_t modifier)
      : unit_(LastField(modifier)), starts_with_minutes_(IsMinuteToSecond(modifier)) {}

  Interval Read(std::span<const Token> tokens) {
    for (const Token& token : std::views::reverse(tokens)) {
      if (token.kind == Token::kWord) {
        ReadWord(token.text, &token == &tokens.back());
        continue;
      }
      if (token.kind == Token::kClock) {
        ReadClock(token.text, 1);
      } else if (token.kind != Token::kSigned || !ReadSignedClock(token.text)) {
        ReadQuantity(token.text);
      }
      awaits_number_ = false;
    }
    ExpectSyntax(known_ != 0 && !awaits_number_);
    if (is_ago_) sum_.Negate();
    return infinity_sign_ != 0 ? InfiniteInterval(infinity_sign_) : sum_.Total();
  }

 private:
  static constexpr unsigned Bit(Unit unit) { return 1U << static_cast<unsigned>(unit); }
  static constexpr unsigned UpTo(Unit unit) { return (Bit(unit) << 1U) - 1; }

  void Claim(unsigned units) {
    ExpectSyntax((known_ & units) == 0);
    known_ |= units;
  }

  void ReadWord(std::string_view word, bool is_last) {
    ExpectSyntax(!awaits_number_);
    if (const auto unit = FindUnit(word) ? FindUnit(word) : FindLabel(word)) {
      unit_ = *unit;
      awaits_number_ = true;
      return;
    }
    const Keyword* keyword = FindKeyword(word);
    if (keyword != nullptr && keyword->kind == Keyword::kFiller) {
      unit_ = default_unit_;
      return;
    }
    const bool is_infinity = keyword != nullptr && keyword->kind == Keyword::kInfinity;
    ExpectSyntax(is_last && (is_infinity || word == "ago"));
    unit_ = Unit::kEpoch;  // No number may stand right before either.
    is_ago_ = !is_infinity;
    if (!is_infinity) return;
    infinity_sign_ = keyword->value;
    Claim(UpTo(Unit::kDay) | Bit(Unit::kMonth) | Bit(Unit::kYear));
  }

  void ReadClock(std::string_view text, int sign) {
    const Wide micros = ParseClock(text, starts_with_minutes_).micros();
    ExpectInRange(Fits<Micros>(micros));
    sum_.SetTime(sign * micros);
    unit_ = Unit::kDay;
    Claim(UpTo(Unit::kHour));
  }

  // A bad one is left to fail as a quantity.
  bool ReadSignedClock(std::string_view text) {
    if (text.find(':') == std::string_view::npos) return false;
    try {
      ReadClock(text.substr(1), text[0] == '-' ? -1 : 1);
      return true;
    } catch (const BadInput&) {
      return false;
    }
  }

  void ReadQuantity(std::string_view text) {
    const int sign = text[0] == '-' ? -1 : 1;
    Cursor ahead{text};
    Quantity amount{ahead.TakeInteger().value_or(0)};
    ExpectInRange(Fits<std::int64_t>(amount.whole));
    if (ahead.Take('-')) {
      const int months = TakeInt32(ahead);
      ExpectInRange(months >= 0 && months < 12);
      ExpectSyntax(ahead.empty());
      amount.whole = (amount.whole * 12) + (sign * months);
      unit_ = Unit::kMonth;
    } else if (!ahead.empty()) {
      amount.fraction = sign * ParseFraction(ahead.rest);
    }
    sum_.Add(amount, unit_);
    Claim(unit_ == Unit::kSecond && amount.fraction != 0 ? UpTo(unit_) : Bit(unit_));
    if (unit_ == Unit::kHour) unit_ = Unit::kDay;
  }

  Unit unit_;
  Unit default_unit_ = unit_;
  bool starts_with_minutes_;
  IntervalSum sum_;
  unsigned known_ = 0;
  bool awaits_number_ = false;
  bool is_ago_ = false;
  int infinity_sign_ = 0;
};

Quantity TakeIsoQuantity(Cursor& text) {
  ExpectSyntax(IsDigit(text.Peek()) || text.AtAny("-."));
  char* end = nullptr;
  errno = 0;
  const double number = std::strtod(text.rest.data(), &end);
  ExpectSyntax(end != text.rest.data() && errno == 0);
  ExpectInRange(std::abs(number) <= 1e15);
  text.TakeBytes(end - text.rest.data());
  return {static_cast<std::int64_t>(number), number - std::trunc(number)};
}

// What stands before or after the T of P1Y2M3DT4H, P0001-02-03T04:05:06 or P00010203T040506.
void ReadIsoHalf(Cursor& text, bool is_date, IntervalSum& sum) {
  const std::string_view letters = is_date ? "YMDW" : "HMS";
  const auto units = is_date ? std::array{Unit::kYear, Unit::kMonth, Unit::kDay, Unit::kWeek}
                             : std::array{Unit::kHour, Unit::kMinute, Unit::kSecond, Unit::kEpoch};
  const char separator = is_date ? '-' : ':';
  const auto is_done = [&] { return text.empty() || (is_date && text.Peek() == 'T'); };
  for (bool is_first = true; !text.empty() && text.Peek() != 'T'; is_first = false) {
    Cursor digits = text;
    digits.Take('-');
    const Quantity amount = TakeIsoQuantity(text);
    if (text.AtAny(letters)) {
      sum.Add(amount, units[letters.find(text.TakeBytes(1))]);
      continue;
    }
    ExpectSyntax(is_first && (is_done() || text.Peek() == separator));
    if (is_done() && digits.TakeWhile(IsDigit).size() == (is_date ? 8 : 6)) {
      sum.Add({amount.whole / 10'000}, units[0]);
      sum.Add({amount.whole / 100 % 100}, units[1]);
      sum.Add({amount.whole % 100}, units[2]);
      return sum.Add({0, amount.fraction}, is_date ? Unit::kDay : Unit::kMicrosecond);
    }
    sum.Add(amount, units[0]);
    for (int i = 1; i < 3 && text.Take(separator); ++i) sum.Add(TakeIsoQuantity(text), units[i]);
    return ExpectSyntax(is_done());
  }
}

// strtod needs the NUL of a std::string.
Interval ReadIsoInterval(const std::string& text) {
  Cursor ahead{text};
  ExpectSyntax(ahead.Take('P') && !ahead.empty());
  IntervalSum sum;
  ReadIsoHalf(ahead, true, sum);
  while (ahead.Take('T')) ReadIsoHalf(ahead, false, sum);
  return sum.Total();
}

Interval ReadAnyInterval(std::string_view text, std::int32_t modifier) {
  try {
    return IntervalReader(modifier).Read(Tokens(text, kRoomForInterval).all());
  } catch (const BadInput& failure) {
    if (failure.kind != BadInput::kSyntax) throw;
  }
  return ReadIsoInterval(std::string(text));
}

}  // namespace

Interval ParseInterval(std::string_view text, std::int32_t modifier) {
  try {
    return ApplyModifier(ReadAnyInterval(text, modifier), modifier);
  } catch (const BadInput& failure) {
    ThrowBadInput(failure, text, "interval");
  }
}

}  // namespace lakekey::sql::postgres::times
