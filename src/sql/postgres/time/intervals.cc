#include "sql/postgres/time/intervals.h"

#include <array>
#include <cmath>
#include <utility>

#include "sql/postgres/error.h"

namespace lakekey::sql::postgres::times {
namespace {

// A modifier has a bit for each field in its upper half, and the digits of a second in its lower.
constexpr int kMinuteField = 1 << 11;
constexpr int kSecondField = 1 << 12;
constexpr auto kModifierFields = std::to_array<std::pair<int, Unit>>({{kSecondField, Unit::kSecond},
                                                                      {kMinuteField, Unit::kMinute},
                                                                      {1 << 10, Unit::kHour},
                                                                      {1 << 3, Unit::kDay},
                                                                      {1 << 1, Unit::kMonth}});

int SignOf(auto number) { return number > 0 ? 1 : number < 0 ? -1 : 0; }

template <typename Integer>
Integer WholePart(double number) {
  constexpr auto kLeast = static_cast<double>(std::numeric_limits<Integer>::min());
  if (std::isnan(number) || number < kLeast || number >= -kLeast) ThrowOutOfRange("interval");
  return static_cast<Integer>(number);
}

double ToSixPlaces(double number) { return std::rint(number * 1e6) / 1e6; }

// Fractions of months and days spill downwards. The order of the steps decides the last digit.
Interval FromFractions(double months, double days, double micros) {
  const auto whole_months = WholePart<std::int32_t>(months);
  const auto whole_days = WholePart<std::int32_t>(days);
  const double spilled_days = ToSixPlaces((months - whole_months) * kDaysInMonth);
  const double seconds =
      ToSixPlaces((days - whole_days + spilled_days - std::trunc(spilled_days)) * 86'400);
  const int carried_days = static_cast<int>(seconds / 86'400);
  return CheckedInterval(
      whole_months, Wide{whole_days} + carried_days + static_cast<int>(spilled_days),
      WholePart<Micros>(std::rint(micros + ((seconds - (carried_days * 86'400)) * 1e6))));
}

Interval InfiniteProduct(int sign) {
  if (sign == 0) ThrowOutOfRange("interval");
  return InfiniteInterval(sign);
}

// The larger and the smaller part of a length, both with its sign.
std::pair<Wide, Wide> Carry(Wide large, Wide small, Wide ratio) {
  const Wide total = (large * ratio) + small;
  return {total / ratio, total % ratio};
}

}  // namespace

int SumOfInfinities(int a, int b, std::string_view type) {
  if (a * b < 0) ThrowOutOfRange(type);
  return SignOf(a + b);
}

Interval Negate(const Interval& span) { return Subtract({}, span); }

Interval Add(const Interval& a, const Interval& b) {
  const int sign = SumOfInfinities(InfinitySign(a), InfinitySign(b), "interval");
  if (sign != 0) return InfiniteInterval(sign);
  return CheckedInterval(Wide{a.months} + b.months, Wide{a.days} + b.days,
                         Wide{a.micros} + b.micros);
}

Interval Subtract(const Interval& a, const Interval& b) {
  const int sign = SumOfInfinities(InfinitySign(a), -InfinitySign(b), "interval");
  if (sign != 0) return InfiniteInterval(sign);
  return CheckedInterval(Wide{a.months} - b.months, Wide{a.days} - b.days,
                         Wide{a.micros} - b.micros);
}

Interval Multiply(const Interval& span, double factor) {
  if (InfinitySign(span) != 0 || std::isinf(factor)) {
    return InfiniteProduct(SignOf(Length(span)) * SignOf(factor));
  }
  return FromFractions(span.months * factor, span.days * factor,
                       static_cast<double>(span.micros) * factor);
}

Interval Divide(const Interval& span, double divisor) {
  if (divisor == 0) throw PgError(PgError::kDivisionByZero, "division by zero");
  if (InfinitySign(span) != 0) {
    return InfiniteProduct(std::isinf(divisor) ? 0 : InfinitySign(span) * SignOf(divisor));
  }
  return FromFractions(span.months / divisor, span.days / divisor,
                       static_cast<double>(span.micros) / divisor);
}

Interval JustifyHours(const Interval& span) {
  if (InfinitySign(span) != 0) return span;
  const auto [days, micros] = Carry(span.days, span.micros, kOneDay);
  return CheckedInterval(span.months, days, micros);
}

Interval JustifyDays(const Interval& span) {
  if (InfinitySign(span) != 0) return span;
  const auto [months, days] = Carry(span.months, span.days, kDaysInMonth);
  return CheckedInterval(months, days, span.micros);
}

Interval Justify(const Interval& span) {
  if (InfinitySign(span) != 0) return span;
  const Wide days = Length(span) / kOneDay;
  return CheckedInterval(days / kDaysInMonth, days % kDaysInMonth, Length(span) % kOneDay);
}

Interval MakeInterval(int years, int months, int weeks, int days, int hours, int minutes,
                      double seconds) {
  if (std::isfinite(seconds) && std::isinf(seconds * kOneSecond)) {
    throw PgError(PgError::kOutOfRange, "value out of range: overflow");
  }
  const Interval larger = CheckedInterval(Wide{years} * 12, Wide{weeks} * 7,
                                          (hours * kOneHour) + (minutes * kOneMinute));
  return Add(larger, {months, days, WholePart<Micros>(std::rint(seconds * kOneSecond))});
}

Wide RoundSeconds(Wide micros, int digits) {
  if (digits < 0 || digits >= 6) return micros;
  const int step = std::array{1'000'000, 100'000, 10'000, 1000, 100, 10}[digits];
  return (micros + (SignOf(micros) * step / 2)) / step * step;
}

Unit LastField(std::int32_t modifier) {
  for (const auto& [bit, unit] : kModifierFields) {
    if (((modifier >> 16) & bit) != 0) return unit;
  }
  return Unit::kYear;
}

bool IsMinuteToSecond(std::int32_t modifier) {
  return modifier >> 16 == (kMinuteField | kSecondField);
}

Interval ApplyModifier(const Interval& span, std::int32_t modifier) {
  if (modifier < 0 || InfinitySign(span) != 0) return span;
  if (LastField(modifier) != Unit::kSecond) return Truncate(span, LastField(modifier));
  return CheckedInterval(span.months, span.days, RoundSeconds(span.micros, modifier & 0xFFFF));
}

Interval Truncate(const Interval& span, Unit unit) {
  if (unit == Unit::kWeek || unit > Unit::kMillennium) ThrowUnsupportedUnit(unit, "interval");
  if (InfinitySign(span) != 0) return span;
  if (unit >= Unit::kMonth) return {span.months / MonthsIn(unit) * MonthsIn(unit)};
  if (unit == Unit::kDay) return {span.months, span.days};
  return {span.months, span.days, span.micros / MicrosIn(unit) * MicrosIn(unit)};
}

}  // namespace lakekey::sql::postgres::times
