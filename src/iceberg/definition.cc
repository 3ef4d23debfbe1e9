#include "iceberg/definition.h"

#include <arrow/scalar.h>

#include <algorithm>
#include <ranges>
#include <tuple>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "iceberg/schema.h"
#include "iceberg/summary.h"
#include "iceberg/untyped.h"

namespace lakekey::iceberg {
namespace {

std::string_view NameMappingOf(const Metadata& metadata) {
  const auto found = metadata.properties.find(kNameMappingProperty);
  return found == metadata.properties.end() ? std::string_view() : found->second;
}

table::Schema ColumnsIn(const Metadata& metadata, std::int32_t schema_id) {
  const std::string_view mapping = NameMappingOf(metadata);
  std::vector<table::Field> columns =
      ParseColumns(metadata.Schema(schema_id).json, mapping, metadata.file);
  for (table::Field& column : columns) MarkUntyped(metadata.properties, column);
  return {std::move(columns),
          mapping.empty() ? table::ColumnMapping::kId : table::ColumnMapping::kIdOrAlias,
          {},
          metadata.file};
}

table::Properties WithoutApps(table::Properties properties) {
  properties.erase(kAppsKey);
  return properties;
}

std::string DottedName(const std::vector<const table::Field*>& path) {
  return Join(Map(path, [](const table::Field* field) { return field->name; }), ".");
}

std::string DescribePartitionField(const PartitionField& field,
                                   std::span<const table::Field> columns) {
  const auto path = FindField(columns, field.source_id);
  std::string column = path.empty() ? field.name : DottedName(path);
  const Transform& transform = field.transform;
  if (transform.kind == Transform::Kind::kIdentity) return column;
  if (transform.width == 0) return Str("{}({})", transform.text, column);
  return Str("{}({}, {})", transform.text.substr(0, transform.text.find('[')), transform.width,
             column);
}

table::Field CutDown(std::span<const table::Field* const> path) {
  table::Field field = *path.front();
  if (path.size() == 1) return field;
  field.children = {CutDown(path.subspan(1))};
  field.type = table::NestedType(field);
  if (field.initial_default) {
    const table::Field& child = field.children.front();
    field.initial_default = std::make_shared<arrow::StructScalar>(
        arrow::ScalarVector{child.initial_default ? child.initial_default
                                                  : arrow::MakeNullScalar(child.type)},
        field.type);
  }
  return field;
}

}  // namespace

Definition::Definition(HomePtr home, const Metadata& metadata,
                       std::optional<std::int32_t> schema_id)
    : table::Definition(ColumnsIn(metadata, schema_id.value_or(metadata.current_schema_id)),
                        home->table(), metadata.uuid.empty() ? metadata.location : metadata.uuid,
                        WithoutApps(metadata.properties)),
      home_(std::move(home)),
      metadata_{.file = metadata.file,
                .format_version = metadata.format_version,
                .uuid = metadata.uuid,
                .location = metadata.location,
                .last_column_id = metadata.last_column_id,
                .last_partition_id = metadata.last_partition_id,
                .schemas = metadata.schemas,
                .current_schema_id = schema_id.value_or(metadata.current_schema_id),
                .specs = metadata.specs,
                .default_spec_id = metadata.default_spec_id,
                .properties = properties()} {
  std::vector<std::string> terms;
  for (const PartitionField& field : spec().fields) {
    if (field.transform.kind != Transform::Kind::kVoid)
      terms.push_back(DescribePartitionField(field, columns()));
  }
  SetHiddenPartitioning(std::move(terms));
  codec_ = NewFileCodec();
}

bool Definition::IsOf(const Metadata& metadata, std::int32_t schema_id) const {
  const auto facts = [](const Metadata& of) {
    return std::tie(of.format_version, of.uuid, of.location, of.last_column_id, of.schemas,
                    of.specs, of.default_spec_id);
  };
  return schema_id == metadata_.current_schema_id && facts(metadata) == facts(metadata_) &&
         WithoutApps(metadata.properties) == properties();
}

std::optional<table::Field> Definition::ColumnWith(std::int32_t field_id) const {
  if (const auto path = FindField(columns(), field_id); !path.empty()) return CutDown(path);
  for (const SchemaRecord& schema : std::views::reverse(metadata_.schemas)) {
    const std::vector<table::Field> then =
        ParseColumns(schema.json, NameMappingOf(metadata_), metadata_.file, UnknownTypes::kVoid);
    if (const auto path = FindField(then, field_id); !path.empty()) return CutDown(path);
  }
  return std::nullopt;
}

table::FormatVersion Definition::format() const {
  return {"iceberg", metadata_.format_version, metadata_.format_version};
}

bool Definition::Equals(const table::Definition& other) const {
  const Metadata& theirs = AsIceberg(other).metadata_;
  return IsOf(theirs, theirs.current_schema_id);
}

std::string Definition::Signature() const {
  return Str("{}\n{}", schema_record().json, NameMappingOf(metadata_));
}

std::vector<std::string> Definition::IdentifierColumns() const {
  std::vector<std::string> names;
  for (const std::int32_t id : schema_record().identifier_ids) {
    const auto path = FindField(columns(), id);
    // A declared key is made of columns, and a part of this one would not be unique.
    if (path.size() != 1) return {};
    names.push_back(path.front()->name);
  }
  // The ids are a set, which a catalog may give in any order.
  std::ranges::sort(names, {},
                    [&](const std::string& name) { return FindName(column_names(), name); });
  return names;
}

}  // namespace lakekey::iceberg
