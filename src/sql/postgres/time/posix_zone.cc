#include <string>
#include <vector>

#include "sql/postgres/time/cursor.h"
#include "sql/postgres/time/zone.h"

namespace lakekey::sql::postgres::times {
namespace {

// When the clocks change: Jn, n or Mm.w.d, and /time.
struct ChangeRule {
  char kind = 0;
  int month = 0;
  int week = 0;
  int day = 0;
  int time = 2 * 3600;

  std::int64_t LocalSeconds(int year) const { return (Day(year) * types::kSecondsPerDay) + time; }

  std::int64_t Day(int year) const {
    if (kind == 'J') return NewYear(year) + day - (day >= 60 && IsRealDate(year, 2, 29) ? 0 : 1);
    if (kind != 'M') return NewYear(year) + day;
    const std::int64_t first = types::ToDays({year, month, 1});
    const std::int64_t later = FloorRemainder(day - Weekday(first), 7) + (7 * (week - 1));
    return first + (later < DaysInMonth(year, month) ? later : later - 7);
  }
};

// After a mistake it reads on, and is no longer valid.
class PosixReader : public Cursor {
 public:
  explicit PosixReader(std::string_view rule) : Cursor{rule} {}

  bool is_valid() const { return is_valid_ && empty(); }
  void Expect(bool holds) { is_valid_ &= holds; }

  std::string Name() {
    if (!Take('<')) return std::string(TakeBytes(rest.find_first_of("0123456789,+-")));
    const std::string_view name = TakeWhile([](char c) { return c != '>'; });
    Expect(Take('>'));
    return std::string(name);
  }

  int Seconds() {
    const bool is_negative = Take('-');
    if (!is_negative) Take('+');
    int seconds = Number(0, (7 * 24) - 1) * 3600;
    if (Take(':')) {
      seconds += Number(0, 59) * 60;
      if (Take(':')) seconds += Number(0, 60);
    }
    return is_negative ? -seconds : seconds;
  }

  ChangeRule Change() {
    ChangeRule rule{.kind = Peek()};
    if (Take('M')) {
      rule.month = Number(1, 12);
      Expect(Take('.'));
      rule.week = Number(1, 5);
      Expect(Take('.'));
      rule.day = Number(0, 6);
    } else {
      rule.day = Number(Take('J') ? 1 : 0, 365);
    }
    if (Take('/')) rule.time = Seconds();
    return rule;
  }

 private:
  int Number(int least, int most) {
    const Wide number = IsDigit(Peek()) ? *TakeInteger() : -1;
    Expect(number >= least && number <= most);
    return is_valid_ ? static_cast<int>(number) : least;
  }

  bool is_valid_ = true;
};

}  // namespace

std::optional<std::vector<Zone::Period>> PosixPeriods(std::string_view rule) {
  PosixReader reader(rule);
  reader.Expect(!rule.starts_with(':'));
  Zone::Period standard{.abbreviation = reader.Name()};
  standard.offset = -reader.Seconds();
  if (reader.is_valid()) return std::vector{standard};

  Zone::Period summer{.is_dst = true, .abbreviation = reader.Name()};
  reader.Expect(!summer.abbreviation.empty());
  summer.offset = reader.empty() || reader.AtAny(",;") ? standard.offset + 3600 : -reader.Seconds();
  if (reader.empty()) reader.rest = ",M3.2.0,M11.1.0";  // PostgreSQL assumes the United States.
  reader.Expect(reader.Take(',') || reader.Take(';'));
  const ChangeRule start = reader.Change();
  reader.Expect(reader.Take(','));
  const ChangeRule end = reader.Change();
  if (!reader.is_valid()) return std::nullopt;

  std::vector<Zone::Period> periods = {standard};
  for (int year = Zone::kLastYear - 402; year <= Zone::kLastYear + 1; ++year) {
    summer.begin = start.LocalSeconds(year) - standard.offset;
    standard.begin = end.LocalSeconds(year) - summer.offset;
    const std::int64_t length = standard.begin - summer.begin;
    const std::int64_t whole_year = (NewYear(year + 1) - NewYear(year)) * types::kSecondsPerDay;
    if (length == 0 || length >= whole_year + summer.offset - standard.offset) continue;
    periods.push_back(length > 0 ? summer : standard);
    periods.push_back(length > 0 ? standard : summer);
  }
  if (periods.size() == 1) return std::vector{summer};
  return periods;
}

}  // namespace lakekey::sql::postgres::times
