#include "table/stored.h"

#include <arrow/array.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/scalar.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/text.h"
#include "format/parquet/reader.h"
#include "table/variant.h"
#include "types/batch.h"
#include "types/convert.h"

namespace lakekey::table {
namespace {

using arrow::Type;
using Kind = Field::Kind;

std::optional<std::int64_t> IdOf(const arrow::Field& field) {
  if (!field.metadata()) return std::nullopt;
  const auto id = ParseInteger(field.metadata()->Get(kFieldIdKey).ValueOr(""));
  return id && *id >= 0 ? id : std::nullopt;
}

std::shared_ptr<arrow::ArrayData> Retyped(const arrow::ArrayData& data, const TypePtr& type) {
  auto copy = data.Copy();
  copy->type = type;
  return copy;
}

// Rebuilds an array or a map as `type`, with change(child, index) for its element, key or value.
template <typename Change>
ArrayPtr WithItems(const ArrayPtr& array, const TypePtr& type, const Change& change) {
  const auto data = Retyped(*array->data(), type);
  auto& items = data->child_data[0];
  if (type->id() == Type::LIST) {
    items = change(arrow::MakeArray(items), 0)->data();
  } else {
    items = Retyped(*items, type->field(0)->type());
    for (const int i : {0, 1}) {
      items->child_data[i] = change(arrow::MakeArray(items->child_data[i]), i)->data();
    }
  }
  return arrow::MakeArray(data);
}

}  // namespace

StoredColumns::StoredColumns(const format::ParquetReader& file, std::string path,
                             ColumnMapping mapping, const DataFile* record)
    : path_(std::move(path)), mapping_(mapping), record_(record) {
  const auto& fields = file.schema()->fields();
  if (mapping == ColumnMapping::kId && std::ranges::none_of(fields, [](const FieldPtr& field) {
        return IdOf(*field).has_value();
      })) {
    ThrowDamaged(path_, "the table finds columns by id, and this file has no ids");
  }
}

std::optional<int> StoredColumns::Find(const std::vector<FieldPtr>& stored,
                                       const Field& field) const {
  std::optional<int> found;
  if (field.kind == Kind::kVoid) return found;
  const bool by_id = mapping_ >= ColumnMapping::kId && field.id;
  for (int i = 0; i < std::ssize(stored); ++i) {
    if (Contains(field.aliases, stored[i]->name()) && !IdOf(*stored[i])) found = i;
    if (by_id ? IdOf(*stored[i]) == field.id : stored[i]->name() == field.physical_name) return i;
    if (!by_id && EqualsIgnoreCase(stored[i]->name(), field.physical_name)) found = i;
  }
  return found;
}

ArrayPtr StoredColumns::Present(const ArrayPtr& stored, const Field& field) const {
  if (stored->type_id() == Type::EXTENSION) {
    return Present(static_cast<const arrow::ExtensionArray&>(*stored).storage(), field);
  }
  // A column that has held only NULL may have been given any type since.
  if (stored->null_count() == stored->length() || field.kind == Kind::kVoid) {
    return Ok(arrow::MakeArrayOfNull(field.type, stored->length()));
  }
  if (field.kind == Kind::kPrimitive) return PresentLeaf(stored, field);
  return field.kind == Kind::kArray || field.kind == Kind::kMap ? PresentItems(stored, field)
                                                                : PresentStruct(stored, field);
}

ArrayPtr StoredColumns::Absent(const Field& field, std::int64_t rows) const {
  ScalarPtr value = record_ != nullptr ? record_->Constant(field) : nullptr;
  if (!value) value = field.initial_default;
  return value ? Repeat(*value, rows) : Ok(arrow::MakeArrayOfNull(field.type, rows));
}

bool StoredColumns::HasSameMembers(const arrow::DataType& stored, const Field& field) const {
  if (field.kind == Kind::kVariant) return false;
  const arrow::FieldVector& members =
      stored.id() == Type::MAP ? stored.field(0)->type()->fields() : stored.fields();
  if (members.size() != field.children.size()) return false;
  for (int i = 0; i < std::ssize(members); ++i) {
    if ((field.kind == Kind::kStruct && Find(members, field.children[i]) != i) ||
        !HasSameMembers(*members[i]->type(), field.children[i])) {
      return false;
    }
  }
  return true;
}

ArrayPtr StoredColumns::PresentLeaf(const ArrayPtr& stored, const Field& field) const {
  ArrayPtr values = stored;
  if (stored->type_id() == Type::TIMESTAMP && field.type->id() == Type::TIMESTAMP) {
    // The table says whether these are instants. INT96 does not, and so arrives without a zone.
    const auto& from = static_cast<const arrow::TimestampType&>(*stored->type());
    const auto& to = static_cast<const arrow::TimestampType&>(*field.type);
    values =
        arrow::MakeArray(Retyped(*stored->data(), arrow::timestamp(from.unit(), to.timezone())));
  }
  if (!values->type()->Equals(field.type)) {
    try {
      values = types::Convert(values, field.type);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kLimit) throw;
      ThrowMismatch(*stored, field);
    }
  }
  return values;
}

