#include "iceberg/transform.h"

#include <arrow/type.h>
#include <arrow/util/decimal.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <limits>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/packing.h"
#include "base/text.h"
#include "types/type_facts.h"

namespace lakekey::iceberg {
namespace {

constexpr std::int64_t kMonthsPerYear = 12;
constexpr std::int64_t kHoursPerDay = 24;
// The Gregorian calendar repeats after 400 years, and std::chrono holds only 32,767.
constexpr std::int64_t kDaysPerEra = 146'097;
constexpr std::int64_t kMonthsPerEra = 400 * kMonthsPerYear;
constexpr std::chrono::year_month kEpochMonth = std::chrono::year(1970) / 1;

std::int64_t FloorDivide(std::int64_t number, std::int64_t unit) {
  return (number / unit) - (number % unit < 0 ? 1 : 0);
}

std::int64_t MonthOfDay(std::int64_t day) {
  const std::int64_t era = FloorDivide(day, kDaysPerEra);
  const std::chrono::year_month_day date{
      std::chrono::sys_days(std::chrono::days(day - (era * kDaysPerEra)))};
  return (era * kMonthsPerEra) + (date.year() / date.month() - kEpochMonth).count();
}

std::int64_t FirstDayOfMonth(std::int64_t month) {
  const std::int64_t era = FloorDivide(month, kMonthsPerEra);
  const std::chrono::sys_days day =
      (kEpochMonth + std::chrono::months(month - (era * kMonthsPerEra))) / 1;
  return (era * kDaysPerEra) + day.time_since_epoch().count();
}

// The x86 variant, with the seed 0.
std::uint32_t Murmur3(std::string_view bytes) {
  const auto scramble = [](std::uint32_t word) {
    return std::rotl(word * 0xCC9E2D51U, 15) * 0x1B873593U;
  };
  std::uint32_t hash = 0;
  std::size_t at = 0;
  for (; at + 4 <= bytes.size(); at += 4)
    hash = (std::rotl(hash ^ scramble(Load<std::uint32_t>(&bytes[at])), 13) * 5) + 0xE6546B64U;
  std::array<char, 4> tail{};
  std::ranges::copy(bytes.substr(at), tail.begin());
  hash ^= scramble(Load<std::uint32_t>(tail.data())) ^ static_cast<std::uint32_t>(bytes.size());
  hash = (hash ^ (hash >> 16U)) * 0x85EBCA6BU;
  hash = (hash ^ (hash >> 13U)) * 0xC2B2AE35U;
  return hash ^ (hash >> 16U);
}

std::int64_t BucketOf(const Value& value, const arrow::DataType& type, std::int64_t buckets) {
  constexpr std::int64_t kMicrosPerSecond = 1'000'000;
  std::string packed;
  if (const auto* number = std::get_if<std::int64_t>(&value)) {
    const bool is_time = type.id() == arrow::Type::TIMESTAMP;
    Pack(packed,
         FloorDivide(*number, is_time ? types::TicksPerSecond(type) / kMicrosPerSecond : 1));
  }
  return (Murmur3(packed.empty() ? std::get<std::string>(value) : packed) & 0x7FFFFFFFU) % buckets;
}

Value Truncated(const Value& value, const arrow::DataType& type, std::int64_t width) {
  if (const auto* number = std::get_if<std::int64_t>(&value)) {
    // At the type's least values it wraps around, as in Java.
    const std::uint64_t floor = static_cast<std::uint64_t>(*number) -
                                static_cast<std::uint64_t>(((*number % width) + width) % width);
    return type.id() == arrow::Type::INT32 ? std::int64_t{static_cast<std::int32_t>(floor)}
                                           : static_cast<std::int64_t>(floor);
  }
  const auto& bytes = std::get<std::string>(value);
  if (type.id() == arrow::Type::DECIMAL128) {
    const arrow::Decimal128 unscaled =
        Ok(arrow::Decimal128::FromBigEndian(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                            static_cast<std::int32_t>(bytes.size())));
    return DecimalValue(unscaled - (((unscaled % width) + width) % width));
  }
  std::size_t end = 0;
  for (std::int64_t kept = 0; kept < width && end < bytes.size(); ++kept) {
    ++end;
    while (type.id() == arrow::Type::STRING && end < bytes.size() && (bytes[end] & 0xC0) == 0x80)
      ++end;
  }
  return bytes.substr(0, end);
}

}  // namespace

Transform Transform::Parse(std::string_view text) {
  using Named = std::pair<std::string_view, Kind>;
  constexpr auto kNames = std::to_array<Named>({{"identity", Kind::kIdentity},
                                                {"bucket[", Kind::kBucket},
                                                {"truncate[", Kind::kTruncate},
                                                {"year", Kind::kYear},
                                                {"month", Kind::kMonth},
                                                {"day", Kind::kDay},
                                                {"hour", Kind::kHour},
                                                {"void", Kind::kVoid}});
  Transform transform{.text = std::string(text)};
  const std::string lower = Lower(text);
  for (const auto& [name, kind] : kNames) {
    if (!name.ends_with('[')) {
      if (lower == name) transform.kind = kind;
    } else if (lower.starts_with(name) && lower.ends_with(']')) {
      const auto width =
          ParseWhole<std::int32_t>(Trim(text.substr(name.size(), text.size() - name.size() - 1)));
      if (width > 0) transform = {kind, *width, transform.text};
    }
  }
  return transform;
}

bool Transform::Accepts(const arrow::DataType& source) const {
  using arrow::Type;
  const Type::type id = source.id();
  const bool is_primitive = source.num_fields() == 0 && id != Type::STRUCT;
  switch (kind) {
    case Kind::kIdentity:
      return is_primitive;
    case Kind::kBucket:
      return is_primitive && id != Type::BOOL && id != Type::FLOAT && id != Type::DOUBLE &&
             id != Type::NA;
    case Kind::kTruncate:
      return id == Type::INT32 || id == Type::INT64 || id == Type::DECIMAL128 ||
             id == Type::STRING || id == Type::BINARY;
    case Kind::kYear:
    case Kind::kMonth:
    case Kind::kDay:
      return id == Type::DATE32 || id == Type::TIMESTAMP;
    case Kind::kHour:
      return id == Type::TIMESTAMP;
    default:
      return kind == Kind::kVoid;
  }
}

TypePtr Transform::ResultType(const TypePtr& source) const {
  if (kind == Kind::kIdentity || kind == Kind::kTruncate || kind == Kind::kVoid) return source;
  return kind == Kind::kDay ? arrow::date32() : arrow::int32();
}

Value Transform::Apply(const Value& value, const arrow::DataType& source) const {
  if (IsNull(value) || kind == Kind::kVoid) return {};
  if (kind == Kind::kIdentity) return value;
  if (kind == Kind::kBucket) return BucketOf(value, source, width);
  if (kind == Kind::kTruncate) return Truncated(value, source, width);
  Require(kind != Kind::kUnknown, "only a known transform is applied");
  const std::int64_t ticks = std::get<std::int64_t>(value);
  if (kind == Kind::kHour) return FloorDivide(ticks, TicksPerDay(source) / kHoursPerDay);
  const std::int64_t day = FloorDivide(ticks, TicksPerDay(source));
  if (kind == Kind::kDay) return day;
  return FloorDivide(MonthOfDay(day), kind == Kind::kYear ? kMonthsPerYear : 1);
}

std::pair<Value, Value> Transform::Range(const Value& result, const arrow::DataType& source) const {
  if (kind == Kind::kIdentity) return {result, result};
  const auto* number = std::get_if<std::int64_t>(&result);
  if (kind == Kind::kTruncate) {
    if (number == nullptr) return {result, {}};
    // Just below a type's greatest value is where the least ones wrap around to.
    const auto may_wrap = [&](std::int64_t most) {
      return *number <= most && *number > most - width;
    };
    if (may_wrap(std::numeric_limits<std::int32_t>::max()) ||
        may_wrap(std::numeric_limits<std::int64_t>::max())) {
      return {};
    }
    return {*number, *number + (width - 1)};
  }
  if (kind < Kind::kYear || kind > Kind::kHour || number == nullptr ||
      !std::in_range<std::int32_t>(*number)) {
    return {};
  }
  const auto start = [&](std::int64_t period, std::int64_t less) {
    if (kind == Kind::kYear || kind == Kind::kMonth)
      period = FirstDayOfMonth(period * (kind == Kind::kYear ? kMonthsPerYear : 1));
    const std::int64_t unit = TicksPerDay(source) / (kind == Kind::kHour ? kHoursPerDay : 1);
    std::int64_t ticks = 0;
    return __builtin_mul_overflow(period, unit, &ticks) ? Value() : Value(ticks - less);
  };
  // Before release 0.11, Java put times before 1970 into the period after their own.
  return {start(*number - (*number <= 0 ? 1 : 0), 0), start(*number + 1, 1)};
}

bool PartitionSpec::IsUnpartitioned() const {
  return std::ranges::all_of(fields, [](const PartitionField& field) {
    return field.transform.kind == Transform::Kind::kVoid;
  });
}

}  // namespace lakekey::iceberg
