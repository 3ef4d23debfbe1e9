// A table's metadata JSON, in format versions 1 to 3.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/transform.h"
#include "table/definition.h"

namespace lakekey::iceberg {

inline constexpr const char* kMainBranch = "main";
inline constexpr std::string_view kNameMappingProperty = "schema.name-mapping.default";
/// The version of a table that has no snapshot.
inline constexpr std::int64_t kNoSnapshot = 0;
/// A count, a size or a sequence number above this is damage. Below it, sums do not overflow.
inline constexpr std::int64_t kMaxCount = std::int64_t{1} << 46;

struct SchemaRecord {
  std::int32_t id = 0;
  std::string json;  ///< The whole object, for ParseColumns.
  std::vector<std::int32_t> identifier_ids;

  bool operator==(const SchemaRecord&) const = default;
};

struct SnapshotRecord {
  std::int64_t id = 0;
  std::optional<std::int64_t> parent_id;  ///< That snapshot may have expired.
  std::int64_t sequence_number = 0;
  std::int64_t time_ms = 0;
  std::string manifest_list;
  std::vector<std::string> manifests;  ///< In version 1, perhaps in the place of a list.
  std::optional<std::int32_t> schema_id;
  std::optional<std::int64_t> first_row_id;
  std::optional<std::int64_t> added_rows;
  bool is_encrypted = false;
  /// A JSON object of strings, which ParseSummary reads. A busy table has thousands.
  std::string summary;
};

struct Ref {
  std::int64_t snapshot_id = 0;
  bool is_tag = false;
  std::optional<std::int64_t> min_snapshots_to_keep;
  std::optional<std::int64_t> max_snapshot_age_ms;
  std::optional<std::int64_t> max_ref_age_ms;
};

struct Metadata {
  std::string file;  ///< Where it was read from, which damage is blamed on.
  int format_version = 2;
  std::string uuid;  ///< Version 1 may lack it.
  std::string location;
  std::int64_t last_sequence_number = 0;
  std::int64_t last_updated_ms = 0;
  std::int32_t last_column_id = 0;
  std::int32_t last_partition_id = 999;
  std::int64_t next_row_id = 0;

  std::vector<SchemaRecord> schemas;
  std::int32_t current_schema_id = 0;
  std::vector<PartitionSpec> specs;
  std::int32_t default_spec_id = 0;
  table::Properties properties;

  std::map<std::int64_t, SnapshotRecord> snapshots;  ///< By id.
  std::map<std::string, Ref> refs;                   ///< With "main", if there is a current one.
  /// The earlier metadata files and the statistics files that it names.
  std::vector<std::string> other_files;

  /// These two throw for damage if there is none.
  const SchemaRecord& Schema(std::int32_t id) const;
  const PartitionSpec& Spec(std::int32_t id) const;
  const SnapshotRecord* FindSnapshot(std::int64_t id) const;
};
using MetadataPtr = std::shared_ptr<const Metadata>;

/// Refuses a later format version by name.
Metadata ParseMetadata(std::string_view json, const std::string& file);
/// The same, but it copies the summaries that `known` has, which never change.
Metadata ParseMetadata(std::string_view json, const std::string& file, const Metadata& known);
/// A metadata file in storage, which may be gzipped.
Metadata ReadMetadata(const std::string& path);

table::Properties ParseSummary(const SnapshotRecord& snapshot);

[[noreturn]] void ThrowEncrypted(std::string_view file);

}  // namespace lakekey::iceberg