ArrayPtr StoredColumns::PresentStruct(const ArrayPtr& stored, const Field& field) const {
  if (stored->type_id() != Type::STRUCT) ThrowMismatch(*stored, field);
  const arrow::FieldVector& members = stored->type()->fields();
  std::vector<Field> variant_parts;
  if (field.kind == Kind::kVariant) {
    if (Find(members, {.physical_name = "typed_value"})) return Unshred(stored, path_);
    for (const FieldPtr& part : field.type->fields()) {
      variant_parts.push_back(
          {.name = field.name, .physical_name = part->name(), .type = part->type()});
      if (!Find(members, variant_parts.back())) ThrowMismatch(*stored, field);
    }
  }
  const auto data = Retyped(*stored->data(), field.type);
  data->child_data.clear();
  for (const Field& child : field.kind == Kind::kVariant ? variant_parts : field.children) {
    const auto at = Find(members, child);
    const ArrayPtr values =
        at ? types::Decode(Present(arrow::MakeArray(stored->data()->child_data[*at]), child))
           : Absent(child, data->offset + data->length);
    data->child_data.push_back(values->data());
  }
  return arrow::MakeArray(data);
}

ArrayPtr StoredColumns::PresentItems(const ArrayPtr& stored, const Field& field) const {
  ArrayPtr array = stored;
  if (stored->type_id() == Type::LARGE_LIST || stored->type_id() == Type::FIXED_SIZE_LIST) {
    array = Ok(arrow::compute::Cast(*stored, arrow::list(stored->type()->field(0))), path_);
  }
  if (array->type_id() != field.type->id()) ThrowMismatch(*stored, field);
  return WithItems(array, field.type, [&](const ArrayPtr& items, int i) {
    return types::Decode(Present(items, field.children[i]));
  });
}

void StoredColumns::ThrowMismatch(const arrow::Array& stored, const Field& field) const {
  ThrowDamaged(path_, Str("it holds column {} as {}, which does not fit the table's {}", field.name,
                          stored.type()->ToString(), field.type->ToString()));
}

ArrayPtr Repeat(const arrow::Scalar& value, std::int64_t rows) {
  if (!value.is_valid) return Ok(arrow::MakeArrayOfNull(value.type, rows));
  if (value.type->id() == Type::EXTENSION) {
    return arrow::ExtensionType::WrapArray(
        value.type, Repeat(*static_cast<const arrow::ExtensionScalar&>(value).value, rows));
  }
  if (value.type->id() != Type::STRUCT) return Ok(arrow::MakeArrayFromScalar(value, rows));
  return std::make_shared<arrow::StructArray>(
      value.type, rows,
      Map(static_cast<const arrow::StructScalar&>(value).value,
          [&](const ScalarPtr& member) { return Repeat(*member, rows); }));
}

ArrayPtr Store(const ArrayPtr& array, const Field& field, const TypePtr& stored_type) {
  if (field.kind == Kind::kPrimitive) return array;
  if (field.kind == Kind::kArray || field.kind == Kind::kMap) {
    const TypePtr holder = field.kind == Kind::kMap ? stored_type->field(0)->type() : stored_type;
    return WithItems(array, stored_type, [&](const ArrayPtr& items, int i) {
      return Store(items, field.children[i], holder->field(i)->type());
    });
  }
  const auto data = Retyped(*array->data(), stored_type);
  if (field.kind == Kind::kVariant) {
    // The parts are NULL only where the variant is, and Parquet takes no NULL in a required field.
    for (auto& part : data->child_data) {
      part = part->Copy();
      part->buffers[0] = nullptr;
      part->null_count = 0;
    }
    return arrow::MakeArray(data);
  }
  data->child_data.clear();
  for (std::size_t i = 0; i < field.children.size(); ++i) {
    if (field.children[i].kind == Kind::kVoid) continue;
    const TypePtr& type = stored_type->field(static_cast<int>(data->child_data.size()))->type();
    data->child_data.push_back(
        Store(arrow::MakeArray(array->data()->child_data[i]), field.children[i], type)->data());
  }
  return arrow::MakeArray(data);
}

}  // namespace lakekey::table
