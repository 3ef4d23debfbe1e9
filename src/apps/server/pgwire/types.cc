#include "apps/server/pgwire/types.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/string.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>

#include "apps/server/pgwire/wire.h"
#include "base/error.h"
#include "base/text.h"
#include "io/postgres_copy.h"
#include "types/text/calendar.h"

namespace lakekey::serve {
namespace {

constexpr auto kTypes = std::to_array<PgType>({
    {16, 1000, "bool", "boolean", "BOOLEAN", Layout::kBoolean, 1, 'B'},
    {17, 1001, "bytea", "bytea", "BLOB", Layout::kBytes},
    {18, 1002, "char", "\"char\"", "VARCHAR", Layout::kText, 1, 'Z'},
    {19, 1003, "name", "name", "VARCHAR", Layout::kText, 64, 'S'},
    {20, 1016, "int8", "bigint", "BIGINT", Layout::kInteger, 8, 'N'},
    {21, 1005, "int2", "smallint", "SMALLINT", Layout::kInteger, 2, 'N'},
    {23, 1007, "int4", "integer", "INTEGER", Layout::kInteger, 4, 'N'},
    {kTextOid, 1009, "text", "text", "VARCHAR", Layout::kText, -1, 'S'},
    {26, 1028, "oid", "oid", "BIGINT", Layout::kInteger, 4, 'N'},
    {114, 199, "json", "json", "JSON", Layout::kText},
    {700, 1021, "float4", "real", "FLOAT", Layout::kFloat, 4, 'N'},
    {701, 1022, "float8", "double precision", "DOUBLE", Layout::kFloat, 8, 'N'},
    {1042, 1014, "bpchar", "character", "VARCHAR", Layout::kText, -1, 'S'},
    {1043, 1015, "varchar", "character varying", "VARCHAR", Layout::kText, -1, 'S'},
    {1082, 1182, "date", "date", "DATE", Layout::kDate, 4, 'D'},
    {1083, 1183, "time", "time without time zone", "TIME", Layout::kTime, 8, 'D'},
    {1114, 1115, "timestamp", "timestamp without time zone", "TIMESTAMP", Layout::kTimestamp, 8,
     'D'},
    {1184, 1185, "timestamptz", "timestamp with time zone", "TIMESTAMPTZ", Layout::kInstant, 8,
     'D'},
    {1186, 1187, "interval", "interval", "INTERVAL", Layout::kInterval, 16, 'T'},
    {1700, 1231, "numeric", "numeric", "DECIMAL(38,10)", Layout::kNumeric, -1, 'N'},
    {2950, 2951, "uuid", "uuid", "UUID", Layout::kUuid, 16},
    {3802, 3807, "jsonb", "jsonb", "JSON", Layout::kJsonb},
});

constexpr std::int64_t kDaysTo2000 = 10'957;
constexpr std::int64_t kMicrosInDay = types::kSecondsPerDay * 1'000'000;

template <typename Float>
std::string FloatText(Float value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  const Float size = std::abs(value);
  const bool is_plain =
      size == 0 || (size >= Float(1e-4) && size < (sizeof(Float) == 4 ? 1e6 : 1e15));
  std::array<char, 32> text = {};
  const auto style = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value, style).ptr};
}

// How many digits to the base 10,000, the weight of the first, the sign, the scale, and the digits.
std::string NumericText(MessageReader& fields) {
  const int count = fields.Int<std::uint16_t>();
  const int weight = fields.Int<std::int16_t>();
  const int sign = fields.Int<std::uint16_t>();
  const int scale = fields.Int<std::uint16_t>();
  constexpr int kNegative = 0x4000;
  constexpr int kMaxPlaces = 1000;
  if (sign > kNegative) return sign == 0xD000 ? "Infinity" : sign == 0xF000 ? "-Infinity" : "NaN";
  if (4 * weight > kMaxPlaces || scale > kMaxPlaces) {
    throw PgError("22003", Str("a number has over {} digits", kMaxPlaces));
  }
  const std::string_view digits = fields.Bytes(2 * count);
  const auto digit = [&](int i) {
    return i < 0 || i >= count ? 0
                               : MessageReader(digits.substr(2 * i)).Int<std::uint16_t>() % 10'000;
  };
  std::string text = Str("{}{}", sign == kNegative ? "-" : "", weight < 0 ? 0 : digit(0));
  for (int i = 1; i <= weight; ++i) text += Str("{:04}", digit(i));
  if (scale == 0) return text;
  text += '.';
  const std::size_t size = text.size() + scale;
  for (int i = weight + 1; text.size() < size; ++i) text += Str("{:04}", digit(i));
  return text.substr(0, size);
}

