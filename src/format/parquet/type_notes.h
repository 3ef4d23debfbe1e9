#pragma once

#include <memory>
#include <string>

#include "types/arrow_fwd.h"

namespace parquet {
class ParquetFileReader;
class SchemaDescriptor;
namespace schema {
class GroupNode;
}
}  // namespace parquet

// Arrow has no type for INT96, ENUM, BSON, INTERVAL or a time adjusted to UTC, and would write
// them back as something else. A note in the field's metadata carries them from reader to writer.
namespace lakekey::format {

/// In a footer: the Arrow schema from which the file was written.
inline constexpr const char* kArrowSchemaKey = "ARROW:schema";

SchemaPtr NoteParquetTypes(const SchemaPtr& schema, const parquet::SchemaDescriptor& parquet);

/// `parquet`, which Arrow made from `schema`, with the noted types put back.
std::shared_ptr<parquet::schema::GroupNode> RestoreParquetTypes(
    const arrow::Schema& schema, const parquet::SchemaDescriptor& parquet);

/// The schema without the notes of NoteParquetTypes and the marks of MarkRowLabels.
SchemaPtr WithoutParquetNotes(const SchemaPtr& schema);

/// INT96 spans more than either unit of a 64-bit timestamp. Microseconds reach the year 9999, and
/// are all that Spark writes, so nanoseconds are used only if some value of the file needs them.
bool Int96NeedsNanoseconds(parquet::ParquetFileReader& reader, const std::string& name);

/// Whether the field is stored as INT96, and read as nanoseconds.
bool HasInt96Nanoseconds(const FieldPtr& field);

/// The field with its INT96 timestamps as the instants that Spark and Hive mean by them.
FieldPtr Int96AsInstants(const FieldPtr& field);

}  // namespace lakekey::format
