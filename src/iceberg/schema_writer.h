// Schemas as JSON: for new columns, and for changes that keep field ids.

#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <span>

#include "iceberg/metadata.h"

namespace lakekey::iceberg {

using SchemaJson = nlohmann::ordered_json;

/// Gives types to columns, and new ids to their fields.
class SchemaWriter {
 public:
  /// It borrows the metadata, and raises its last_column_id.
  explicit SchemaWriter(Metadata& metadata) : metadata_(metadata) {}

  /// Adds to a struct's list of fields. Ids follow the order in which catalogs assign them.
  void Append(std::span<const FieldPtr> columns, SchemaJson& fields, int depth = 0);
  /// Changes the type of a column in a schema. Returns false if Iceberg has no such promotion. The
  /// schema then also has new ids for the column, which hold once every file is written anew.
  bool Retype(SchemaJson& schema, std::size_t column, const arrow::Field& field);
  /// Makes it the current schema. An equal one that the table has had keeps its id.
  void SetCurrent(SchemaJson schema);

 private:
  SchemaJson TypeOf(const arrow::Field& field, const TypePtr& type, int depth);
  bool Evolve(SchemaJson& stored, const SchemaJson& wanted) const;
  bool EvolveFields(SchemaJson& stored, const SchemaJson& wanted) const;

  Metadata& metadata_;
};

/// Throws unless a struct with these fields can have another of that name.
void RequireFreeName(const std::string& name, const SchemaJson& fields);

/// The ids that await the rewriting of files, by the ids that they replace. See Retype.
std::map<std::int64_t, std::int64_t> PendingIds(const SchemaRecord& schema);
/// The schema as it is stored: with those ids if `files_are_rewritten`, and no note of them.
SchemaJson SettledSchema(const SchemaRecord& schema, bool files_are_rewritten);

}  // namespace lakekey::iceberg
