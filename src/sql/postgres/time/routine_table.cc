#include "sql/postgres/time/routine_table.h"

#include <algorithm>

#include "base/error.h"
#include "base/numbers.h"
#include "sql/postgres/time/fields.h"
#include "sql/postgres/time/input.h"
#include "sql/postgres/time/intervals.h"
#include "sql/postgres/time/output.h"
#include "sql/postgres/time/templates.h"
#include "sql/postgres/time/timestamps.h"
#include "sql/postgres/time/tokens.h"

namespace lakekey::sql::postgres::times {
namespace {

using datum::Date;
using datum::Time;
using datum::Timestamp;
using datum::TimestampTz;
using Text = std::string_view;

// A function for both kinds of timestamp takes a zone's name only for the kind that has one.
const Zone& ZoneOrUtc() { return Zone::Utc(); }
const Zone& ZoneOrUtc(Text name) { return Zone::Get(name); }
const Zone* ZoneOrNull() { return nullptr; }
const Zone* ZoneOrNull(Text name) { return &Zone::Get(name); }
const ZoneSpec& NamedZone(Text name, Text session) { return ResolveZone(name, Zone::Get(session)); }

// Every row of a query names the same unit, so a thread remembers the last.
template <auto Find>
Unit UnitNamed(Text name, Kind of) {
  thread_local struct {
    std::array<char, 16> name;
    std::size_t size = SIZE_MAX;
    Unit unit;
  } last;
  if (last.size == name.size() && std::ranges::equal(name, std::span(last.name).first(last.size))) {
    return last.unit;
  }
  last.unit = Find(name, Type(of).info().spelling);
  last.size = name.size() <= last.name.size() ? name.copy(last.name.data(), name.size()) : SIZE_MAX;
  return last.unit;
}

template <typename T, auto Parse>
T ParseAs(Text text, Text zone) {
  return {Parse(text, {Zone::Get(zone)})};
}
Interval ParseAnyInterval(Text text, Text /*zone*/) { return ParseInterval(text); }

template <auto Append, typename... Args>
std::string Appended(const Args&... args) {
  std::string text;
  Append(text, args...);
  return text;
}
std::string DateText(Date date) { return Appended<AppendDate>(date.days); }
std::string TimeText(Time time) { return Appended<AppendTime>(time.micros); }
std::string IntervalText(Interval span) { return Appended<AppendInterval>(span); }
std::string LocalText(Timestamp at) { return Appended<AppendTimestamp>(at.micros); }
std::string InstantText(TimestampTz at, Text zone) {
  return Appended<AppendTimestampTz>(at.micros, Zone::Get(zone));
}

datum::Bytes IntervalBytes(Interval span) {
  datum::Bytes out;
  AppendBigEndian<std::int64_t>(out.bytes, span.micros);
  AppendBigEndian<std::int32_t>(out.bytes, span.days);
  AppendBigEndian<std::int32_t>(out.bytes, span.months);
  return out;
}

// A field of an infinite value. It is only called for its NULL or its error.
std::optional<std::int64_t> InfiniteField(bool is_unbounded) {
  if (!is_unbounded) return std::nullopt;
  Refuse("extract of this field from an infinite value",
         "use date_part, or leave such rows out with isfinite");
}

template <typename Stamp, typename... ZoneName>
struct StampRoutines {
  static constexpr Kind kKind = folding::kKindOf<Stamp>;

  static Stamp OfDate(Date date, ZoneName... zone) {
    return {Midnight(date.days, ZoneOrUtc(zone...))};
  }
  static Date AsDate(Stamp at, ZoneName... zone) { return {DateOf(at.micros, ZoneOrUtc(zone...))}; }
  static std::optional<Time> AsTime(Stamp at, ZoneName... zone) {
    const auto time = TimeOf(at.micros, ZoneOrUtc(zone...));
    return time ? std::optional(Time{*time}) : std::nullopt;
  }
  static std::string Json(Stamp at, ZoneName... zone) {
    return Appended<AppendJsonTimestamp>(at.micros, ZoneOrNull(zone...));
  }
  static std::optional<std::string> Format(Stamp at, Text format, ZoneName... zone) {
    return ToChar(at.micros, format, ZoneOrNull(zone...));
  }
  static Stamp Round(Stamp at, int digits) { return {RoundTimestamp(at.micros, digits)}; }
  static bool IsFinite(Stamp at) { return InfinitySign(at.micros) == 0; }

