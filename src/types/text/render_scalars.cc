#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/type_traits.h>
#include <arrow/util/base64.h>
#include <arrow/util/decimal.h>
#include <arrow/util/float16.h>
#include <arrow/visit_type_inline.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "types/text/calendar.h"
#include "types/text/render.h"
#include "types/text/strings.h"
#include "types/type_facts.h"

namespace lakekey::types {
namespace {

// Enough for a value of any fixed-width type but a decimal.
constexpr std::size_t kMaxValueBytes = 96;

char* Write(std::string_view text, char* out) { return std::ranges::copy(text, out).out; }

char* WritePadded(std::uint64_t value, int width, char* out) {
  for (int i = width - 1; i >= 0; --i, value /= 10) out[i] = static_cast<char>('0' + (value % 10));
  return out + width;
}

template <typename Integer>
char* WriteInteger(Integer value, char* out) {
  return std::to_chars(out, out + 24, value).ptr;
}

std::uint64_t Magnitude(std::int64_t value) {
  return value < 0 ? 0 - static_cast<std::uint64_t>(value) : value;
}

// The shortest digits that read back as the value, and always so that they read as a float.
template <typename Float>
char* WriteFloat(Float value, char* out) {
  if (std::isnan(value)) return Write("NaN", out);
  if (std::isinf(value)) return Write(value < 0 ? "-Infinity" : "Infinity", out);
  const double size = std::abs(value);
  if (size != 0 && (size < 1e-5 || size >= 1e16)) {
    return std::to_chars(out, out + kMaxValueBytes, value, std::chars_format::scientific).ptr;
  }
  char* end = std::to_chars(out, out + kMaxValueBytes, value, std::chars_format::fixed).ptr;
  return std::find(out, end, '.') == end ? Write(".0", end) : end;
}

char* WriteDate(std::int64_t days, char* out) {
  const Date date = ToDate(days);
  if (date.year < 0 || date.year > 9999) *out++ = date.year < 0 ? '-' : '+';
  const std::uint64_t year = Magnitude(date.year);
  out = year > 9999 ? WriteInteger(year, out) : WritePadded(year, 4, out);
  out = WritePadded(date.month, 2, Write("-", out));
  return WritePadded(date.day, 2, Write("-", out));
}

char* WriteFraction(std::uint64_t nanos, char* out) {
  if (nanos == 0) return out;
  out = WritePadded(nanos, 9, Write(".", out));
  for (; nanos % 1000 == 0; nanos /= 1000) out -= 3;
  return out;
}

char* WriteClock(std::int64_t seconds, std::int64_t nanos, char* out) {
  out = WritePadded(seconds / 3600, 2, out);
  out = WritePadded(seconds / 60 % 60, 2, Write(":", out));
  return WriteFraction(nanos, WritePadded(seconds % 60, 2, Write(":", out)));
}

// The part of an ISO 8601 duration from its T on.
char* WriteSeconds(std::int64_t ticks, std::int64_t per_second, char* out) {
  out = WriteInteger(Magnitude(ticks) / per_second, Write(ticks < 0 ? "T-" : "T", out));
  out = WriteFraction(Magnitude(ticks) % per_second * (kNanosPerSecond / per_second), out);
  return Write("S", out);
}

char* WriteInterval(std::int32_t months, std::int32_t days, std::int64_t nanos, char* out) {
  out = Write("M", WriteInteger(months, Write("P", out)));
  return WriteSeconds(nanos, kNanosPerSecond, Write("D", WriteInteger(days, out)));
}

template <typename Value, typename Writer>
ArrayPtr RenderFixed(const arrow::Array& array, const Writer& write) {
  const auto* values = array.data()->GetValues<Value>(1);
  return RenderEach(array, [&](std::int64_t i, StringsBuilder& out) {
    char* begin = out.Reserve(kMaxValueBytes);
    out.Advance(write(values[i], begin) - begin);
  });
}

void PutDecimal(std::string_view digits, int scale, StringsBuilder& out) {
  if (digits.starts_with('-')) {
    out.Put("-");
    digits.remove_prefix(1);
  }
  const auto whole = std::ssize(digits) - scale;
  if (scale <= 0) {
    out.Put(digits);
    if (digits != "0") out.Put(std::string(-scale, '0'));
  } else if (whole > 0) {
    out.Put(digits.substr(0, whole));
    out.Put(".");
    out.Put(digits.substr(whole));
  } else {
    out.Put("0.");
    out.Put(std::string(-whole, '0'));
    out.Put(digits);
  }
}

template <typename Decimal>
ArrayPtr RenderDecimals(const arrow::Array& array) {
  const auto& type = static_cast<const arrow::DecimalType&>(*array.type());
  const auto& values = static_cast<const arrow::FixedSizeBinaryArray&>(array);
  const bool fits_int64 = type.precision() <= 18 && sizeof(Decimal) >= sizeof(std::int64_t);
  return RenderEach(array, [&](std::int64_t i, StringsBuilder& out) {
    if (!fits_int64)
      return PutDecimal(Decimal(values.Value(i)).ToIntegerString(), type.scale(), out);
    std::int64_t low = 0;
    std::memcpy(&low, values.Value(i), sizeof(low));
    std::array<char, 24> digits{};
    PutDecimal({digits.data(), WriteInteger(low, digits.data())}, type.scale(), out);
  });
}

ArrayPtr RenderTimestamps(const arrow::Array& array) {
  const std::int64_t per_second = TicksPerSecond(*array.type());
  const std::int64_t tick_nanos = kNanosPerSecond / per_second;
  const bool zoned = IsZoned(*array.type());
  return RenderFixed<std::int64_t>(array, [&](std::int64_t ticks, char* out) {
    const std::int64_t seconds = FloorDivide(ticks, per_second);
    out = Write("T", WriteDate(FloorDivide(seconds, kSecondsPerDay), out));
    out = WriteClock(FloorRemainder(seconds, kSecondsPerDay),
                     FloorRemainder(ticks, per_second) * tick_nanos, out);
    return zoned ? Write("Z", out) : out;
  });
}

template <typename Ticks>
ArrayPtr RenderClocks(const arrow::Array& array) {
  const std::int64_t per_second = TicksPerSecond(*array.type());
  return RenderFixed<Ticks>(array, [&](std::int64_t ticks, char* out) {
    return WriteClock(ticks / per_second, ticks % per_second * (kNanosPerSecond / per_second), out);
  });
}

template <typename ArrayType>
ArrayPtr RenderBytes(const arrow::Array& array) {
  const bool is_text = IsText(*array.type());
  return RenderEach(array, [&](std::int64_t i, StringsBuilder& out) {
    const std::string_view bytes = static_cast<const ArrayType&>(array).GetView(i);
    out.Put(is_text ? bytes : arrow::util::base64_encode(bytes));
  });
}

// Integers, decimals and byte strings come in many widths and layouts.
template <typename T>
ArrayPtr RenderByFamily(const arrow::Array& array, const T& type) {
  if constexpr (arrow::is_integer_type<T>::value) {
    return RenderFixed<typename T::c_type>(
        array, [](auto value, char* out) { return WriteInteger(value, out); });
  } else if constexpr (arrow::is_decimal_type<T>::value) {
    return RenderDecimals<typename arrow::TypeTraits<T>::CType>(array);
  } else if constexpr (arrow::has_string_view<T>::value) {
    return RenderBytes<typename arrow::TypeTraits<T>::ArrayType>(array);
  } else {
    throw Error(ErrorKind::kUnsupported, Str("{} cannot be written as text", type.ToString()),
                "write Parquet instead");
  }
}

}  // namespace

ArrayPtr RenderScalars(const ArrayPtr& array) {
  using arrow::Type;
  const arrow::Array& values = *array;
  switch (values.type_id()) {
    case Type::STRING:
      return array;
    case Type::NA:
      return RenderEach(values, [](std::int64_t, StringsBuilder&) {});
    case Type::BOOL:
      return RenderEach(values, [&](std::int64_t i, StringsBuilder& out) {
        out.Put(static_cast<const arrow::BooleanArray&>(values).Value(i) ? "true" : "false");
      });
    case Type::HALF_FLOAT:
      return RenderFixed<std::uint16_t>(values, [](std::uint16_t bits, char* out) {
        return WriteFloat(arrow::util::Float16::FromBits(bits).ToFloat(), out);
      });
    case Type::FLOAT:
      return RenderFixed<float>(values, WriteFloat<float>);
    case Type::DOUBLE:
      return RenderFixed<double>(values, WriteFloat<double>);
    case Type::DATE32:
      return RenderFixed<std::int32_t>(values, WriteDate);
    case Type::DATE64:
      return RenderFixed<std::int64_t>(values, [](std::int64_t millis, char* out) {
        return WriteDate(FloorDivide(millis, kSecondsPerDay * 1000), out);
      });
    case Type::TIMESTAMP:
      return RenderTimestamps(values);
    case Type::TIME32:
      return RenderClocks<std::int32_t>(values);
    case Type::TIME64:
      return RenderClocks<std::int64_t>(values);
    case Type::DURATION:
      return RenderFixed<std::int64_t>(values, [&](std::int64_t ticks, char* out) {
        return WriteSeconds(ticks, TicksPerSecond(*values.type()), Write("P", out));
      });
    case Type::INTERVAL_MONTHS:
      return RenderFixed<std::int32_t>(
          values, [](std::int32_t months, char* out) { return WriteInterval(months, 0, 0, out); });
    case Type::INTERVAL_DAY_TIME:
      return RenderFixed<arrow::DayTimeIntervalType::c_type>(values, [](auto span, char* out) {
        return WriteInterval(0, span.days, std::int64_t{span.milliseconds} * 1'000'000, out);
      });
    case Type::INTERVAL_MONTH_DAY_NANO:
      return RenderFixed<arrow::MonthDayNanoIntervalType::c_type>(values, [](auto span, char* out) {
        return WriteInterval(span.months, span.days, span.nanoseconds, out);
      });
    default:
      return arrow::VisitType(*values.type(), [&](const auto& type) -> ArrayPtr {
        return RenderByFamily(values, type);
      });
  }
}

}  // namespace lakekey::types
