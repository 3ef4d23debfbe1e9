#include "iceberg/value.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/scalar.h>
#include <arrow/util/decimal.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/packing.h"
#include "types/text/json_object.h"
#include "types/type_facts.h"

namespace lakekey::iceberg {
namespace {

std::optional<arrow::Decimal128> UnscaledOf(std::string_view bytes) {
  bytes = TrimDecimal(bytes);
  if (bytes.empty() || bytes.size() > sizeof(arrow::Decimal128)) return std::nullopt;
  return Ok(arrow::Decimal128::FromBigEndian(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                             static_cast<std::int32_t>(bytes.size())));
}

table::ScalarPtr IntegerScalar(std::int64_t number, const TypePtr& type) {
  switch (type->id()) {
    case arrow::Type::BOOL:
      return std::make_shared<arrow::BooleanScalar>(number != 0);
    case arrow::Type::INT32:
    case arrow::Type::DATE32:
      if (!std::in_range<std::int32_t>(number)) return nullptr;
      return Ok(arrow::MakeScalar(type, static_cast<std::int32_t>(number)));
    case arrow::Type::INT64:
    case arrow::Type::TIME64:
    case arrow::Type::TIMESTAMP:
      return Ok(arrow::MakeScalar(type, number));
    default:
      return nullptr;
  }
}

table::ScalarPtr BytesScalar(const std::string& bytes, const TypePtr& type) {
  switch (type->id()) {
    case arrow::Type::STRING:
      return types::IsUtf8(bytes) ? std::make_shared<arrow::StringScalar>(bytes) : nullptr;
    case arrow::Type::BINARY:
      return std::make_shared<arrow::BinaryScalar>(bytes);
    case arrow::Type::FIXED_SIZE_BINARY:
      if (std::ssize(bytes) != type->byte_width()) return nullptr;
      return std::make_shared<arrow::FixedSizeBinaryScalar>(bytes);
    case arrow::Type::DECIMAL128: {
      const auto unscaled = UnscaledOf(bytes);
      const int precision = static_cast<const arrow::DecimalType&>(*type).precision();
      if (!unscaled || !unscaled->FitsInPrecision(precision)) return nullptr;
      return std::make_shared<arrow::Decimal128Scalar>(*unscaled, type);
    }
    case arrow::Type::EXTENSION: {
      auto storage =
          BytesScalar(bytes, static_cast<const arrow::ExtensionType&>(*type).storage_type());
      return storage ? std::make_shared<arrow::ExtensionScalar>(std::move(storage), type) : nullptr;
    }
    default:
      return nullptr;
  }
}

}  // namespace

std::string_view TrimDecimal(std::string_view bytes) {
  while (bytes.size() > 1 && bytes[0] == ((bytes[1] & 0x80) != 0 ? '\xFF' : '\0'))
    bytes.remove_prefix(1);
  return bytes;
}

Value DecimalValue(const arrow::Decimal128& unscaled) {
  std::string bytes;
  AppendBigEndian<std::int64_t>(bytes, unscaled.high_bits());
  AppendBigEndian<std::uint64_t>(bytes, unscaled.low_bits());
  return std::string(TrimDecimal(bytes));
}

Value ValueAt(const arrow::Array& array, std::int64_t row) {
  if (array.IsNull(row)) return {};
  const arrow::ArrayData& data = *array.data();
  switch (array.type_id()) {
    case arrow::Type::DICTIONARY: {
      const auto& encoded = static_cast<const arrow::DictionaryArray&>(array);
      return ValueAt(*encoded.dictionary(), encoded.GetValueIndex(row));
    }
    case arrow::Type::EXTENSION:
      return ValueAt(*static_cast<const arrow::ExtensionArray&>(array).storage(), row);
    case arrow::Type::BOOL:
      return std::int64_t{static_cast<const arrow::BooleanArray&>(array).Value(row) ? 1 : 0};
    case arrow::Type::INT32:
    case arrow::Type::DATE32:
      return std::int64_t{data.GetValues<std::int32_t>(1)[row]};
    case arrow::Type::INT64:
    case arrow::Type::TIME64:
    case arrow::Type::TIMESTAMP:
      return data.GetValues<std::int64_t>(1)[row];
    case arrow::Type::FLOAT:
      return double{data.GetValues<float>(1)[row]};
    case arrow::Type::DOUBLE:
      return data.GetValues<double>(1)[row];
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      return static_cast<const arrow::BinaryArray&>(array).GetString(row);
    case arrow::Type::FIXED_SIZE_BINARY:
      return static_cast<const arrow::FixedSizeBinaryArray&>(array).GetString(row);
    case arrow::Type::DECIMAL128:
      return DecimalValue(
          arrow::Decimal128(static_cast<const arrow::Decimal128Array&>(array).GetValue(row)));
    default:
      ThrowBug("a value is of a primitive type of Iceberg's", std::source_location::current());
  }
}

table::ScalarPtr ToScalar(const Value& value, const TypePtr& type) {
  if (IsNull(value)) return arrow::MakeNullScalar(type);
  if (const auto* number = std::get_if<std::int64_t>(&value)) return IntegerScalar(*number, type);
  if (const auto* bytes = std::get_if<std::string>(&value)) return BytesScalar(*bytes, type);
  const double number = std::get<double>(value);
  if (type->id() == arrow::Type::FLOAT)
    return std::make_shared<arrow::FloatScalar>(static_cast<float>(number));
  return type->id() == arrow::Type::DOUBLE ? std::make_shared<arrow::DoubleScalar>(number)
                                           : nullptr;
}

std::string EncodeBound(const Value& value, const arrow::DataType& type) {
  std::string bytes;
  if (const auto* number = std::get_if<std::int64_t>(&value)) {
    Pack(bytes, *number);
    bytes.resize(std::max(type.byte_width(), 1));
  } else if (type.id() == arrow::Type::FLOAT) {
    Pack(bytes, static_cast<float>(std::get<double>(value)));
  } else if (type.id() == arrow::Type::DOUBLE) {
    Pack(bytes, std::get<double>(value));
  } else {
    bytes = std::get<std::string>(value);
  }
  return bytes;
}

Value DecodeBound(std::string_view bytes, const arrow::DataType& type) {
  const bool is_narrow = bytes.size() == 4;
  const bool is_wide = bytes.size() == 8 && type.byte_width() == 8;
  switch (type.id()) {
    case arrow::Type::BOOL:
      return bytes.size() == 1 ? Value(std::int64_t{bytes[0] != 0 ? 1 : 0}) : Value();
    case arrow::Type::INT32:
    case arrow::Type::DATE32:
    case arrow::Type::INT64:
      if (is_narrow) return std::int64_t{Load<std::int32_t>(bytes.data())};
      [[fallthrough]];
    case arrow::Type::TIME64:
      return is_wide ? Value(Load<std::int64_t>(bytes.data())) : Value();
    case arrow::Type::TIMESTAMP: {
      if (is_wide) return Load<std::int64_t>(bytes.data());
      std::int64_t ticks = 0;
      const bool is_date = is_narrow && !__builtin_mul_overflow(Load<std::int32_t>(bytes.data()),
                                                                TicksPerDay(type), &ticks);
      return is_date ? Value(ticks) : Value();
    }
    case arrow::Type::FLOAT:
    case arrow::Type::DOUBLE:
      if (is_narrow) return double{Load<float>(bytes.data())};
      return is_wide ? Value(Load<double>(bytes.data())) : Value();
    case arrow::Type::DECIMAL128:
      return UnscaledOf(bytes) ? Value(std::string(TrimDecimal(bytes))) : Value();
    default:
      return type.num_fields() == 0 ? Value(std::string(bytes)) : Value();
  }
}

std::int64_t TicksPerDay(const arrow::DataType& type) {
  constexpr std::int64_t kSecondsPerDay = 86'400;
  return type.id() == arrow::Type::DATE32 ? 1 : kSecondsPerDay * types::TicksPerSecond(type);
}

bool IsLess(const Value& a, const Value& b, const arrow::DataType& type) {
  if (type.id() != arrow::Type::DECIMAL128) return a < b;
  return UnscaledOf(std::get<std::string>(a)) < UnscaledOf(std::get<std::string>(b));
}

void AppendIdentity(const Value& value, std::string& out) {
  out += static_cast<char>(value.index());
  if (const auto* number = std::get_if<std::int64_t>(&value)) Pack(out, *number);
  if (const auto* bytes = std::get_if<std::string>(&value)) PackText(out, *bytes);
  if (const auto* number = std::get_if<double>(&value))
    Pack(out, std::isnan(*number) ? std::numeric_limits<double>::quiet_NaN() : *number);
}

Value NextIdentity(Unpacker& in) {
  switch (in.Next<char>()) {
    case 0:
      return {};
    case 1:
      return in.Next<std::int64_t>();
    case 2:
      return in.Next<double>();
    default:
      return std::string(in.Text());
  }
}

}  // namespace lakekey::iceberg
