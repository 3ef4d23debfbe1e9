#pragma once

// The records of a Delta log, and their JSON form.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include "table/snapshot.h"

namespace lakekey::delta {

using Version = std::int64_t;

using NullableMap = std::vector<std::pair<std::string, std::optional<std::string>>>;

struct Protocol {
  int reader_version = 1;
  int writer_version = 2;
  std::vector<std::string> reader_features;
  std::vector<std::string> writer_features;

  bool operator==(const Protocol&) const = default;
};

struct Metadata {
  std::string id;
  std::optional<std::string> name;
  std::optional<std::string> description;
  std::string provider = "parquet";
  table::Properties format_options;
  std::string schema_json;
  std::vector<std::string> partition_columns;
  table::Properties properties;
  std::optional<std::int64_t> created_ms;

  bool operator==(const Metadata&) const = default;
};

/// Where the deleted rows of a data file are recorded.
struct DeletionVector {
  std::string storage_type;
  std::string path_or_inline;
  std::optional<std::int64_t> offset;
  std::int64_t size_bytes = 0;
  std::int64_t cardinality = 0;
};

/// The `path` is a URI. See ResolvePath.
struct AddFile final : table::DataFile {
  bool data_change = true;
  std::string stats;  ///< JSON, or empty.
  NullableMap tags;
  std::optional<DeletionVector> deletion_vector;
  std::optional<std::string> clustering_provider;

  std::string Locate(const std::string& table) const override;
  std::optional<std::int64_t> RecordedRows() const override;
  table::ScalarPtr PartitionValue(const table::Field& column,
                                  std::string_view table) const override;
  table::ColumnBounds Bounds(const table::Field& column) const override;
  bool IsClustered() const override { return clustering_provider.has_value(); }
  std::string DeletesId() const override;
  std::int64_t DeletedRows() const override {
    return deletion_vector ? deletion_vector->cardinality : 0;
  }
  std::vector<std::string> DeleteFiles(const std::string& table) const override;
  table::RowBitmap ReadDeletedRows(const std::string& table, std::int64_t rows) const override;
};
using AddFilePtr = std::shared_ptr<const AddFile>;

/// For a file of a Delta table.
inline const AddFile& AsDelta(const table::DataFile& file) {
  return static_cast<const AddFile&>(file);
}
inline AddFilePtr AsDelta(const table::FilePtr& file) {
  return std::static_pointer_cast<const AddFile>(file);
}

struct RemoveFile {
  AddFilePtr file;
  std::int64_t deleted_ms = 0;
  bool data_change = true;
  bool extended = true;  ///< Whether `file` has its size and partition values.
};

inline constexpr const char* kClusteringDomain = "delta.clustering";

struct Domain {
  std::string name;
  std::string configuration;
  bool removed = false;
};

/// A file with some of a V2 checkpoint's adds and removes.
struct Sidecar {
  std::string path;
  std::int64_t size = 0;
  std::int64_t modified_ms = 0;
};

/// Writers may put anything here, so a member of an unexpected type reads as absent.
struct CommitInfo {
  std::string id;
  std::string operation;
  std::string engine;
  std::optional<std::int64_t> timestamp_ms;
  std::optional<std::int64_t> in_commit_timestamp_ms;
  std::optional<Version> read_version;
  bool blind_append = false;
  table::Properties parameters;
  table::Properties metrics;
  table::Properties tags;
};

/// The content of one commit or checkpoint.
struct Actions {
  std::optional<CommitInfo> info;
  std::optional<Protocol> protocol;
  std::optional<Metadata> metadata;
  std::vector<table::AppVersion> app_versions;  ///< The txn actions.
  std::vector<Domain> domains;
  std::vector<AddFilePtr> adds;
  std::vector<RemoveFile> removes;
  std::vector<AddFilePtr> change_files;
  std::vector<Sidecar> sidecars;
  std::optional<Version> checkpoint_version;
};

/// Adds the actions in `lines`, one JSON object a line, to `actions`. Errors name `file`.
void ParseActions(std::string_view lines, std::string_view file, Actions& actions);
/// The text of a commit, with commitInfo first.
std::string FormatCommit(const Actions& actions);

}  // namespace lakekey::delta
