#include "iceberg/untyped.h"

#include <arrow/type.h>

#include <string>

#include "base/error.h"
#include "types/evolve.h"

namespace lakekey::iceberg {
namespace {

std::string UntypedProperty(std::int64_t id) { return Str("lakekey.untyped.{}", id); }

// The mark of a list or a map stands for its values.
void NoteMarks(const table::Field& field, const arrow::Field& given, bool is_named,
               table::Properties& properties) {
  if (is_named && types::HasNoType(given)) properties[UntypedProperty(field.id.value())] = "true";
  const TypePtr& type = given.type();
  const arrow::FieldVector& parts =
      type->id() == arrow::Type::MAP ? type->field(0)->type()->fields() : type->fields();
  if (parts.size() != field.children.size()) return;
  for (std::size_t i = 0; i < parts.size(); ++i)
    NoteMarks(field.children[i], *parts[i], field.kind == table::Field::Kind::kStruct, properties);
}

}  // namespace

void NoteUntyped(const table::Field& column, const arrow::Field& given,
                 table::Properties& properties) {
  NoteMarks(column, given, true, properties);
}

void ForgetUntyped(const table::Field& column, table::Properties& properties) {
  properties.erase(UntypedProperty(column.id.value()));
  for (const table::Field& child : column.children) ForgetUntyped(child, properties);
}

void MoveUntyped(const std::map<std::int64_t, std::int64_t>& new_ids,
                 table::Properties& properties) {
  for (const auto& [from, to] : new_ids) {
    if (properties.erase(UntypedProperty(from)) > 0) properties[UntypedProperty(to)] = "true";
  }
}

bool MarkUntyped(const table::Properties& properties, table::Field& column) {
  column.untyped = properties.contains(UntypedProperty(column.id.value()));
  bool is_within = false;
  for (table::Field& child : column.children) is_within |= MarkUntyped(properties, child);
  if (is_within) column.type = table::NestedType(column);
  return column.untyped || is_within;
}

}  // namespace lakekey::iceberg
