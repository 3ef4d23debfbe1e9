#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "sql/postgres/time/cursor.h"
#include "sql/postgres/time/values.h"

// What the parsers of dates and of intervals share.
namespace lakekey::sql::postgres::times {

/// Thrown inside the parsers. Their entry points turn it into an error that shows the text.
struct BadInput {
  enum Kind : std::uint8_t { kSyntax, kOverflow, kOffsetOverflow } kind = kSyntax;
};

inline void ExpectSyntax(bool holds) {
  if (!holds) throw BadInput{BadInput::kSyntax};
}
inline void ExpectInRange(bool holds) {
  if (!holds) throw BadInput{BadInput::kOverflow};
}

[[noreturn]] void ThrowBadInput(BadInput failure, std::string_view text, std::string_view type);

struct Token {
  enum Kind : std::uint8_t {
    kNumber,  ///< 12, 1.5 or 20240305
    kDate,    ///< 2024-03-05 or 5/mar/24, and also europe/paris
    kClock,   ///< 14:07:00.5
    kSigned,  ///< -08:00 or +1.5
    kWord,    ///< march or -infinity
  };
  Kind kind = kNumber;
  std::string_view text;  ///< In lower case.
};

class Tokens {
 public:
  /// `room` is PostgreSQL's limit for the type: the tokens' bytes, and one more for each.
  Tokens(std::string_view text, std::size_t room);
  Tokens(const Tokens&) = delete;
  Tokens& operator=(const Tokens&) = delete;

  std::span<const Token> all() const { return {tokens_.data(), count_}; }

 private:
  std::array<char, 256> lower_;
  std::array<Token, 25> tokens_;
  std::size_t count_ = 0;
};

/// A word with a meaning in a date's text, other than a label or a time zone.
struct Keyword {
  enum Kind : std::uint8_t {
    kMonth,
    kWeekday,
    kMeridiem,  ///< The hours that it adds.
    kEra,       ///< 1 for BC.
    kDst,
    kFiller,
    kTimeFollows,
    kNow,
    kRelativeDay,
    kMidnight,
    kEpoch,
    kInfinity,  ///< Its sign.
  };
  Kind kind = kFiller;
  int value = 0;
};

const Keyword* FindKeyword(std::string_view word);

/// Zero if there are no digits.
std::int32_t TakeInt32(Cursor& text);
/// The whole text is a point and any digits.
double ParseFraction(std::string_view text);
Micros ParseFractionOfSecond(std::string_view text);

struct ClockFields {
  std::int64_t hour = 0;
  std::int64_t minute = 0;
  std::int64_t second = 0;
  Micros fraction = 0;

  Wide micros() const {
    return (Wide{hour} * kOneHour) + (minute * kOneMinute) + (second * kOneSecond) + fraction;
  }
  /// A leap second and 24:00:00 pass.
  bool IsTimeOfDay() const {
    return hour >= 0 && minute >= 0 && minute < 60 && second <= 60 && micros() <= kOneDay;
  }
};

/// Two numbers are hours and minutes, unless `starts_with_minutes` or a fraction follows.
ClockFields ParseClock(std::string_view text, bool starts_with_minutes = false);

/// -08, +0530 or +05:30:15, in seconds east.
int ParseOffset(std::string_view text);

}  // namespace lakekey::sql::postgres::times
