#include "sql/postgres/time/output.h"

#include <array>
#include <charconv>
#include <cstdlib>
#include <utility>

#include "sql/postgres/time/zone.h"

namespace lakekey::sql::postgres::times {
namespace {

// A value's text is put together here and appended once, which halves its cost.
class TextBuffer {
 public:
  explicit TextBuffer(std::string& out) : out_(out) {}
  TextBuffer(const TextBuffer&) = delete;
  TextBuffer& operator=(const TextBuffer&) = delete;

  void Flush() { out_.append(text_.data(), end_ - text_.data()); }
  bool empty() const { return end_ == text_.data(); }

  void Put(char c) { *end_++ = c; }
  void Put(std::string_view word) { end_ += word.copy(end_, word.size()); }
  void Number(std::int64_t number) { end_ = std::to_chars(end_, end_ + 20, number).ptr; }
  void TwoDigits(unsigned number) {
    Put(static_cast<char>('0' + (number / 10)));
    Put(static_cast<char>('0' + (number % 10)));
  }
  void AtLeastTwoDigits(std::int64_t number) { number < 100 ? TwoDigits(number) : Number(number); }

  void Date(const types::Date& date) {
    const std::int64_t year = date.year > 0 ? date.year : 1 - date.year;
    AtLeastTwoDigits(year / 100);
    TwoDigits(year % 100);
    Put('-');
    TwoDigits(date.month);
    Put('-');
    TwoDigits(date.day);
  }

  void Era(const types::Date& date) {
    if (date.year <= 0) Put(" BC");
  }

  void Clock(std::uint64_t micros) {
    const std::uint64_t seconds = micros / kOneSecond;
    AtLeastTwoDigits(seconds / 3600);
    Put(':');
    TwoDigits(seconds / 60 % 60);
    Put(':');
    TwoDigits(seconds % 60);
    const unsigned fraction = micros % kOneSecond;
    if (fraction == 0) return;
    Put('.');
    TwoDigits(fraction / 10'000);
    TwoDigits(fraction / 100 % 100);
    TwoDigits(fraction % 100);
    while (end_[-1] == '0') --end_;
  }

  void Offset(std::int64_t east, bool shows_minutes) {
    const std::int64_t size = std::abs(east);
    Put(east < 0 ? '-' : '+');
    AtLeastTwoDigits(size / 3600);
    if (size % 3600 == 0 && !shows_minutes) return;
    Put(':');
    TwoDigits(size / 60 % 60);
    if (size % 60 == 0) return;
    Put(':');
    TwoDigits(size % 60);
  }

 private:
  std::string& out_;
  std::array<char, 96> text_;
  char* end_ = text_.data();
};

bool AppendInfinity(std::string& out, int sign) {
  if (sign != 0) out += sign > 0 ? "infinity" : "-infinity";
  return sign != 0;
}

void AppendStamp(std::string& out, Micros timestamp, const Zone* zone, bool is_json) {
  if (AppendInfinity(out, InfinitySign(timestamp))) return;
  const int offset = zone != nullptr ? zone->OffsetAt(timestamp) : 0;
  const WallClock clock = WallClock::Of(timestamp, offset);
  const types::Date date = clock.date();
  TextBuffer text(out);
  text.Date(date);
  text.Put(is_json ? 'T' : ' ');
  text.Clock(clock.time);
  if (zone != nullptr) text.Offset(offset, is_json);
  text.Era(date);
  text.Flush();
}

}  // namespace

void AppendDate(std::string& out, Days date) {
  if (AppendInfinity(out, InfinitySign(date))) return;
  const types::Date parts = types::ToDate(date);
  TextBuffer text(out);
  text.Date(parts);
  text.Era(parts);
  text.Flush();
}

void AppendTime(std::string& out, Micros time) {
  TextBuffer text(out);
  text.Clock(time);
  text.Flush();
}

void AppendTimestamp(std::string& out, Micros timestamp) {
  AppendStamp(out, timestamp, nullptr, false);
}

void AppendTimestampTz(std::string& out, Micros instant, const Zone& zone) {
  AppendStamp(out, instant, &zone, false);
}

void AppendJsonTimestamp(std::string& out, Micros timestamp, const Zone* zone) {
  AppendStamp(out, timestamp, zone, true);
}

void AppendInterval(std::string& out, const Interval& span) {
  if (AppendInfinity(out, InfinitySign(span))) return;
  TextBuffer text(out);
  bool follows_negative = false;
  const auto begin_part = [&](bool is_negative) {
    if (!text.empty()) text.Put(' ');
    if (is_negative || follows_negative) text.Put(is_negative ? '-' : '+');
    follows_negative = is_negative;
  };
  using Part = std::pair<std::int64_t, std::string_view>;
  for (const auto& [count, unit] :
       {Part{span.months / 12, " year"}, Part{span.months % 12, " mon"}, Part{span.days, " day"}}) {
    if (count == 0) continue;
    begin_part(count < 0);
    text.Number(std::abs(count));
    text.Put(unit);
    if (count != 1) text.Put('s');
  }
  if (span.micros != 0 || text.empty()) {
    begin_part(span.micros < 0);
    const auto size = static_cast<std::uint64_t>(span.micros);
    text.Clock(span.micros < 0 ? -size : size);
  }
  text.Flush();
}

void AppendOffset(std::string& out, std::int64_t seconds_east) {
  TextBuffer text(out);
  text.Offset(seconds_east, false);
  text.Flush();
}

void AppendPadded(std::string& out, std::uint64_t number, int width) {
  std::array<char, 20> digits{};
  const auto size = std::to_chars(digits.begin(), digits.end(), number).ptr - digits.data();
  if (size < width) out.append(width - size, '0');
  out.append(digits.data(), size);
}

}  // namespace lakekey::sql::postgres::times
