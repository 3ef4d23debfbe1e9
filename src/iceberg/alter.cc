// Definitions made from others.

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <ranges>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "iceberg/definition.h"
#include "iceberg/new_table.h"
#include "iceberg/partitioning.h"
#include "iceberg/schema.h"
#include "iceberg/schema_writer.h"
#include "iceberg/settings.h"
#include "iceberg/untyped.h"

namespace lakekey::iceberg {
namespace {

bool CanIdentify(const table::Field& column) {
  return column.kind == table::Field::Kind::kPrimitive && !column.nullable &&
         !arrow::is_floating(column.type->id());
}

// A copy of a table's metadata, and one change to it.
class Redefinition {
 public:
  explicit Redefinition(const Definition& table)
      : table_(table),
        metadata_(table.metadata()),
        schema_(SchemaJson::parse(table.schema_record().json)),
        writer_(metadata_) {}

  table::Altered Finish() {
    return {std::make_shared<Definition>(table_.home(), metadata_), needs_rewrite_};
  }

  void operator()(const table::PropertyChange& change) {
    SetProperty(change.key, change.value, metadata_);
  }

  void operator()(const table::DeletionVectorSwitch& change) {
    SetMergeOnRead(change.enabled, metadata_);
  }

  void operator()(const table::ColumnAddition& change) {
    writer_.Append(std::array{change.field->WithNullable(true)}, schema_["fields"]);
    NoteUntyped(Columns().back(), *change.field, metadata_.properties);
    writer_.SetCurrent(schema_);
  }

  void operator()(const table::ColumnRetype& change) {
    const table::Field& column = table_.columns()[change.column];
    needs_rewrite_ = !writer_.Retype(schema_, change.column, *change.field);
    ForgetUntyped(column, metadata_.properties);
    NoteUntyped(Columns()[change.column], *change.field, metadata_.properties);
    if (needs_rewrite_) {
      RequireNoPartitionOn(column, "change the type of");
      if (column.Any([](const table::Field& f) { return f.initial_default || f.write_default; }))
        Refuse(Str("change the type of {}, which has a default", column.name));
      if (!CanIdentify({.nullable = false, .type = change.field->type()})) ForgetIdentifier(column);
    }
    writer_.SetCurrent(schema_);
  }

  void operator()(const table::ColumnRename& change) {
    SchemaJson others = schema_["fields"];
    others.erase(change.column);
    RequireFreeName(change.name, others);
    RequireUnchecked(table_.columns()[change.column], "rename");
    schema_["fields"][change.column]["name"] = change.name;
    writer_.SetCurrent(schema_);
    MoveMetricsMode(table_.column_names()[change.column], change.name);
  }

  void operator()(const table::ColumnDrop& change) {
    const table::Field& column = table_.columns()[change.column];
    RequireNoPartitionOn(column, "drop");
    RequireUnchecked(column, "drop");
    if (table_.columns().size() == 1 || IsInIdentifier(column)) {
      throw Error(
          ErrorKind::kUsage,
          Str("cannot drop {}: it is {} of {}", column.name,
              IsInIdentifier(column) ? "an identifier field" : "the last column", table_.path()),
          Msg("write the other columns to a new table with `lakekey sql`"));
    }
    ForgetUntyped(column, metadata_.properties);
    schema_["fields"].erase(change.column);
    writer_.SetCurrent(schema_);
    MoveMetricsMode(column.name, "");
  }

  void operator()(const table::NotNull& change) {
    schema_["fields"][change.column]["required"] = true;
    writer_.SetCurrent(schema_);
  }

  void operator()(const table::ColumnOrigin& change) {
    Refuse(Str("give {} a default, an identity or an expression in Iceberg",
               table_.column_names()[change.column]));
  }

  // A column with the same name and type stays the same column.
  void operator()(const table::SchemaReplacement& change) {
    SchemaJson fields = SchemaJson::array();
    for (const FieldPtr& field : change.schema->fields()) {
      const int at = table_.schema()->GetFieldIndex(field->name());
      if (at >= 0 && (table_.columns()[at].type->Equals(field->type()) ||
                      table_.columns()[at].type->Equals(AsColumn(field)->type()))) {
        RequireFreeName(field->name(), fields);
        fields.push_back(schema_["fields"][at]);
      } else {
        writer_.Append({&field, 1}, fields);
      }
    }
    schema_["fields"] = std::move(fields);
    const std::vector<table::Field> columns = Columns();
    for (const table::Field& column : table_.columns()) {
      if (Contains(columns, column.id, &table::Field::id)) continue;
      ForgetIdentifier(column);
      ForgetUntyped(column, metadata_.properties);
    }
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (columns[i].id > table_.LastFieldId())
        NoteUntyped(columns[i], *change.schema->fields()[i], metadata_.properties);
    }
    writer_.SetCurrent(schema_);
    std::vector<PartitionField> partitioning = ParsePartitioning(change.partition_by, columns);
    if (!IsSamePartitioning(partitioning, table_.spec().fields))
      SetPartitioning(std::move(partitioning), metadata_);
  }

