#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>

#include "base/ranges.h"
#include "base/text.h"
#include "types/convert.h"
#include "types/type_facts.h"

namespace lakekey::types {
namespace {

using arrow::Type;

struct DecimalDigits {
  int whole = 0;
  int scale = 0;
};

DecimalDigits DigitsOf(const arrow::DataType& type) {
  if (arrow::is_integer(type.id())) return {IntegerDigits(type), 0};
  const auto& decimal = static_cast<const arrow::DecimalType&>(type);
  return {decimal.precision() - decimal.scale(), decimal.scale()};
}

TypePtr CommonInteger(const TypePtr& a, const TypePtr& b) {
  const bool a_signed = arrow::is_signed_integer(a->id());
  if (a_signed == arrow::is_signed_integer(b->id())) {
    return a->byte_width() >= b->byte_width() ? a : b;
  }
  const int signed_bytes = (a_signed ? a : b)->byte_width();
  const int unsigned_bytes = (a_signed ? b : a)->byte_width();
  const int bytes = std::max(signed_bytes, unsigned_bytes * 2);
  for (const TypePtr& type : arrow::SignedIntTypes()) {
    if (type->byte_width() == bytes) return type;
  }
  return arrow::decimal128(20, 0);
}

TypePtr CommonNumber(const TypePtr& a, const TypePtr& b) {
  if (arrow::is_integer(a->id()) && arrow::is_integer(b->id())) return CommonInteger(a, b);
  if (arrow::is_floating(a->id()) && arrow::is_floating(b->id())) {
    return a->byte_width() >= b->byte_width() ? a : b;
  }
  if (arrow::is_floating(a->id()) || arrow::is_floating(b->id())) return arrow::float64();
  const int scale = std::max(DigitsOf(*a).scale, DigitsOf(*b).scale);
  const int precision = std::max(DigitsOf(*a).whole, DigitsOf(*b).whole) + scale;
  if (precision <= arrow::Decimal128Type::kMaxPrecision) return arrow::decimal128(precision, scale);
  if (precision <= arrow::Decimal256Type::kMaxPrecision) return arrow::decimal256(precision, scale);
  return nullptr;
}

TypePtr CommonTime(const TypePtr& a, const TypePtr& b) {
  const auto is_date = [](const TypePtr& type) { return arrow::is_date(type->id()); };
  if (is_date(a) && is_date(b)) return arrow::date32();
  if (is_date(a) && b->id() == Type::TIMESTAMP) return b;
  if (is_date(b) && a->id() == Type::TIMESTAMP) return a;
  const bool clocks = arrow::is_time(a->id()) && arrow::is_time(b->id());
  const bool alike =
      a->id() == b->id() && (a->id() == Type::TIMESTAMP || a->id() == Type::DURATION);
  // A wall-clock time is no instant until someone names its zone.
  if ((!clocks && !alike) || IsZoned(*a) != IsZoned(*b)) return nullptr;
  const TypePtr& finer = TicksPerSecond(*a) >= TicksPerSecond(*b) ? a : b;
  if (!IsZoned(*a)) return finer;
  const auto stamp = [](const TypePtr& type) -> const auto& {
    return static_cast<const arrow::TimestampType&>(*type);
  };
  return stamp(a).timezone() == stamp(b).timezone() ? finer
                                                    : arrow::timestamp(stamp(finer).unit(), "UTC");
}

FieldPtr CommonField(const FieldPtr& a, const FieldPtr& b) {
  const TypePtr type = CommonType(a->type(), b->type());
  return type ? a->WithType(type)->WithNullable(a->nullable() || b->nullable()) : nullptr;
}

TypePtr CommonStruct(const TypePtr& a, const TypePtr& b) {
  const std::vector<std::string> names = FieldNames(*a);
  arrow::FieldVector fields = Map(a->fields(), AsOptional);
  for (const FieldPtr& field : b->fields()) {
    if (const auto found = FindName(names, field->name())) {
      fields[*found] = CommonField(a->fields()[*found], field);
      if (!fields[*found]) return nullptr;
      fields[*found] = AsOptional(fields[*found]);
    } else {
      fields.push_back(AsOptional(field));
    }
  }
  return arrow::struct_(fields);
}

TypePtr CommonNested(const TypePtr& a, const TypePtr& b) {
  if (a->id() == Type::STRUCT && b->id() == Type::STRUCT) return CommonStruct(a, b);
  if (a->id() == Type::MAP && b->id() == Type::MAP) {
    const auto& first = static_cast<const arrow::MapType&>(*a);
    const auto& second = static_cast<const arrow::MapType&>(*b);
    const TypePtr key = CommonType(first.key_type(), second.key_type());
    const FieldPtr item = CommonField(first.item_field(), second.item_field());
    return key && item ? arrow::map(key, item) : nullptr;
  }
  if (!IsList(*a) || !IsList(*b)) return nullptr;
  const FieldPtr element = CommonField(a->field(0), b->field(0));
  return element ? arrow::list(element) : nullptr;
}

// The type of the values that an encoding stands for, or null if it is none.
TypePtr ValueTypeOf(const arrow::DataType& type) {
  switch (type.id()) {
    case Type::DICTIONARY:
      return static_cast<const arrow::DictionaryType&>(type).value_type();
    case Type::RUN_END_ENCODED:
      return static_cast<const arrow::RunEndEncodedType&>(type).value_type();
    case Type::EXTENSION:
      return static_cast<const arrow::ExtensionType&>(type).storage_type();
    default:
      return nullptr;
  }
}

}  // namespace

TypePtr CommonType(const TypePtr& a, const TypePtr& b) {
  if (a->Equals(*b) || b->id() == Type::NA) return a;
  if (a->id() == Type::NA) return b;
  const auto uuid_and_text = [](const TypePtr& uuid, const TypePtr& text) {
    return IsExtension(*uuid, "arrow.uuid") && IsText(*text);
  };
  if (uuid_and_text(a, b) || uuid_and_text(b, a)) return arrow::utf8();
  if (const TypePtr plain = ValueTypeOf(*a)) return CommonType(plain, b);
  if (const TypePtr plain = ValueTypeOf(*b)) return CommonType(a, plain);

  const auto both = [&](const auto& is) { return is(*a) && is(*b); };
  if (both(IsText)) return arrow::utf8();
  if (both([](const auto& type) { return IsText(type) || IsBytes(type); })) return arrow::binary();
  if (both(IsNumber)) return CommonNumber(a, b);
  return arrow::is_nested(a->id()) ? CommonNested(a, b) : CommonTime(a, b);
}

}  // namespace lakekey::types
