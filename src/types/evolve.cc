#include "types/evolve.h"

#include <arrow/array/array_nested.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <vector>

#include "base/arrow_status.h"
#include "base/text.h"
#include "types/convert.h"
#include "types/layout.h"
#include "types/type_facts.h"

namespace lakekey::types {
namespace {

// A decimal that an integer becomes gets every digit, as the next would ask for more.
TypePtr WiderLeaf(const TypePtr& stored, const TypePtr& incoming) {
  const bool are_numbers = IsNumber(*stored) && IsNumber(*incoming);
  const bool gains_time = arrow::is_date(stored->id()) && incoming->id() == arrow::Type::TIMESTAMP;
  const TypePtr common = are_numbers || gains_time ? CommonType(stored, incoming) : nullptr;
  if (!common || !arrow::is_decimal(common->id())) return common ? common : stored;
  constexpr int kMaxDigits = arrow::Decimal128Type::kMaxPrecision;
  const auto& decimal = static_cast<const arrow::DecimalType&>(*common);
  if (decimal.scale() > kMaxDigits) return stored;
  return arrow::is_integer(stored->id()) || decimal.precision() > kMaxDigits
             ? arrow::decimal128(kMaxDigits, decimal.scale())
             : common;
}

class Evolver {
 public:
  Evolver(Evolution level, const HeldOnlyNull& is_empty) : level_(level), is_empty_(is_empty) {}

  FieldPtr Field(const FieldPtr& stored, const FieldPtr& incoming, bool is_untyped) {
    if (IsUntyped(*incoming) && !IsList(*incoming->type())) return stored;
    const TypePtr type = Type(stored->type(), incoming->type(), is_untyped || IsUntyped(*stored));
    return HasNoType(*incoming) ? stored->WithType(type)
                                : WithUntypedMark(stored->WithType(type), false);
  }

 private:
  TypePtr Type(const TypePtr& stored, const TypePtr& incoming, bool is_untyped) {
    if (incoming->id() == arrow::Type::DICTIONARY)
      return Type(stored, static_cast<const arrow::DictionaryType&>(*incoming).value_type(),
                  is_untyped);
    if (stored->id() == arrow::Type::STRUCT && incoming->id() == arrow::Type::STRUCT)
      return Struct(*stored, *incoming);
    if (IsList(*stored) && IsList(*incoming))
      return arrow::list(Child(0, stored->field(0), incoming->field(0), is_untyped));
    if (stored->id() == arrow::Type::MAP && incoming->id() == arrow::Type::MAP) {
      const auto& map = static_cast<const arrow::MapType&>(*stored);
      path_.push_back(0);
      FieldPtr item = Child(1, map.item_field(), incoming->field(0)->type()->field(1), is_untyped);
      path_.pop_back();
      return std::make_shared<arrow::MapType>(map.key_field(), std::move(item));
    }
    if (incoming->id() == arrow::Type::NA || stored->Equals(*incoming)) return stored;
    if ((is_untyped || level_ == Evolution::kRetype) && is_empty_ && is_empty_(path_))
      return incoming;
    return level_ == Evolution::kFields ? stored : WiderLeaf(stored, incoming);
  }

  TypePtr Struct(const arrow::DataType& stored, const arrow::DataType& incoming) {
    const std::vector<std::string> names = FieldNames(stored);
    arrow::FieldVector fields = stored.fields();
    for (const FieldPtr& field : incoming.fields()) {
      if (const auto at = FindName(names, field->name())) {
        fields[*at] = Child(static_cast<int>(*at), fields[*at], field, false);
      } else {
        fields.push_back(AsOptional(field));
      }
    }
    return arrow::struct_(fields);
  }

  FieldPtr Child(int number, const FieldPtr& stored, const FieldPtr& incoming, bool is_untyped) {
    path_.push_back(number);
    FieldPtr field = Field(stored, incoming, is_untyped);
    path_.pop_back();
    return field;
  }

  Evolution level_;
  const HeldOnlyNull& is_empty_;
  std::vector<int> path_;
};

}  // namespace

bool HasNoType(const arrow::Field& field) {
  const arrow::DataType& type = *field.type();
  if (IsUntyped(field) || type.id() == arrow::Type::NA) return true;
  if (type.id() == arrow::Type::MAP) return HasNoType(*type.field(0)->type()->field(1));
  return IsList(type) && HasNoType(*type.field(0));
}

FieldPtr Evolve(const FieldPtr& stored, const FieldPtr& incoming, Evolution level,
                const HeldOnlyNull& is_empty) {
  return Evolver(level, is_empty).Field(stored, incoming, false);
}

HeldOnlyNull EmptinessByMarks(const FieldPtr& stored) {
  return [stored](std::span<const int> path) {
    FieldPtr field = stored;
    for (; !IsUntyped(*field) && !path.empty(); path = path.subspan(1))
      field = field->type()->field(path.front());
    return IsUntyped(*field);
  };
}

bool HasValues(const ArrayPtr& array, std::span<const int> path) {
  if (array->null_count() == array->length()) return false;
  if (path.empty() || path.front() >= array->type()->num_fields()) return path.empty();
  return HasValues(
      array->type_id() == arrow::Type::STRUCT
          ? Ok(static_cast<const arrow::StructArray&>(*array).GetFlattenedField(path.front()))
          : Flatten(*array).values,
      path.subspan(1));
}

}  // namespace lakekey::types
