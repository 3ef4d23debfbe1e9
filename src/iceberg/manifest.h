// Manifest lists and manifests, with all that a writer needs to carry an entry over.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "iceberg/metadata.h"
#include "iceberg/value.h"

namespace lakekey::iceberg {

/// A number for each of some field ids. It is packed, since a table may have millions.
struct Counts {
  std::string packed;

  void Add(std::int32_t id, std::int64_t count);
  std::optional<std::int64_t> Find(std::int32_t id) const;
  std::vector<std::pair<std::int32_t, std::int64_t>> All() const;
};

/// The same for bounds, as EncodeBound writes them.
struct Bounds {
  std::string packed;

  void Add(std::int32_t id, std::string_view bound);
  std::optional<std::string_view> Find(std::int32_t id) const;
  std::vector<std::pair<std::int32_t, std::string_view>> All() const;
};

enum class Content : std::uint8_t { kData, kPositionDeletes, kEqualityDeletes };
enum class Status : std::uint8_t { kExisting, kAdded, kDeleted };

/// A manifest's entry for a data file, a delete file or a deletion vector. What it inherits from
/// the manifest list has been filled in.
struct Entry {
  Status status = Status::kAdded;
  std::int64_t snapshot_id = 0;
  std::int64_t sequence_number = 0;  ///< Of the data.
  std::optional<std::int64_t> file_sequence_number;
  std::int64_t added_ms = 0;  ///< Without a sequence number: its snapshot's time, if that is known.

  Content content = Content::kData;
  std::string path;
  std::string format = "PARQUET";  ///< In upper case.
  std::int32_t spec_id = 0;
  std::vector<Value> partition;  ///< One for each field of that spec.
  std::int64_t records = 0;
  std::int64_t size = 0;
  Counts column_sizes;
  Counts value_counts;
  Counts null_counts;
  Counts nan_counts;
  Bounds lower_bounds;
  Bounds upper_bounds;
  std::vector<std::int64_t> split_offsets;
  std::vector<std::int32_t> equality_ids;
  std::optional<std::int32_t> sort_order_id;
  std::optional<std::int64_t> first_row_id;
  std::optional<std::string> referenced_data_file;
  std::optional<std::int64_t> content_offset;
  std::optional<std::int64_t> content_size;

  bool IsLive() const { return status != Status::kDeleted; }
  bool IsVector() const { return content == Content::kPositionDeletes && format == "PUFFIN"; }
  /// The path, and for a vector its offset: what tells it from every other entry of a snapshot.
  std::string Identity() const;
  /// Equal for the entries of one partition of one spec.
  std::string PartitionKey() const;
  /// The one data file that these position deletes are for, if the entry shows that.
  std::optional<std::string_view> OnlyDataFile() const;
  /// Refuses another format by name.
  void RequireParquet() const;
};
using EntryPtr = std::shared_ptr<const Entry>;

struct PartitionSummary {
  bool contains_null = false;
  std::optional<bool> contains_nan;
  std::optional<std::string> lower;
  std::optional<std::string> upper;
};

/// A manifest list's record of a manifest. Only version 1 may lack the counts.
struct ManifestFile {
  std::string path;
  std::int64_t size = 0;
  std::int32_t spec_id = 0;
  bool has_deletes = false;  ///< It lists delete files, and not data files.
  std::int64_t sequence_number = 0;
  std::int64_t min_sequence_number = 0;
  std::int64_t added_snapshot_id = 0;
  std::optional<std::int64_t> added_files;
  std::optional<std::int64_t> existing_files;
  std::optional<std::int64_t> deleted_files;
  std::optional<std::int64_t> added_rows;
  std::optional<std::int64_t> existing_rows;
  std::optional<std::int64_t> deleted_rows;
  std::optional<std::vector<PartitionSummary>> partitions;
  std::optional<std::int64_t> first_row_id;
};

struct Manifest {
  ManifestFile file;
  std::vector<EntryPtr> entries;  ///< The deleted ones too.
};
using ManifestPtr = std::shared_ptr<const Manifest>;

// Both take a whole Avro file, and refuse encryption by name. Errors name `origin`.

std::vector<ManifestFile> ParseManifestList(std::string_view bytes, const std::string& origin);
/// A `file` of size 0 is one that no list describes: its spec is then taken from its header.
Manifest ParseManifest(std::string_view bytes, ManifestFile file, const Metadata& metadata,
                       const std::string& origin);

}  // namespace lakekey::iceberg
