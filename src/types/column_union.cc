#include "types/column_union.h"

#include <arrow/type.h>

#include <set>

#include "base/error.h"
#include "base/text.h"
#include "types/convert.h"
#include "types/type_facts.h"

namespace lakekey::types {

void ColumnUnion::Widen(std::size_t column, const arrow::Field& field, const std::string& file) {
  FieldPtr& united = fields_[column];
  TypePtr type = CommonType(united->type(), field.type());
  if (!type) {
    type = united->type();
    type_conflicts_.try_emplace(
        column, Str("column \"{}\" is {} in {}, but {} in the files before it", field.name(),
                    field.type()->ToString(), file, type->ToString()));
  }
  united = arrow::field(united->name(), type, united->nullable() || field.nullable(),
                        type->Equals(united->type()) ? united->metadata() : nullptr);
}

FieldPtr ColumnUnion::FieldAs(std::size_t column, const TypePtr& type) const {
  if (type) return fields_[column]->WithType(type);
  const auto conflict = type_conflicts_.find(column);
  if (conflict == type_conflicts_.end()) return fields_[column];
  throw Error(ErrorKind::kBadInput, conflict->second,
              Str("no type holds both; give it one, as in --types {}",
                  ShellWord(names_[column] + "=text")));
}

std::vector<int> ColumnUnion::Add(const arrow::Schema& schema, const std::string& file) {
  const std::vector<std::string> own_names = schema.field_names();
  const std::set<std::string> spellings(own_names.begin(), own_names.end());
  if (spellings.size() < own_names.size()) {
    throw Error(ErrorKind::kBadInput, Str("{} has two columns of one name", file),
                "rename one of them");
  }
  std::vector<int> field_of_column;
  for (int i = 0; i < schema.num_fields(); ++i) {
    const FieldPtr& field = schema.field(i);
    auto column = FindName(names_, field->name());
    // "id" and "ID" in one file are two columns.
    if (column && names_[*column] != field->name() && spellings.contains(names_[*column])) {
      column.reset();
    }
    if (column) {
      Widen(*column, *field, file);
    } else {
      column = fields_.size();
      fields_.push_back(field);
      names_.push_back(field->name());
    }
    field_of_column.resize(fields_.size(), kAbsent);
    field_of_column[*column] = i;
  }
  return field_of_column;
}

void ColumnUnion::Complete(std::vector<int>& field_of_column) {
  field_of_column.resize(fields_.size(), kAbsent);
  for (std::size_t column = 0; column < fields_.size(); ++column) {
    if (field_of_column[column] == kAbsent) fields_[column] = AsOptional(fields_[column]);
  }
}

}  // namespace lakekey::types
