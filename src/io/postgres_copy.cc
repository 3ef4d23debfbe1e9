#include "io/postgres_copy.h"

#include <arrow/array.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>
#include <arrow/util/endian.h>
#include <arrow/util/float16.h>
#include <arrow/util/key_value_metadata.h>
#include <arrow/util/utf8.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "table/schema.h"
#include "types/layout.h"
#include "types/text/calendar.h"
#include "types/text/json.h"
#include "types/text/render.h"
#include "types/text/strings.h"
#include "types/type_facts.h"

namespace lakekey::io {
namespace {

using arrow::Type;
using types::Strings;
using types::StringsBuilder;

// Postgres counts from 2000, and reaches from 4714 BC to the ends given here.
constexpr std::int64_t kEpochDays = 10'957;
constexpr std::int64_t kFirstDay = -2'451'545;
constexpr std::int64_t kEndOfDates = 2'145'031'949;
constexpr std::int64_t kEndOfTimestamps = 106'751'983;
constexpr std::int64_t kMicrosPerSecond = 1'000'000;
constexpr std::int64_t kMicrosPerDay = types::kSecondsPerDay * kMicrosPerSecond;

Message FixHint() { return Msg("fix it in the source, or leave the column out with `--except`"); }

bool HoldsVariant(const arrow::Field& field) {
  const arrow::DataType& type = *field.type();
  return (field.metadata() &&
          field.metadata()->Get(table::kLogicalTypeKey).ValueOr("") == "variant") ||
         (type.id() == Type::EXTENSION &&
          static_cast<const arrow::ExtensionType&>(type).extension_name().ends_with("variant")) ||
         std::ranges::any_of(type.fields(),
                             [](const FieldPtr& child) { return HoldsVariant(*child); });
}

bool IsJson(const arrow::Field& field, const arrow::DataType& type) {
  return arrow::is_nested(type.id()) || types::IsMarkedAsJson(field) ||
         types::IsExtension(type, "arrow.json");
}

template <typename Integer>
char* Put(Integer value, char* out) {
  value = arrow::bit_util::ToBigEndian(value);
  std::memcpy(out, &value, sizeof(value));
  return out + sizeof(value);
}

// One column, ready to be laid into rows: words of `width` bytes, or else byte strings.
struct Values {
  ArrayPtr array;  // The source of the NULLs, and of the strings.
  int width = 0;
  std::vector<std::uint64_t> words;  // Big-endian, in their first bytes.
};

template <typename Wire, typename Get>
Values Words(const ArrayPtr& array, const Get& get) {
  Values values{array, sizeof(Wire), std::vector<std::uint64_t>(array->length())};
  const bool has_nulls = array->null_count() > 0;
  for (std::int64_t i = 0; i < array->length(); ++i) {
    if (has_nulls && array->IsNull(i)) continue;
    Put(static_cast<Wire>(get(i)), reinterpret_cast<char*>(&values.words[i]));
  }
  return values;
}

template <typename Wire, typename Stored = Wire>
Values Numbers(const ArrayPtr& array) {
  const auto* stored = array->data()->GetValues<Stored>(1);
  return Words<Wire>(array, [&](std::int64_t i) { return stored[i]; });
}

// A numeric is four words (how many digits, the weight of the first, sign and scale), and then
// digits to the base 10,000, counted from the point. Zeros at either end are left out.
void PutNumeric(std::string_view text, StringsBuilder& out) {
  constexpr std::uint16_t kNegative = 0x4000;
  if (!IsDigit(text.back())) {
    const std::uint16_t sign = text == "NaN" ? 0xC000 : text.starts_with('-') ? 0xF000 : 0xD000;
    // Postgres sends the bits of an infinity's sign as its scale too.
    Put<std::int16_t>(text == "NaN" ? 0 : 32, Put(sign, Put<std::int32_t>(0, out.Reserve(8))));
    return out.Advance(8);
  }
  const bool is_negative = text.starts_with('-');
  if (is_negative) text.remove_prefix(1);
  const int size = static_cast<int>(text.size());
  const int point = static_cast<int>(std::min(text.find('.'), text.size()));
  const int scale = std::max(size - point - 1, 0);
  const int before = (point + 3) / 4;
  const auto digit = [&](int group) {
    const int first = point + (4 * (group - before)) + (group >= before ? 1 : 0);
    int value = 0;
    for (int i = first; i < first + 4; ++i) {
      value = (value * 10) + (i >= 0 && i < size ? text[i] - '0' : 0);
    }
    return value;
  };
  int begin = 0;
  int end = before + ((scale + 3) / 4);
  while (begin < end && digit(end - 1) == 0) --end;
  while (begin < end && digit(begin) == 0) ++begin;
  const int count = end - begin;
  char* at = out.Reserve(8 + (2 * count));
  at = Put<std::int16_t>(count, at);
  at = Put<std::int16_t>(count == 0 ? 0 : before - 1 - begin, at);
  at = Put<std::uint16_t>(is_negative ? kNegative : 0, at);
  at = Put<std::int16_t>(scale, at);
  for (int group = begin; group < end; ++group) at = Put<std::int16_t>(digit(group), at);
  out.Advance(8 + (2 * count));
}

[[noreturn]] void ThrowOutOfRange(std::int64_t row) {
  throw UnfitValue{row, "is outside the range of its Postgres type", FixHint()};
}

std::int64_t Micros(std::int64_t ticks, std::int64_t per_second, std::int64_t row) {
  if (per_second > kMicrosPerSecond) {
    if (ticks % 1000 == 0) return ticks / 1000;
    throw UnfitValue{row, "has nanoseconds, and Postgres keeps only microseconds", FixHint()};
  }
  std::int64_t micros = 0;
  if (__builtin_mul_overflow(ticks, kMicrosPerSecond / per_second, &micros)) ThrowOutOfRange(row);
  return micros;
}

template <typename Stored>
Values Dates(const ArrayPtr& array, std::int64_t per_day) {
  const auto* stored = array->data()->GetValues<Stored>(1);
  return Words<std::int32_t>(array, [&](std::int64_t i) {
    const std::int64_t day = types::FloorDivide(stored[i], per_day) - kEpochDays;
    if (day < kFirstDay || day >= kEndOfDates) ThrowOutOfRange(i);
    return day;
  });
}

// Microseconds since `epoch`, which must fall in [first, end).
template <typename Stored>
Values Times(const ArrayPtr& array, std::int64_t epoch, std::int64_t first, std::int64_t end) {
  const auto* stored = array->data()->GetValues<Stored>(1);
  const std::int64_t per_second = types::TicksPerSecond(*array->type());
  return Words<std::int64_t>(array, [&](std::int64_t i) {
    const std::int64_t micros = Micros(stored[i], per_second, i);
    if (micros < first + epoch || micros - epoch >= end) ThrowOutOfRange(i);
    return micros - epoch;
  });
}

Values Intervals(const arrow::Array& array) {
  const arrow::ArrayData& data = *array.data();
  return {types::RenderEach(array, [&](std::int64_t i, StringsBuilder& out) {
    std::int64_t micros = 0;
    std::int32_t days = 0;
    std::int32_t months = 0;
    if (array.type_id() == Type::DURATION) {
      micros = Micros(data.GetValues<std::int64_t>(1)[i], types::TicksPerSecond(*data.type), i);
    } else if (array.type_id() == Type::INTERVAL_MONTHS) {
      months = data.GetValues<std::int32_t>(1)[i];
    } else if (array.type_id() == Type::INTERVAL_DAY_TIME) {
      const auto span = data.GetValues<arrow::DayTimeIntervalType::c_type>(1)[i];
      micros = span.milliseconds * std::int64_t{1000};
      days = span.days;
    } else {
      const auto span = data.GetValues<arrow::MonthDayNanoIntervalType::c_type>(1)[i];
      micros = Micros(span.nanoseconds, types::kNanosPerSecond, i);
      days = span.days;
      months = span.months;
    }
    Put(months, Put(days, Put(micros, out.Reserve(16))));
    out.Advance(16);
  })};
}

// Where the next NUL is, which in JSON is an escape.
std::size_t FindNul(std::string_view text, bool is_json) {
  if (!is_json) return text.find('\0');
  for (std::size_t at = 0; (at = text.find('\\', at)) != std::string_view::npos; at += 2) {
    if (text.substr(at).starts_with("\\u0000")) return at;
  }
  return std::string_view::npos;
}

Values Texts(const ArrayPtr& text, bool is_json, bool replace_nul) {
  arrow::util::InitializeUTF8();
  const Strings values(*text);
  if (!is_json && FindNul(values.bytes(), false) == std::string_view::npos &&
      arrow::util::ValidateUTF8(values.bytes())) {
    return {text};
  }
  return {types::RenderEach(*text, [&](std::int64_t i, StringsBuilder& out) {
    std::string_view rest = values[i];
    if (!arrow::util::ValidateUTF8(rest)) throw UnfitValue{i, "is not valid UTF-8", FixHint()};
    if (is_json) out.Put("\x01");  // The version of jsonb's binary format.
    for (std::size_t at = 0; (at = FindNul(rest, is_json)) != std::string_view::npos;) {
      if (!replace_nul) {
        throw UnfitValue{
            i, "holds a NUL character, which Postgres cannot store",
            Msg("fix it in the source; outside the key, `--replace-nul` stores U+FFFD")};
      }
      out.Put(rest.substr(0, at));
      out.Put("\xef\xbf\xbd");
      rest.remove_prefix(at + (is_json ? 6 : 1));
    }
    out.Put(rest);
  })};
}

Values Prepare(const ArrayPtr& encoded, const arrow::Field& field, bool replace_nul) {
  const ArrayPtr array = types::PlainValues(encoded);
  const arrow::DataType& type = *array->type();
  if (IsJson(field, type)) {
    return Texts(types::RenderJson(array, field, types::JsonDecimals::kNumbers), true, replace_nul);
  }
  if (types::IsText(type) || type.id() == Type::NA) {
    return Texts(types::RenderText(array), false, replace_nul);
  }
  if (arrow::is_decimal(type.id()) || type.id() == Type::UINT64)
    return {EncodeNumerics(*types::RenderText(array))};
  if (types::IsBytes(type)) return {Ok(arrow::compute::Cast(*array, arrow::binary()))};
  switch (type.id()) {
    case Type::BOOL:
      return Words<std::uint8_t>(array, [&](std::int64_t i) {
        return static_cast<const arrow::BooleanArray&>(*array).Value(i);
      });
    case Type::INT8:
      return Numbers<std::int16_t, std::int8_t>(array);
    case Type::UINT8:
      return Numbers<std::int16_t, std::uint8_t>(array);
    case Type::INT16:
      return Numbers<std::int16_t>(array);
    case Type::UINT16:
      return Numbers<std::int32_t, std::uint16_t>(array);
    case Type::INT32:
    case Type::FLOAT:
      return Numbers<std::int32_t>(array);
    case Type::UINT32:
      return Numbers<std::int64_t, std::uint32_t>(array);
    case Type::INT64:
    case Type::DOUBLE:
      return Numbers<std::int64_t>(array);
    case Type::HALF_FLOAT:
      return Words<std::int32_t>(array, [&](std::int64_t i) {
        const std::uint16_t bits = array->data()->GetValues<std::uint16_t>(1)[i];
        return std::bit_cast<std::int32_t>(arrow::util::Float16::FromBits(bits).ToFloat());
      });
    case Type::DATE32:
      return Dates<std::int32_t>(array, 1);
    case Type::DATE64:
      return Dates<std::int64_t>(array, types::kSecondsPerDay * 1000);
    case Type::TIMESTAMP:
      return Times<std::int64_t>(array, kEpochDays * kMicrosPerDay, kFirstDay * kMicrosPerDay,
                                 kEndOfTimestamps * kMicrosPerDay);
    case Type::TIME32:
      return Times<std::int32_t>(array, 0, 0, kMicrosPerDay + 1);
    case Type::TIME64:
      return Times<std::int64_t>(array, 0, 0, kMicrosPerDay + 1);
    case Type::EXTENSION:
      return Prepare(static_cast<const arrow::ExtensionArray&>(*array).storage(), field,
                     replace_nul);
    default:
      Require(type.id() == Type::DURATION || arrow::is_interval(type.id()), "the type is mapped");
      return Intervals(*array);
  }
}

// Calls visit(row, whether it is NULL, bytes) for each value.
template <typename Visit>
void ForEachValue(const Values& values, const Visit& visit) {
  const arrow::Array& array = *values.array;
  const std::uint8_t* valid = array.null_count() > 0 ? array.null_bitmap_data() : nullptr;
  const auto each = [&, offset = array.offset(), rows = array.length()](const auto& get) {
    for (std::int64_t i = 0; i < rows; ++i) {
      const bool is_null = valid != nullptr && !arrow::bit_util::GetBit(valid, offset + i);
      visit(i, is_null, get(i));
    }
  };
  const auto words = [&]<std::size_t kWidth>() {
    each([words = values.words.data()](std::int64_t i) {
      return std::string_view(reinterpret_cast<const char*>(words + i), kWidth);
    });
  };
  switch (values.width) {
    case 0:
      return each([strings = Strings(array)](std::int64_t i) { return strings[i]; });
    case 1:
      return words.template operator()<1>();
    case 2:
      return words.template operator()<2>();
    case 4:
      return words.template operator()<4>();
    default:
      return words.template operator()<8>();
  }
}

}  // namespace

ArrayPtr EncodeNumerics(const arrow::Array& texts) {
  const Strings digits(texts);
  return types::RenderEach(
      texts, [&](std::int64_t i, StringsBuilder& out) { PutNumeric(digits[i], out); });
}

std::string PostgresType(const arrow::Field& field) {
  const arrow::DataType& type = *field.type();
  if (type.id() == Type::DICTIONARY) {
    return PostgresType(
        *field.WithType(static_cast<const arrow::DictionaryType&>(type).value_type()));
  }
  if (type.id() == Type::RUN_END_ENCODED)
    return PostgresType(*field.WithType(type.field(1)->type()));
  if (HoldsVariant(field)) {
    throw Error(ErrorKind::kUnsupported,
                Str("column \"{}\" holds variants, which have no Postgres type", field.name()),
                Msg("leave it out with `--except`"));
  }
  if (IsJson(field, type)) return "jsonb";
  if (types::IsText(type) || type.id() == Type::NA) return "text";
  if (types::IsExtension(type, "arrow.uuid")) return "uuid";
  if (types::IsBytes(type)) return "bytea";
  if (arrow::is_decimal(type.id())) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(type);
    if (decimal.scale() < 0 || decimal.scale() > decimal.precision()) return "numeric";
    return Str("numeric({},{})", decimal.precision(), decimal.scale());
  }
  if (type.id() == Type::EXTENSION) {
    return PostgresType(
        *field.WithType(static_cast<const arrow::ExtensionType&>(type).storage_type()));
  }
  if (type.id() == Type::TIMESTAMP)
    return types::IsZoned(type) ? "timestamp with time zone" : "timestamp without time zone";
  if (arrow::is_time(type.id())) return "time without time zone";
  if (type.id() == Type::DURATION || arrow::is_interval(type.id())) return "interval";
  static const std::map<Type::type, const char*> kNames = {
      {Type::BOOL, "boolean"},    {Type::INT8, "smallint"},  {Type::UINT8, "smallint"},
      {Type::INT16, "smallint"},  {Type::UINT16, "integer"}, {Type::INT32, "integer"},
      {Type::UINT32, "bigint"},   {Type::INT64, "bigint"},   {Type::UINT64, "numeric(20,0)"},
      {Type::HALF_FLOAT, "real"}, {Type::FLOAT, "real"},     {Type::DOUBLE, "double precision"},
      {Type::DATE32, "date"},     {Type::DATE64, "date"}};
  Require(kNames.contains(type.id()), "the type is known");
  return kNames.at(type.id());
}

