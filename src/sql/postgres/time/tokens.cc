#include "sql/postgres/time/tokens.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

#include "base/error.h"
#include "base/numbers.h"
#include "sql/postgres/error.h"
#include "sql/postgres/time/units.h"

namespace lakekey::sql::postgres::times {
namespace {

void SkipDigitsAnd(Cursor& text, std::string_view others) {
  text.TakeWhile([&](char c) { return IsDigit(c) || others.find(c) != std::string_view::npos; });
}

Token::Kind ScanFromDigit(Cursor& text) {
  text.TakeWhile(IsDigit);
  if (text.Take(':')) {
    SkipDigitsAnd(text, ":.");
    return Token::kClock;
  }
  if (!text.AtAny("-/.")) return Token::kNumber;
  const std::string_view separator = text.TakeBytes(1);
  if (text.TakeWhile(IsDigit).empty()) {
    text.TakeWhile([&](char c) { return IsAlphanumeric(c) || c == separator[0]; });
    return Token::kDate;
  }
  if (!text.Take(separator)) return separator == "." ? Token::kNumber : Token::kDate;
  SkipDigitsAnd(text, separator);
  return Token::kDate;
}

Token::Kind ScanFromLetter(Cursor& text) {
  const std::string_view word = text.TakeWhile(IsAlpha);
  if (text.Peek() == '+' || IsDigit(text.Peek())) {
    // T10:00 and J2451187 are two tokens, but UTC+2 is one.
    const std::string lower = Lower(word);
    if (FindKeyword(lower) != nullptr || FindLabel(lower)) return Token::kWord;
  } else if (!text.AtAny("-/.")) {
    return Token::kWord;
  }
  while (IsAlphanumeric(text.Peek()) || text.AtAny("+-/_.:")) text.TakeBytes(1);
  return Token::kDate;
}

Token::Kind ScanToken(Cursor& text) {
  if (IsDigit(text.Peek())) return ScanFromDigit(text);
  if (IsAlpha(text.Peek())) return ScanFromLetter(text);
  if (text.Take('.')) {
    text.TakeWhile(IsDigit);
    return Token::kNumber;
  }
  ExpectSyntax(text.Take('+') || text.Take('-'));
  text.TakeWhile(IsBlank);
  if (!text.TakeWhile(IsAlpha).empty()) return Token::kWord;
  ExpectSyntax(IsDigit(text.Peek()));
  SkipDigitsAnd(text, ":.-");
  return Token::kSigned;
}

}  // namespace

void ThrowBadInput(BadInput failure, std::string_view text, std::string_view type) {
  if (failure.kind == BadInput::kSyntax) {
    throw PgError("22007", Str("invalid input syntax for type {}: \"{}\"", type, text));
  }
  if (failure.kind == BadInput::kOffsetOverflow) {
    throw PgError("22009", Str("time zone displacement out of range: \"{}\"", text));
  }
  const bool is_interval = type == "interval";
  throw PgError(is_interval ? "22015" : "22008",
                Str("{} field value out of range: \"{}\"", is_interval ? type : "date/time", text));
}

Tokens::Tokens(std::string_view text, std::size_t room) {
  std::size_t used = 0;
  for (Cursor ahead{text}; ahead.TakeWhile(IsBlank), !ahead.empty();) {
    ExpectSyntax(count_ < tokens_.size());
    if (IsPunctuation(ahead.Peek()) && !ahead.AtAny(".+-")) {
      ahead.TakeBytes(1);
      continue;
    }
    const std::string_view from = ahead.rest;
    const Token::Kind kind = ScanToken(ahead);
    const std::size_t begin = used;
    for (const char c : from.substr(0, from.size() - ahead.rest.size())) {
      if (IsBlank(c)) continue;
      ExpectSyntax(used + count_ + 1 < std::min(room, lower_.size()));
      lower_[used++] = IsAlpha(c) ? static_cast<char>(c | 0x20) : c;
    }
    tokens_[count_++] = {kind, {lower_.data() + begin, used - begin}};
  }
}

const Keyword* FindKeyword(std::string_view word) {
  static const auto kKeywords = [] {
    std::map<std::string, Keyword, std::less<>> words = {{"sept", {Keyword::kMonth, 9}},
                                                         {"am", {Keyword::kMeridiem, 0}},
                                                         {"pm", {Keyword::kMeridiem, 12}},
                                                         {"ad", {Keyword::kEra, 0}},
                                                         {"bc", {Keyword::kEra, 1}},
                                                         {"dst", {Keyword::kDst}},
                                                         {"at", {Keyword::kFiller}},
                                                         {"on", {Keyword::kFiller}},
                                                         {"t", {Keyword::kTimeFollows}},
                                                         {"now", {Keyword::kNow}},
                                                         {"yesterday", {Keyword::kRelativeDay, -1}},
                                                         {"today", {Keyword::kRelativeDay, 0}},
                                                         {"tomorrow", {Keyword::kRelativeDay, 1}},
                                                         {"allballs", {Keyword::kMidnight}},
                                                         {"epoch", {Keyword::kEpoch}},
                                                         {"infinity", {Keyword::kInfinity, 1}},
                                                         {"+infinity", {Keyword::kInfinity, 1}},
                                                         {"-infinity", {Keyword::kInfinity, -1}}};
    for (int month = 1; const std::string_view name : kMonthNames) {
      words[Lower(name)] = words[Lower(name.substr(0, 3))] = {Keyword::kMonth, month++};
    }
    for (const std::string_view name : kDayNames) {
      words[Lower(name)] = words[Lower(name.substr(0, 3))] = {Keyword::kWeekday};
    }
    for (const char* name : {"tues", "weds", "thur", "thurs"}) words[name] = {Keyword::kWeekday};
    return words;
  }();
  const auto found = kKeywords.find(word);
  return found == kKeywords.end() ? nullptr : &found->second;
}

std::int32_t TakeInt32(Cursor& text) {
  const Wide number = text.TakeInteger().value_or(0);
  ExpectInRange(Fits<std::int32_t>(number));
  return static_cast<std::int32_t>(number);
}

double ParseFraction(std::string_view text) {
  if (text == ".") return 0;
  ExpectSyntax(text.starts_with('.') && std::ranges::all_of(text.substr(1), IsDigit));
  return ParseWhole<double>(text).value_or(0);
}

Micros ParseFractionOfSecond(std::string_view text) {
  return std::llrint(ParseFraction(text) * kOneSecond);
}

ClockFields ParseClock(std::string_view text, bool starts_with_minutes) {
  Cursor ahead{text};
  const Wide first = ahead.TakeInteger().value_or(0);
  ExpectInRange(Fits<std::int64_t>(first));
  ExpectSyntax(ahead.Take(':'));
  ClockFields clock{static_cast<std::int64_t>(first), TakeInt32(ahead)};
  if (ahead.Take(':')) {
    clock.second = TakeInt32(ahead);
  } else if (starts_with_minutes || !ahead.empty()) {
    clock = {0, clock.hour, clock.minute};
  }
  if (!ahead.empty()) clock.fraction = ParseFractionOfSecond(ahead.rest);
  ExpectInRange(clock.hour >= 0 && clock.minute >= 0 && clock.minute < 60 && clock.second >= 0 &&
                clock.second <= 60);
  return clock;
}

int ParseOffset(std::string_view text) {
  Cursor ahead{text};
  ExpectSyntax(ahead.Take('+') || ahead.Take('-'));
  Wide hours = ahead.TakeInteger().value_or(0);
  Wide minutes = 0;
  Wide seconds = 0;
  if (ahead.Take(':')) {
    minutes = ahead.TakeInteger().value_or(0);
    if (ahead.Take(':')) seconds = ahead.TakeInteger().value_or(0);
  } else if (ahead.empty() && text.size() > 3) {
    minutes = hours % 100;
    hours /= 100;
  }
  if (std::min({hours, minutes, seconds}) < 0 || hours > 15 || std::max(minutes, seconds) > 59) {
    throw BadInput{BadInput::kOffsetOverflow};
  }
  ExpectSyntax(ahead.empty());
  return static_cast<int>((hours * 3600) + (minutes * 60) + seconds) * (text[0] == '-' ? -1 : 1);
}

}  // namespace lakekey::sql::postgres::times