  // A snapshot names its schema, and nothing else of the definition.
  void operator()(const table::Rollback& change) {
    const Definition& earlier = AsIceberg(*change.earlier);
    writer_.SetCurrent(SchemaJson::parse(earlier.schema_record().json));
    if (HasSources(earlier.columns(), table_.spec())) return;
    for (const PartitionSpec& spec : table_.metadata().specs | std::views::reverse) {
      if (HasSources(earlier.columns(), spec)) return SetPartitioning(spec.fields, metadata_);
    }
    SetPartitioning({}, metadata_);
  }

  void SetIdentifier(const std::vector<std::int32_t>& ids) {
    schema_["identifier-field-ids"] = ids;
    writer_.SetCurrent(schema_);
  }

 private:
  std::vector<table::Field> Columns() const {
    return ParseColumns(schema_.dump(), "", table_.path());
  }

  [[noreturn]] void Refuse(std::string_view change) const {
    throw Error(ErrorKind::kUnsupported, Str("lakekey does not {} ({})", change, table_.path()),
                "make that change with Spark, or write a new table");
  }

  static bool Holds(const table::Field& column, std::int32_t id) {
    return column.Any([&](const table::Field& field) { return field.id == id; });
  }

  bool IsInIdentifier(const table::Field& column) const {
    return std::ranges::any_of(table_.schema_record().identifier_ids,
                               [&](std::int32_t id) { return Holds(column, id); });
  }

  void ForgetIdentifier(const table::Field& column) {
    if (IsInIdentifier(column)) schema_.erase("identifier-field-ids");
  }

  void RequireNoPartitionOn(const table::Field& column, std::string_view verb) const {
    for (const PartitionField& field : table_.spec().fields) {
      if (!Holds(column, field.source_id)) continue;
      throw Error(
          ErrorKind::kUsage,
          Str("cannot {} {}: it is a partition column of {}", verb, column.name, table_.path()),
          Msg("write the rows to a new table with `lakekey sql`"));
    }
  }

  // A constraint goes on naming a column as it was.
  void RequireUnchecked(const table::Field& column, std::string_view verb) const {
    for (const auto& [key, value] : table_.properties()) {
      if (key.starts_with(table_.CheckPrefix()) && MayMention(value, column.name))
        Refuse(Str("{} {}, which the property {} uses", verb, column.name, key));
    }
  }

  // Writers refuse a table that has a mode for no column.
  void MoveMetricsMode(const std::string& name, const std::string& new_name) {
    auto mode = metadata_.properties.extract(Str("{}{}", kColumnMetricsPrefix, name));
    if (mode && !new_name.empty())
      metadata_.properties[Str("{}{}", kColumnMetricsPrefix, new_name)] = mode.mapped();
  }

  const Definition& table_;
  Metadata metadata_;
  SchemaJson schema_;
  SchemaWriter writer_;
  bool needs_rewrite_ = false;
};

}  // namespace

table::Altered Definition::Alter(const table::Alteration& alteration) const {
  Redefinition redefinition(*this);
  std::visit(redefinition, alteration);
  return redefinition.Finish();
}

table::DefinitionPtr Definition::WithIdentifier(const std::vector<std::string>& names) const {
  std::vector<std::int32_t> ids;
  for (const std::string& name : names) {
    const table::Field& column = columns()[RequireName(column_names(), name, path())];
    // Flink upserts by the identifier, so a key that cannot be one leaves it as it is.
    if (!CanIdentify(column)) return nullptr;
    ids.push_back(static_cast<std::int32_t>(*column.id));
  }
  if (std::ranges::is_permutation(ids, schema_record().identifier_ids)) return nullptr;
  Redefinition redefinition(*this);
  redefinition.SetIdentifier(ids);
  return redefinition.Finish().definition;
}

bool Definition::IsPartitionedBy(const std::vector<std::string>& terms) const {
  return IsSamePartitioning(ParsePartitioning(terms, columns()), spec().fields);
}

}  // namespace lakekey::iceberg
