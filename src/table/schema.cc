#include "table/schema.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/decimal.h>
#include <arrow/util/key_value_metadata.h>
#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "types/type_facts.h"

namespace lakekey::table {

Schema::Schema(std::vector<Field> columns, ColumnMapping mapping,
               std::vector<std::string> partition_by, std::string_view origin)
    : columns_(std::move(columns)),
      column_mapping_(mapping),
      partition_by_(std::move(partition_by)) {
  arrow::FieldVector fields;
  for (const Field& column : columns_) {
    column_names_.push_back(column.name);
    fields.push_back(ToArrow(column));
  }
  schema_ = arrow::schema(std::move(fields));
  for (const std::string& name : partition_by_) {
    const auto column = FindName(column_names_, name);
    if (!column || IsPartitionColumn(*column) || columns_[*column].type->num_fields() > 0) {
      ThrowDamaged(origin, Str("the schema does not allow partitioning by {}", name));
    }
    partition_columns_.push_back(*column);
  }
}

bool Schema::IsPartitionColumn(std::size_t column) const {
  return std::ranges::find(partition_columns_, column) != partition_columns_.end();
}

FieldPtr ToArrow(const Field& field) {
  auto metadata = std::make_shared<arrow::KeyValueMetadata>();
  if (!field.incomparable.empty()) metadata->Append(kIncomparableKey, field.incomparable);
  if (field.kind == Field::Kind::kVariant) metadata->Append(kLogicalTypeKey, "variant");
  if (field.kind == Field::Kind::kVoid) metadata->Append(kLogicalTypeKey, "void");
  if (field.untyped) metadata->Append(types::kUntypedKey, "");
  return arrow::field(field.name, field.type, field.nullable,
                      metadata->size() > 0 ? metadata : nullptr);
}

FieldPtr ToStored(const Field& field) {
  auto metadata = std::make_shared<arrow::KeyValueMetadata>();
  if (field.id) metadata->Append(kFieldIdKey, std::to_string(*field.id));
  TypePtr type = field.type;
  if (field.kind == Field::Kind::kVariant) {
    // Spark refuses a variant whose two parts are optional.
    type = VariantType(false);
    metadata->Append(kLogicalTypeKey, "variant");
  } else if (field.kind != Field::Kind::kPrimitive && field.kind != Field::Kind::kVoid) {
    const auto voids = std::ranges::count(field.children, Field::Kind::kVoid, &Field::kind);
    if (field.kind == Field::Kind::kStruct ? voids == std::ssize(field.children) : voids > 0) {
      throw Error(ErrorKind::kUnsupported,
                  Str("column {} cannot be stored: it is empty or holds only void", field.name),
                  "give the column a type, or drop it");
    }
    type = NestedType(field, [](const Field& child) {
      return child.kind == Field::Kind::kVoid ? nullptr : ToStored(child);
    });
  }
  return arrow::field(field.physical_name, type, true, metadata);
}

TypePtr NestedType(const Field& field, FieldPtr (*convert)(const Field&)) {
  arrow::FieldVector children;
  for (const Field& child : field.children) {
    if (FieldPtr converted = convert(child)) children.push_back(converted->WithNullable(true));
  }
  if (field.kind == Field::Kind::kStruct) return arrow::struct_(children);
  if (field.kind == Field::Kind::kArray) return arrow::list(children[0]);
  return std::make_shared<arrow::MapType>(children[0]->WithNullable(false), children[1]);
}

TypePtr VariantType(bool nullable) {
  return arrow::struct_({arrow::field("value", arrow::binary(), nullable),
                         arrow::field("metadata", arrow::binary(), nullable)});
}

bool IsWidening(const TypePtr& from, const TypePtr& to) {
  if (!from || !to) return false;
  const bool integer = arrow::is_integer(from->id());
  if (arrow::is_decimal(to->id())) {
    const auto& wide = static_cast<const arrow::DecimalType&>(*to);
    const int digits = wide.precision() - wide.scale();
    // Delta's protocol asks for 10 or 20 digits, but its preview allowed any number that loses
    // none.
    if (integer) return digits >= *arrow::MaxDecimalDigitsForInteger(from->id());
    if (!arrow::is_decimal(from->id())) return false;
    const auto& narrow = static_cast<const arrow::DecimalType&>(*from);
    return wide.scale() >= narrow.scale() && digits >= narrow.precision() - narrow.scale();
  }
  if (to->id() == arrow::Type::DOUBLE) {
    return from->id() == arrow::Type::FLOAT || (integer && from->id() != arrow::Type::INT64);
  }
  if (integer) return arrow::is_integer(to->id()) && to->bit_width() >= from->bit_width();
  return from->Equals(to) || (from->id() == arrow::Type::DATE32 &&
                              to->Equals(arrow::timestamp(arrow::TimeUnit::MICRO)));
}

void ThrowDamaged(std::string_view file, std::string_view problem) {
  throw Error(ErrorKind::kBadInput, Str("{} is damaged: {}", file, problem),
              Msg("replace it with a good copy, or read an earlier `--version`"));
}

}  // namespace lakekey::table
