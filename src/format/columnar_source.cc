#include "format/columnar_source.h"

#include <arrow/array/util.h>
#include <arrow/type.h>

#include <set>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "format/registry.h"
#include "storage/remote.h"
#include "types/batch.h"
#include "types/convert.h"
#include "types/rejects.h"
#include "types/type_facts.h"

namespace lakekey::format {

std::shared_ptr<storage::InputFile> ColumnarFile::Reopen() const {
  auto opened = input.open();
  if (opened->size() == size) return opened;
  throw Error(ErrorKind::kBadInput, Str("{} changed while it was read", input.name),
              "run the command again once the file is complete");
}

void ColumnarSource::ReadFooters(const Context& context, std::string name,
                                 std::vector<NamedInput> inputs, Format format,
                                 const ReadFooter& read_footer) {
  name_ = std::move(name);
  inputs_.resize(inputs.size());
  storage::ParallelRequests(context, name_, inputs.size(), [&](std::size_t i) {
    const auto opened = inputs[i].open();
    if (opened->size() == 0) {
      throw Error(
          ErrorKind::kBadInput,
          Str("{} is empty, but even {} without rows has a footer", inputs[i].name, NameOf(format)),
          "its writer failed or is still at work; write it again, or delete it");
    }
    inputs_[i] = {.input = std::move(inputs[i]), .size = opened->size()};
    read_footer(i, opened, inputs_[i]);
  });
  const ColumnarFile* previous = nullptr;
  for (ColumnarFile& next : inputs_) {
    if (previous != nullptr && previous->schema->Equals(*next.schema)) {
      next.schema = previous->schema;
      next.field_of_column = previous->field_of_column;
    } else {
      has_one_schema_ = previous == nullptr;
      next.field_of_column = AddColumns(*next.schema, next.input.name);
    }
    AddFile(next.input.name, next.part_rows);
    previous = &next;
  }
  for (ColumnarFile& each : inputs_) {
    each.field_of_column.resize(fields_.size(), kAbsent);
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      if (each.field_of_column[i] == kAbsent) fields_[i] = types::AsOptional(fields_[i]);
    }
  }
}

void ColumnarSource::Widen(std::size_t column, const arrow::Field& field,
                           const std::string& file_name) {
  FieldPtr& united = fields_[column];
  TypePtr type = types::CommonType(united->type(), field.type());
  if (!type) {
    type = united->type();
    type_conflicts_.try_emplace(
        column, Str("column \"{}\" is {} in {}, but {} in the files before it", field.name(),
                    field.type()->ToString(), file_name, type->ToString()));
  }
  united = arrow::field(united->name(), type, united->nullable() || field.nullable(),
                        type->Equals(united->type()) ? united->metadata() : nullptr);
}

FieldPtr ColumnarSource::FieldAs(std::size_t column, const TypePtr& type) const {
  if (type) return fields_[column]->WithType(type);
  const auto conflict = type_conflicts_.find(column);
  if (conflict == type_conflicts_.end()) return fields_[column];
  throw Error(
      ErrorKind::kBadInput, conflict->second,
      Msg("no type holds both; give it one, as in `--types {}`", column_names_[column] + "=text"));
}

std::vector<int> ColumnarSource::AddColumns(const arrow::Schema& schema,
                                            const std::string& file_name) {
  const std::vector<std::string> own_names = schema.field_names();
  const std::set<std::string> spellings(own_names.begin(), own_names.end());
  if (spellings.size() < own_names.size()) {
    throw Error(ErrorKind::kBadInput, Str("{} has two columns of one name", file_name),
                "rename one of them");
  }
  std::vector<int> field_of_column;
  for (int i = 0; i < schema.num_fields(); ++i) {
    const FieldPtr& field = schema.field(i);
    auto column = FindName(column_names_, field->name());
    // "id" and "ID" in one file are two columns.
    if (column && column_names_[*column] != field->name() &&
        spellings.contains(column_names_[*column])) {
      column.reset();
    }
    if (column) {
      Widen(*column, *field, file_name);
    } else {
      column = fields_.size();
      fields_.push_back(field);
      column_names_.push_back(field->name());
    }
    field_of_column.resize(fields_.size(), kAbsent);
    field_of_column[*column] = i;
  }
  return field_of_column;
}

ColumnarScan::ColumnarScan(const ColumnarSource& source, const std::vector<types::Column>& columns)
    : source_(source) {
  arrow::FieldVector fields;
  for (const types::Column& column : columns) {
    columns_.push_back(RequireName(source.column_names(), column.name, source.name()));
    fields.push_back(source.FieldAs(columns_.back(), column.type));
  }
  const bool keeps_metadata = source.has_one_schema_ && !source.inputs_.empty();
  schema_ = arrow::schema(std::move(fields),
                          keeps_metadata ? source.file(0).schema->metadata() : nullptr);
}

std::vector<int> ColumnarScan::FieldsIn(std::size_t file) const {
  std::vector<int> fields;
  for (const std::size_t column : columns_) {
    const int field = source_.file(file).field_of_column[column];
    if (field != kAbsent) fields.push_back(field);
  }
  return fields;
}

BatchPtr ColumnarScan::Conform(std::size_t file, const std::vector<ArrayPtr>& stored,
                               std::int64_t rows,
                               const std::function<RowId(std::int64_t)>& row_at) const {
  std::vector<ArrayPtr> arrays;
  auto next = stored.begin();
  for (const FieldPtr& field : schema_->fields()) {
    const int position = source_.file(file).field_of_column[columns_[arrays.size()]];
    try {
      arrays.push_back(position == kAbsent ? Ok(arrow::MakeArrayOfNull(field->type(), rows))
                                           : source_.rejects().Convert(*next++, field->type(),
                                                                       field->name(), row_at));
    } catch (const types::ConversionError& error) {
      types::ThrowAtRow(source_.files()[file], row_at(error.position()), field->name(), error);
    }
  }
  return types::MakeBatch(schema_, rows, std::move(arrays));
}

}  // namespace lakekey::format