// A row is its number of fields, and then each field's length, or -1 for NULL, and its bytes.
std::string EncodeCopyRows(const arrow::RecordBatch& batch, const std::vector<bool>& replace_nul) {
  std::vector<Values> columns;
  std::vector<std::size_t> places(batch.num_rows(), 2 + (4 * batch.num_columns()));
  for (int i = 0; i < batch.num_columns(); ++i) {
    try {
      columns.push_back(Prepare(batch.column(i), *batch.schema()->field(i), replace_nul[i]));
    } catch (UnfitValue& unfit) {
      unfit.column = i;
      throw;
    }
    ForEachValue(columns.back(), [&](std::int64_t row, bool is_null, std::string_view value) {
      places[row] += is_null ? 0 : value.size();
    });
  }
  std::size_t size = 0;
  for (std::size_t& place : places) size += std::exchange(place, size);
  std::string bytes(size, '\0');
  char* const out = bytes.data();
  for (std::size_t& place : places) {
    place = Put<std::int16_t>(batch.num_columns(), out + place) - out;
  }
  for (const Values& column : columns) {
    ForEachValue(column, [&](std::int64_t row, bool is_null, std::string_view value) {
      char* at = Put(is_null ? -1 : static_cast<std::int32_t>(value.size()), out + places[row]);
      if (!is_null) at = std::copy_n(value.data(), value.size(), at);
      places[row] = at - out;
    });
  }
  return bytes;
}

}  // namespace lakekey::io