std::string ClockText(std::uint64_t micros) {
  const std::uint64_t seconds = micros / 1'000'000;
  std::string text = Str("{:02}:{:02}:{:02}.{:06}", seconds / 3600, seconds / 60 % 60, seconds % 60,
                         micros % 1'000'000);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

std::string DateText(std::int64_t days, std::string_view time = "") {
  const types::Date date = types::ToDate(days + kDaysTo2000);
  return Str("{:04}-{:02}-{:02}{}{}", date.year > 0 ? date.year : 1 - date.year, date.month,
             date.day, time, date.year > 0 ? "" : " BC");
}

template <typename Integer>
const char* InfinityText(Integer value) {
  if (value == std::numeric_limits<Integer>::max()) return "infinity";
  return value == std::numeric_limits<Integer>::min() ? "-infinity" : nullptr;
}

std::string TimestampText(std::int64_t micros, std::string_view zone) {
  if (const char* infinity = InfinityText(micros)) return infinity;
  return DateText(types::FloorDivide(micros, kMicrosInDay),
                  Str(" {}{}", ClockText(types::FloorRemainder(micros, kMicrosInDay)), zone));
}

// After a negative part, the next shows its plus sign.
std::string IntervalText(MessageReader& fields) {
  const auto micros = fields.Int<std::int64_t>();
  const auto days = fields.Int<std::int32_t>();
  const auto months = fields.Int<std::int32_t>();
  std::vector<std::string> parts;
  const auto plus = [&] { return !parts.empty() && parts.back().starts_with('-') ? "+" : ""; };
  for (const auto& [count, unit] :
       {std::pair{months / 12, "year"}, {months % 12, "mon"}, {days, "day"}}) {
    if (count == 0) continue;
    parts.push_back(Str("{}{} {}{}", count > 0 ? plus() : "", count, unit, count == 1 ? "" : "s"));
  }
  const auto size = static_cast<std::uint64_t>(micros);
  if (micros != 0 || parts.empty()) {
    parts.push_back((micros < 0 ? "-" : plus()) + ClockText(micros < 0 ? -size : size));
  }
  return Join(parts, " ");
}

std::string Hex(std::string_view bytes) { return Lower(arrow::HexEncode(bytes)); }

std::string ReadValue(const PgType& type, MessageReader& fields) {
  switch (type.layout) {
    case Layout::kBoolean:
      return fields.Int<std::uint8_t>() != 0 ? "t" : "f";
    case Layout::kInteger:
      return std::to_string(type.bytes == 8   ? fields.Int<std::int64_t>()
                            : type.bytes == 4 ? fields.Int<std::int32_t>()
                                              : fields.Int<std::int16_t>());
    case Layout::kFloat:
      return type.bytes == 8 ? FloatText(std::bit_cast<double>(fields.Int<std::int64_t>()))
                             : FloatText(std::bit_cast<float>(fields.Int<std::int32_t>()));
    case Layout::kNumeric:
      return NumericText(fields);
    case Layout::kJsonb:
      fields.Bytes(1);  // The version of jsonb.
      [[fallthrough]];
    case Layout::kText:
      return std::string(fields.Bytes(std::ssize(fields.rest())));
    case Layout::kBytes:
      return "\\x" + Hex(fields.Bytes(std::ssize(fields.rest())));
    case Layout::kUuid: {
      std::string text = Hex(fields.Bytes(16));
      for (const int at : {20, 16, 12, 8}) text.insert(at, "-");
      return text;
    }
    case Layout::kDate: {
      const auto days = fields.Int<std::int32_t>();
      return InfinityText(days) != nullptr ? InfinityText(days) : DateText(days);
    }
    case Layout::kTime:
      return ClockText(fields.Int<std::uint64_t>());
    case Layout::kTimestamp:
      return TimestampText(fields.Int<std::int64_t>(), "");
    case Layout::kInstant:
      return TimestampText(fields.Int<std::int64_t>(), "+00");
    default:
      return IntervalText(fields);
  }
}

// Takes one element, and what follows it, off the front.
std::optional<std::string> TakeElement(std::string_view& rest) {
  rest = Trim(rest);
  std::string text;
  bool is_quoted = false;
  bool is_literal = false;
  for (; !rest.empty() && (is_quoted || rest[0] != ','); rest.remove_prefix(1)) {
    is_literal |= rest[0] == '"' || rest[0] == '\\';
    if (rest[0] == '"') {
      is_quoted = !is_quoted;
    } else if (is_quoted || !is_literal || rest[0] != ' ') {
      if (rest[0] == '\\' && rest.size() > 1) rest.remove_prefix(1);
      text += rest[0];
    }
  }
  if (!rest.empty()) rest.remove_prefix(1);
  if (is_literal) return text;
  return EqualsIgnoreCase(Trim(text), "null") ? std::nullopt
                                              : std::optional(std::string(Trim(text)));
}

}  // namespace

