#include "iceberg/new_table.h"

#include <arrow/type.h>

#include <array>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "iceberg/partitioning.h"
#include "iceberg/schema.h"
#include "iceberg/schema_writer.h"
#include "iceberg/settings.h"
#include "iceberg/untyped.h"
#include "storage/storage.h"

namespace lakekey::iceberg {
namespace {

// Returns its columns.
std::vector<table::Field> SetFirstSchema(std::span<const FieldPtr> columns, Metadata& metadata) {
  SchemaWriter writer(metadata);
  SchemaJson schema = {{"type", "struct"}, {"fields", SchemaJson::array()}};
  writer.Append(columns, schema["fields"]);
  writer.SetCurrent(std::move(schema));
  return ParseColumns(metadata.schemas.front().json, "", "the new schema");
}

std::string CreationRequest(const Definition& table) {
  SchemaJson properties = table.metadata().properties;
  properties[kFormatVersionProperty] = std::to_string(table.metadata().format_version);
  return Dump(SchemaJson{{"schema", SettledSchema(table.schema_record(), true)},
                         {"partition-spec", SpecJson(table.spec())},
                         {"properties", std::move(properties)}});
}

}  // namespace

table::DefinitionPtr NewDefinition(ClientPtr client, const table::NewTable& table) {
  Metadata metadata{.file = client->name()};
  // Catalogs would otherwise choose a slower one.
  metadata.properties[kCompressionProperty] = "snappy";
  metadata.properties[kAutoCompactProperty] = "true";
  metadata.properties[kAutoExpireProperty] = "true";
  if (table.deletion_vectors) SetMergeOnRead(*table.deletion_vectors, metadata);
  if (!table.keeps_statistics) metadata.properties[kMetricsProperty] = "none";
  for (const auto& [key, value] : table.properties) SetProperty(key, value, metadata);
  const std::vector<table::Field> columns = SetFirstSchema(table.schema->fields(), metadata);
  for (std::size_t i = 0; i < columns.size(); ++i)
    NoteUntyped(columns[i], *table.schema->fields()[i], metadata.properties);
  SetPartitioning(ParsePartitioning(table.partition_by, columns), metadata);
  const auto home = std::make_shared<Home>(std::make_shared<NewTableClient>(std::move(client)));
  return std::make_shared<Definition>(home, metadata);
}

FieldPtr AsColumn(const FieldPtr& field) {
  Metadata metadata{.format_version = 3};
  table::Field column = SetFirstSchema(std::array{field}, metadata).front();
  NoteUntyped(column, *field, metadata.properties);
  MarkUntyped(metadata.properties, column);
  return table::ToArrow(column);
}

const NewTableClient* NewTableClient::Of(const Definition& table) {
  if (!table.metadata().location.empty()) return nullptr;
  return dynamic_cast<const NewTableClient*>(&*table.home()->client());
}

const NewTableClient::Reservation& NewTableClient::Reserve(const Definition& table) const {
  const std::scoped_lock lock(mutex_);
  if (reservation_) return *reservation_;
  const std::optional<LoadedTable> made = Create(CreationRequest(table));
  if (!made) return reservation_.emplace(Reservation{table.home()->Load(), false, true});
  const bool is_staged = made->metadata_location.empty();
  return reservation_.emplace(
      Reservation{std::make_shared<Metadata>(
                      ParseMetadata(made->metadata, is_staged ? name() : made->metadata_location)),
                  is_staged});
}

std::string UriIn(const Definition& table, std::string_view name) {
  const NewTableClient* client = NewTableClient::Of(table);
  return storage::JoinPath(
      (client != nullptr ? *client->Reserve(table).metadata : table.metadata()).location, name);
}

}  // namespace lakekey::iceberg
