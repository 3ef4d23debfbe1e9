#include "delta/values.h"

#include <arrow/scalar.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/decimal.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <nlohmann/json.hpp>
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "delta/log.h"
#include "types/text/calendar.h"
#include "types/text/json_object.h"
#include "types/text/time_text.h"
#include "types/type_facts.h"

namespace lakekey::delta {
namespace {

using arrow::Type;

template <typename Scalar>
const auto& ValueOf(const arrow::Scalar& scalar) {
  return static_cast<const Scalar&>(scalar).value;
}

std::string_view BytesOf(const arrow::Scalar& scalar) {
  return static_cast<const arrow::BaseBinaryScalar&>(scalar).view();
}

// Without an exponent, which not every reader of the log takes.
std::string DecimalText(const arrow::Scalar& value) {
  const std::size_t scale = static_cast<const arrow::DecimalType&>(*value.type).scale();
  std::string text = ValueOf<arrow::Decimal128Scalar>(value).ToIntegerString();
  const std::size_t sign = text.starts_with('-') ? 1 : 0;
  if (text.size() - sign <= scale) text.insert(sign, scale + 1 - (text.size() - sign), '0');
  if (scale > 0) text.insert(text.size() - scale, ".");
  return text;
}

table::ScalarPtr ParseDecimal(std::string_view text, const TypePtr& type) {
  constexpr int kMaxDigits = 38;
  const auto& decimal = static_cast<const arrow::DecimalType&>(*type);
  arrow::Decimal128 value;
  int precision = 0;
  int scale = 0;
  if (!arrow::Decimal128::FromString(text, &value, &precision, &scale).ok() ||
      precision > kMaxDigits || scale < 0 || scale > kMaxDigits) {
    return nullptr;
  }
  if (value != 0 && precision - scale + decimal.scale() > kMaxDigits) return nullptr;
  const auto scaled = value.Rescale(scale, decimal.scale());
  if (!scaled.ok() || !scaled->FitsInPrecision(decimal.precision())) return nullptr;
  return std::make_shared<arrow::Decimal128Scalar>(*scaled, type);
}

double RealOf(const arrow::Scalar& value) {
  return value.type->id() == Type::FLOAT ? ValueOf<arrow::FloatScalar>(value)
                                         : ValueOf<arrow::DoubleScalar>(value);
}

// As Java prints it: "1.0", "0.001", "1.0E7", "1.0E-4".
template <typename Real>
std::string JavaText(Real value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  std::array<char, 32> buffer{};
  const auto print = [&](auto... format) {
    return std::string(buffer.begin(),
                       std::to_chars(buffer.begin(), buffer.end(), value, format...).ptr);
  };
  if (value == 0 || (std::abs(value) >= Real{1} / 1000 && std::abs(value) < Real{10'000'000})) {
    const std::string text = print(std::chars_format::fixed);
    return text.find('.') == std::string::npos ? text + ".0" : text;
  }
  std::string text = print(std::chars_format::scientific);
  if (text.find('.') == std::string::npos) text = print(std::chars_format::scientific, 1);
  const std::size_t exponent = text.find('e');
  return Str("{}E{}", text.substr(0, exponent), std::stoi(text.substr(exponent + 1)));
}

// A fraction has no zeros at its end.
std::optional<std::string> ZonelessText(std::int64_t micros) {
  std::optional<std::string> text = types::TimeText(micros, 6, ' ', false);
  if (!text) return text;
  text->resize(text->find_last_not_of('0') + 1);
  if (text->ends_with('.')) text->pop_back();
  return text;
}

const std::optional<std::string>& LoggedText(const AddFile& file, const table::Field& column,
                                             std::string_view table) {
  const auto& values = file.partition_values;
  auto found = std::ranges::find(values, column.physical_name, &NullableMap::value_type::first);
  if (found == values.end()) {
    found = std::ranges::find_if(values, [&](const auto& value) {
      return EqualsIgnoreCase(value.first, column.physical_name);
    });
  }
  if (found == values.end()) {
    table::ThrowDamaged(LogPath(table, ""), Str("{} has no value of {}", file.path, column.name));
  }
  return found->second;
}

std::string StringBound(std::string_view text, Bound bound, std::size_t max_characters) {
  if (!types::IsUtf8(text)) return {};
  std::size_t end = 0;
  for (std::size_t characters = 0; end < text.size(); ++end) {
    if ((text[end] & 0xC0) != 0x80 && ++characters > max_characters) break;
  }
  std::string cut(text.substr(0, end));
  if (bound == Bound::kUpper && end < text.size()) {
    cut += "\U0010FFFF";
    if (cut < text) return {};
  }
  return Dump(nlohmann::json(cut));
}

std::optional<std::string> TimeBound(const arrow::Scalar& value, bool zone, Bound bound) {
  const std::int64_t ticks = ValueOf<arrow::TimestampScalar>(value);
  const auto unit = static_cast<const arrow::TimestampType&>(*value.type).unit();
  if (unit == arrow::TimeUnit::SECOND) return std::nullopt;
  std::int64_t per_ms = unit == arrow::TimeUnit::MILLI ? 1 : 1000;
  if (unit == arrow::TimeUnit::NANO) per_ms *= 1000;
  const bool round_up = bound == Bound::kUpper && ticks % per_ms != 0;
  return types::TimeText(types::FloorDivide(ticks, per_ms) + (round_up ? 1 : 0), 3, 'T', zone);
}

}  // namespace

table::ScalarPtr ParseValue(std::string_view text, const TypePtr& type) {
  if (type->id() == Type::DECIMAL128) return ParseDecimal(text, type);
  return arrow::Scalar::Parse(type, text).ValueOr(nullptr);
}

table::ScalarPtr AddFile::PartitionValue(const table::Field& column, std::string_view table) const {
  const std::string text = LoggedText(*this, column, table).value_or("");
  if (text.empty()) return arrow::MakeNullScalar(column.type);
  table::ScalarPtr value = ParseValue(text, column.type);
  if (!value) {
    table::ThrowDamaged(LogPath(table, ""),
                        Str("{} has {} for {}, which is no {}", path, Quote(text, '\''),
                            column.name, column.type->ToString()));
  }
  return value;
}

std::optional<std::string> PartitionText(const arrow::Scalar& value) {
  switch (value.type->id()) {
    case Type::STRING:
    case Type::BINARY:
      // The empty string would read back as NULL.
      if (BytesOf(value).empty() || !types::IsUtf8(BytesOf(value))) return std::nullopt;
      return std::string(BytesOf(value));
    case Type::DATE32:
      return types::DateText(ValueOf<arrow::Date32Scalar>(value));
    case Type::TIMESTAMP: {
      const std::int64_t micros = ValueOf<arrow::TimestampScalar>(value);
      return types::IsZoned(*value.type) ? types::TimeText(micros, 6, 'T', true)
                                         : ZonelessText(micros);
    }
    case Type::DECIMAL128:
      return DecimalText(value);
    case Type::FLOAT:
      return JavaText(ValueOf<arrow::FloatScalar>(value));
    case Type::DOUBLE:
      return JavaText(ValueOf<arrow::DoubleScalar>(value));
    default:
      return value.ToString();
  }
}

NullableMap CanonicalPartition(const table::Definition& table, const AddFile& file) {
  NullableMap partition;
  for (const std::size_t i : table.partition_columns()) {
    const table::Field& column = table.columns()[i];
    std::optional<std::string> text = LoggedText(file, column, table.path());
    if (text == "") text.reset();
    const Type::type type = column.type->id();
    const bool has_spellings = arrow::is_floating(type) || type == Type::DECIMAL128 ||
                               (type == Type::TIMESTAMP && !types::IsZoned(*column.type));
    if (text && has_spellings) {
      text = PartitionText(*file.PartitionValue(column, table.path())).value_or(*text);
    }
    partition.emplace_back(column.physical_name, std::move(text));
  }
  return partition;
}

std::string BoundJson(const arrow::Scalar& value, const arrow::DataType& type, Bound bound,
                      std::size_t max_characters) {
  const auto quoted = [](const std::optional<std::string>& text) {
    return text ? Quote(*text, '"') : std::string();
  };
  if (!value.is_valid) return {};
  switch (value.type->id()) {
    case Type::INT8:
    case Type::INT16:
    case Type::INT32:
    case Type::INT64:
      return value.ToString();
    case Type::FLOAT:
    case Type::DOUBLE:
      return std::isfinite(RealOf(value)) ? Str("{}", RealOf(value)) : "";
    case Type::DECIMAL128:
      return DecimalText(value);
    case Type::STRING:
      return StringBound(BytesOf(value), bound, max_characters);
    case Type::DATE32:
      return quoted(types::DateText(ValueOf<arrow::Date32Scalar>(value)));
    case Type::TIMESTAMP:
      return quoted(TimeBound(value, types::IsZoned(type), bound));
    default:
      return {};
  }
}

}  // namespace lakekey::delta