std::span<const PgType> PgTypes() { return kTypes; }

const PgType* FindType(Oid oid) {
  const auto* found = std::ranges::find_if(
      kTypes, [&](const PgType& type) { return type.oid == oid || type.array_oid == oid; });
  return found == kTypes.end() ? nullptr : found;
}

std::vector<Column> ColumnsOf(const arrow::Schema& schema) {
  std::vector<Column> columns;
  for (const FieldPtr& whole : schema.fields()) {
    Column& column = columns.emplace_back(whole->name());
    const arrow::DataType& type = *whole->type();
    column.is_array =
        type.id() == arrow::Type::LIST && !arrow::is_nested(type.field(0)->type()->id());
    const FieldPtr& field = column.is_array ? type.field(0) : whole;
    const std::string spelling = io::PostgresType(*field);
    column.type =
        std::ranges::find(kTypes, spelling.substr(0, spelling.find('(')), &PgType::spelling);
    Require(column.type != kTypes.end(), "every type that sync gives has a number");
    if (spelling.ends_with(')')) {
      const int precision = std::stoi(spelling.substr(spelling.find('(') + 1));
      column.modifier = (precision << 16) + std::stoi(spelling.substr(spelling.find(',') + 1)) + 4;
    }
  }
  return columns;
}

std::string ToText(const PgType& type, std::string_view binary) {
  MessageReader fields(binary);
  std::string text = ReadValue(type, fields);
  fields.RequireEnd();
  return text;
}

Elements ElementsOf(const PgType& type, std::string_view binary) {
  MessageReader fields(binary);
  const auto dimensions = fields.Int<std::uint32_t>();
  if (dimensions > 1) throw PgError(PgError::kUnsupported, "an array has more than one dimension");
  // Whether it has NULLs, their type, and the size and first index of the dimension.
  fields.Bytes(8 + (8 * dimensions));
  Elements elements;
  while (!fields.rest().empty()) {
    const auto value = fields.Value();
    elements.push_back(value ? std::optional(ToText(type, *value)) : std::nullopt);
  }
  return elements;
}

std::string ArrayText(const Elements& elements) {
  std::string text = "{";
  for (const auto& element : elements) {
    if (text.size() > 1) text += ',';
    if (!element) {
      text += "NULL";
    } else if (element->empty() || EqualsIgnoreCase(*element, "null") ||
               element->find_first_of("{},\"\\ \t\n\r\v\f") != std::string::npos) {
      text += Str("\"{}\"", ReplaceAll(ReplaceAll(*element, "\\", "\\\\"), "\"", "\\\""));
    } else {
      text += *element;
    }
  }
  return text + "}";
}

std::optional<Elements> ParseArray(std::string_view text) {
  text = Trim(text);
  if (!text.starts_with('{') || !text.ends_with('}')) return std::nullopt;
  text = Trim(text.substr(1, text.size() - 2));
  if (text.starts_with('{')) return std::nullopt;
  Elements elements;
  while (!text.empty()) elements.push_back(TakeElement(text));
  return elements;
}

}  // namespace lakekey::serve
