#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/type_traits.h>
#include <arrow/util/base64.h>
#include <arrow/util/decimal.h>
#include <arrow/util/float16.h>
#include <arrow/visit_type_inline.h>

#include <array>
#include <charconv>

#include "base/error.h"
#include "types/text/calendar.h"
#include "types/text/render.h"
#include "types/text/scalar_text.h"
#include "types/text/strings.h"
#include "types/type_facts.h"

namespace lakekey::types {
namespace {

template <typename Integer>
char* WriteInteger(Integer value, char* out) {
  return std::to_chars(out, out + 24, value).ptr;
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
  PlaceDecimalPoint(digits, scale, [&](std::string_view piece) { out.Put(piece); });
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
  const bool zoned = IsZoned(*array.type());
  return RenderFixed<std::int64_t>(array, [&](std::int64_t ticks, char* out) {
    return WriteTimestamp(ticks, per_second, zoned, out);
  });
}

template <typename Ticks>
ArrayPtr RenderClocks(const arrow::Array& array) {
  const std::int64_t per_second = TicksPerSecond(*array.type());
  return RenderFixed<Ticks>(
      array, [&](std::int64_t ticks, char* out) { return WriteTime(ticks, per_second, out); });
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
        *out = 'P';
        return WriteDuration(ticks, TicksPerSecond(*values.type()), out + 1);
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
