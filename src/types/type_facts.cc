#include "types/type_facts.h"

#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>

#include <array>

#include "base/arrow_status.h"
#include "base/ranges.h"

namespace lakekey::types {

using arrow::Type;

bool IsText(const arrow::DataType& type) {
  return arrow::is_string(type.id()) || type.id() == Type::STRING_VIEW;
}

bool IsBytes(const arrow::DataType& type) {
  return arrow::is_binary(type.id()) || type.id() == Type::BINARY_VIEW ||
         type.id() == Type::FIXED_SIZE_BINARY;
}

bool IsList(const arrow::DataType& type) {
  return arrow::is_list(type.id()) || arrow::is_list_view(type.id());
}

bool IsNumber(const arrow::DataType& type) {
  return arrow::is_numeric(type.id()) || arrow::is_decimal(type.id());
}

bool IsZoned(const arrow::DataType& type) {
  return type.id() == Type::TIMESTAMP &&
         !static_cast<const arrow::TimestampType&>(type).timezone().empty();
}

bool IsExtension(const arrow::DataType& type, std::string_view name) {
  return type.id() == Type::EXTENSION &&
         static_cast<const arrow::ExtensionType&>(type).extension_name() == name;
}

std::int64_t TicksPerSecond(const arrow::DataType& type) {
  constexpr std::array<std::int64_t, 4> kTicks = {1, 1'000, 1'000'000, 1'000'000'000};
  switch (type.id()) {
    case Type::TIMESTAMP:
      return kTicks.at(static_cast<const arrow::TimestampType&>(type).unit());
    case Type::DURATION:
      return kTicks.at(static_cast<const arrow::DurationType&>(type).unit());
    default:
      return kTicks.at(static_cast<const arrow::TimeType&>(type).unit());
  }
}

int IntegerDigits(const arrow::DataType& type) {
  switch (type.byte_width()) {
    case 1:
      return 3;
    case 2:
      return 5;
    case 4:
      return 10;
    default:
      return type.id() == Type::INT64 ? 19 : 20;
  }
}

std::vector<std::string> FieldNames(const arrow::DataType& type) {
  return Map(type.fields(), &arrow::Field::name);
}

FieldPtr AsOptional(const FieldPtr& field) {
  if (field->type()->id() != arrow::Type::STRUCT) return field->WithNullable(true);
  return field->WithType(arrow::struct_(Map(field->type()->fields(), AsOptional)))
      ->WithNullable(true);
}

bool IsUntyped(const arrow::Field& field) {
  return field.metadata() && field.metadata()->Contains(kUntypedKey);
}

FieldPtr WithUntypedMark(const FieldPtr& field, bool is_untyped) {
  if (IsUntyped(*field) == is_untyped) return field;
  if (is_untyped) return field->WithMergedMetadata(arrow::key_value_metadata({kUntypedKey}, {""}));
  const auto metadata = field->metadata()->Copy();
  Ok(metadata->Delete(kUntypedKey));
  return field->WithMetadata(metadata);
}

}  // namespace lakekey::types