  static Stamp Plus(Stamp at, Interval span, ZoneName... zone) {
    return {Add(at.micros, span, ZoneOrUtc(zone...))};
  }
  static Stamp Minus(Stamp at, Interval span, ZoneName... zone) {
    return Plus(at, Negate(span), zone...);
  }
  static Interval Between(Stamp a, Stamp b) { return Difference(a.micros, b.micros); }
  static Interval AgeOf(Stamp a, Stamp b, ZoneName... zone) {
    return Age(a.micros, b.micros, ZoneOrUtc(zone...));
  }
  static std::vector<Stamp> Steps(Stamp first, Stamp last, Interval step, ZoneName... zone) {
    std::vector<Stamp> steps;
    for (const Micros at : Series(first.micros, last.micros, step, ZoneOrUtc(zone...))) {
      steps.push_back({at});
    }
    return steps;
  }

  static Stamp Trunc(Text unit, Stamp at, ZoneName... zone) {
    return {Truncate(at.micros, UnitNamed<TruncationUnit>(unit, kKind), ZoneOrUtc(zone...))};
  }
  static Stamp InBin(Interval stride, Stamp at, Stamp origin) {
    return {Bin(stride, at.micros, origin.micros)};
  }
  static std::optional<double> Part(Text unit, Stamp at, ZoneName... zone) {
    return TimestampPart(at.micros, UnitNamed<ExtractionUnit>(unit, kKind), ZoneOrNull(zone...));
  }
  static std::optional<std::int64_t> Extract(Text name, Stamp at, ZoneName... zone) {
    const Unit unit = UnitNamed<ExtractionUnit>(name, kKind);
    if (!IsFinite(at)) return InfiniteField(IsUnboundedField(unit));
    return TimestampField(at.micros, unit, ZoneOrNull(zone...));
  }

