// Partition specs for writers: from a user's words, as JSON, and applied to rows.

#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <vector>

#include "iceberg/definition.h"

namespace lakekey::iceberg {

/// The fields for terms such as "region", "day(ts)" and "bucket(16, id)", without their ids.
std::vector<PartitionField> ParsePartitioning(std::span<const std::string> terms,
                                              const std::vector<table::Field>& columns);
/// Whether both partition rows in the same way. Void fields do not count.
bool IsSamePartitioning(std::vector<PartitionField> a, std::vector<PartitionField> b);
/// Makes them the default spec. An equal spec or field that the table has had keeps its id.
void SetPartitioning(std::vector<PartitionField> fields, Metadata& metadata);

nlohmann::ordered_json SpecJson(const PartitionSpec& spec);

/// Whether the columns have every source of the spec.
bool HasSources(const std::vector<table::Field>& columns, const PartitionSpec& spec);
/// The current schema, or else the latest that has every source of the spec.
const SchemaRecord& SchemaFor(const Metadata& metadata, const PartitionSpec& spec);
/// The type of each field's values. Refuses an unknown transform.
std::vector<TypePtr> PartitionTypes(const Definition& table, const PartitionSpec& spec);

/// The values that a field of the default spec transforms, of rows with the table's columns.
ArrayPtr SourceValues(const Definition& table, const PartitionField& field,
                      const arrow::RecordBatch& batch);

}  // namespace lakekey::iceberg