  static constexpr auto All() {
    return std::array{MakeRoutine<OfDate>(sizeof...(ZoneName) == 0 ? "pg_time_cast_timestamp"
                                                                   : "pg_time_cast_timestamptz"),
                      MakeRoutine<AsDate>("pg_time_cast_date"),
                      MakeRoutine<AsTime>("pg_time_cast_time"),
                      MakeRoutine<Json>("pg_time_cast_json"),
                      MakeRoutine<Format>("pg_time_to_char"),
                      MakeRoutine<Round>("pg_time_cast_fit"),
                      MakeRoutine<IsFinite>("pg_time_isfinite"),
                      MakeRoutine<Plus>("pg_time_add"),
                      MakeRoutine<Minus>("pg_time_subtract"),
                      MakeRoutine<Between>("pg_time_subtract"),
                      MakeRoutine<AgeOf>("pg_time_age"),
                      MakeRoutine<Steps>("pg_time_generate_series"),
                      MakeRoutine<Trunc>("pg_time_date_trunc"),
                      MakeRoutine<InBin>("pg_time_date_bin"),
                      MakeRoutine<Part>("pg_time_date_part"),
                      MakeRoutine<Extract>("pg_time_extract")};
  }
};

Timestamp InSession(TimestampTz at, Text zone) { return {ToLocal(at.micros, Zone::Get(zone))}; }
TimestampTz FromSession(Timestamp at, Text zone) { return {ToInstant(at.micros, Zone::Get(zone))}; }
Timestamp InZone(Text name, TimestampTz at, Text session) {
  if (InfinitySign(at.micros) != 0) return {at.micros};
  return {ToLocal(at.micros, NamedZone(name, session))};
}
TimestampTz FromZone(Text name, Timestamp at, Text session) {
  if (InfinitySign(at.micros) != 0) return {at.micros};
  return {ToInstant(at.micros, NamedZone(name, session))};
}
Timestamp AtOffset(Interval east, TimestampTz at) {
  return {InfinitySign(at.micros) != 0 ? at.micros : ToLocal(at.micros, IntervalZone(east))};
}
TimestampTz FromOffset(Interval east, Timestamp at) {
  return {InfinitySign(at.micros) != 0 ? at.micros : ToInstant(at.micros, IntervalZone(east))};
}
std::string RulesOf(Text name, Text session) { return NamedZone(name, session).AsZone().name(); }

Date DatePlus(Date date, int days) { return {AddDays(date.days, days)}; }
Date DateMinus(Date date, int days) { return {AddDays(date.days, -std::int64_t{days})}; }
int DateDifference(Date a, Date b) { return DaysBetween(a.days, b.days); }
Timestamp DateAndTime(Date date, Time time) { return {Combine(date.days, time.micros)}; }
bool IsFiniteDate(Date date) { return InfinitySign(date.days) == 0; }
std::optional<std::int64_t> ExtractFromDate(Text name, Date date) {
  const Unit unit = UnitNamed<ExtractionUnit>(name, Kind::kDate);
  const std::int64_t field = DateField(date.days, unit);
  return IsFiniteDate(date) ? field : InfiniteField(IsUnboundedField(unit));
}

template <int Sign>
Time ShiftTime(Time time, Interval span) {
  return {AddToTime(time.micros, span, Sign)};
}
Interval TimeDifference(Time a, Time b) { return {0, 0, a.micros - b.micros}; }
Interval TimeAsInterval(Time time) { return {0, 0, time.micros}; }
Time IntervalAsTime(Interval span) { return {TimeOf(span)}; }
Time RoundTime(Time time, int digits) {
  return {static_cast<Micros>(RoundSeconds(time.micros, digits))};
}
double PartOfTime(Text unit, Time time) {
  return TimePart(time.micros, UnitNamed<ExtractionUnit>(unit, Kind::kTime));
}
std::int64_t ExtractFromTime(Text unit, Time time) {
  return TimeField(time.micros, UnitNamed<ExtractionUnit>(unit, Kind::kTime));
}

Interval AddIntervals(Interval a, Interval b) { return Add(a, b); }
bool IsFiniteInterval(Interval span) { return InfinitySign(span) == 0; }
std::optional<std::string> FormatInterval(Interval span, Text format) {
  return ToChar(span, format);
}
Interval TruncInterval(Text unit, Interval span) {
  return Truncate(span, UnitNamed<TruncationUnit>(unit, Kind::kInterval));
}
std::optional<double> PartOfInterval(Text unit, Interval span) {
  return IntervalPart(span, UnitNamed<ExtractionUnit>(unit, Kind::kInterval));
}
std::optional<std::int64_t> ExtractFromInterval(Text name, Interval span) {
  const Unit unit = UnitNamed<ExtractionUnit>(name, Kind::kInterval);
  if (!IsFiniteInterval(span)) return InfiniteField(IsUnboundedIntervalField(unit));
  const Wide field = IntervalField(span, unit);
  if (!Fits<std::int64_t>(field)) Refuse("the epoch of over 292,000 years", "use date_part");
  return static_cast<std::int64_t>(field);
}

// NULL unless the ends that are known decide it.
template <typename Point>
std::optional<bool> PeriodsOverlap(std::optional<Point> from1, std::optional<Point> to1,
                                   std::optional<Point> from2, std::optional<Point> to2) {
  const auto order = [](auto& from, auto& to) {
    if (!from || (to && to->micros < from->micros)) std::swap(from, to);
  };
  order(from1, to1);
  order(from2, to2);
  if (!from1 || !from2) return std::nullopt;
  const Micros later = std::max(from1->micros, from2->micros);
  const bool start_together = from1->micros == from2->micros;
  const auto& end_of_earlier = from1->micros < later ? to1 : to2;
  if (!start_together && end_of_earlier && later < end_of_earlier->micros) return true;
  return to1 && to2 ? std::optional(start_together) : std::nullopt;
}

Date DateOfParts(int year, int month, int day) { return {MakeDate(year, month, day)}; }
Time TimeOfParts(int hour, int minute, double second) { return {MakeTime(hour, minute, second)}; }
Timestamp StampOfParts(int year, int month, int day, int hour, int minute, double second) {
  return {Combine(MakeDate(year, month, day), MakeTime(hour, minute, second))};
}
TimestampTz InWrittenZone(Timestamp at, Text name, Text session) {
  return {ToInstant(at.micros, OffsetOrZone(name, Zone::Get(session)))};
}
TimestampTz OfEpoch(double seconds) { return {FromEpoch(seconds)}; }
Date DateByTemplate(Text text, Text format, Text zone) {
  return {ToDate(text, format, Zone::Get(zone))};
}
TimestampTz StampByTemplate(Text text, Text format, Text zone) {
  return {ToTimestamp(text, format, Zone::Get(zone))};
}

constexpr std::array kOtherRoutines = {
    MakeRoutine<ParseAs<Date, ParseDate>>("pg_time_cast_date"),
    MakeRoutine<ParseAs<Time, ParseTime>>("pg_time_cast_time"),
    MakeRoutine<ParseAs<Timestamp, ParseTimestamp>>("pg_time_cast_timestamp"),
    MakeRoutine<ParseAs<TimestampTz, ParseTimestampTz>>("pg_time_cast_timestamptz"),
    MakeRoutine<ParseAnyInterval>("pg_time_cast_interval"),
    MakeRoutine<DateText>("pg_time_cast_text"),
    MakeRoutine<TimeText>("pg_time_cast_text"),
    MakeRoutine<LocalText>("pg_time_cast_text"),
    MakeRoutine<InstantText>("pg_time_cast_text"),
    MakeRoutine<IntervalText>("pg_time_cast_text"),
    MakeRoutine<IntervalBytes>("pg_time_finish_interval"),
    MakeRoutine<Length>("pg_time_cast_key"),

    MakeRoutine<InSession>("pg_time_cast_timestamp"),
    MakeRoutine<FromSession>("pg_time_cast_timestamptz"),
    MakeRoutine<InZone>("pg_time_timezone"),
    MakeRoutine<FromZone>("pg_time_timezone"),
    MakeRoutine<AtOffset>("pg_time_timezone"),
    MakeRoutine<FromOffset>("pg_time_timezone"),
    MakeRoutine<RulesOf>("pg_time_zone_rules"),
    MakeRoutine<InWrittenZone>("pg_time_in_written_zone"),

    MakeRoutine<DatePlus>("pg_time_add"),
    MakeRoutine<DateAndTime>("pg_time_add"),
    MakeRoutine<DateMinus>("pg_time_subtract"),
    MakeRoutine<DateDifference>("pg_time_subtract"),
    MakeRoutine<IsFiniteDate>("pg_time_isfinite"),
    MakeRoutine<ExtractFromDate>("pg_time_extract"),

    MakeRoutine<ShiftTime<1>>("pg_time_add"),
    MakeRoutine<ShiftTime<-1>>("pg_time_subtract"),
    MakeRoutine<TimeDifference>("pg_time_subtract"),
    MakeRoutine<TimeAsInterval>("pg_time_cast_interval"),
    MakeRoutine<IntervalAsTime>("pg_time_cast_time"),
    MakeRoutine<RoundTime>("pg_time_cast_fit"),
    MakeRoutine<PartOfTime>("pg_time_date_part"),
    MakeRoutine<ExtractFromTime>("pg_time_extract"),

    MakeRoutine<AddIntervals>("pg_time_add"),
    MakeRoutine<Subtract>("pg_time_subtract"),
    MakeRoutine<Negate>("pg_time_subtract"),
    MakeRoutine<Multiply>("pg_time_multiply"),
    MakeRoutine<Divide>("pg_time_divide"),
    MakeRoutine<JustifyHours>("pg_time_justify_hours"),
    MakeRoutine<JustifyDays>("pg_time_justify_days"),
    MakeRoutine<Justify>("pg_time_justify_interval"),
    MakeRoutine<ApplyModifier>("pg_time_cast_fit"),
    MakeRoutine<IsFiniteInterval>("pg_time_isfinite"),
    MakeRoutine<FormatInterval>("pg_time_to_char"),
    MakeRoutine<TruncInterval>("pg_time_date_trunc"),
    MakeRoutine<PartOfInterval>("pg_time_date_part"),
    MakeRoutine<ExtractFromInterval>("pg_time_extract"),

    MakeRoutine<PeriodsOverlap<Time>>("pg_time_overlaps"),
    MakeRoutine<PeriodsOverlap<Timestamp>>("pg_time_overlaps"),
    MakeRoutine<PeriodsOverlap<TimestampTz>>("pg_time_overlaps"),
    MakeRoutine<DateOfParts>("pg_time_make_date"),
    MakeRoutine<TimeOfParts>("pg_time_make_time"),
    MakeRoutine<StampOfParts>("pg_time_make_timestamp"),
    MakeRoutine<MakeInterval>("pg_time_make_interval"),
    MakeRoutine<OfEpoch>("pg_time_to_timestamp"),
    MakeRoutine<StampByTemplate>("pg_time_to_timestamp"),
    MakeRoutine<DateByTemplate>("pg_time_to_date"),
};

}  // namespace

std::span<const Routine> Routines() {
  static const auto kAll = [] {
    std::vector<Routine> all(kOtherRoutines.begin(), kOtherRoutines.end());
    for (const auto& routines :
         {StampRoutines<Timestamp>::All(), StampRoutines<TimestampTz, Text>::All()}) {
      all.insert(all.end(), routines.begin(), routines.end());
    }
    return all;
  }();
  return kAll;
}

}  // namespace lakekey::sql::postgres::times
