#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "table/data_file.h"

namespace parquet {
class FileMetaData;
}

namespace lakekey::storage {
struct Entry;
}

namespace lakekey::table {

class Staging;

/// What a table's Parquet files hold beside its data columns.
struct FileLayout {
  bool stores_partition_columns = false;
  /// Physical names, for row tracking.
  std::string row_id_column;
  std::string row_version_column;
  /// Of change files: a physical name, and their folder with its slash.
  std::string change_type_column;
  std::string change_folder;
  /// Field ids of the two columns for row tracking.
  std::optional<std::int64_t> row_id_field;
  std::optional<std::int64_t> row_version_field;
  /// If set, with its slash, the one folder of all data files. Otherwise each partition has its
  /// own.
  std::string data_folder;
  std::string compression = "snappy";  ///< As Parquet names it, in lower case.
};

/// A Parquet file that has just been written.
struct NewFile {
  std::string uri;  ///< Relative to the table.
  Partition partition;
  std::int64_t size = 0;
  std::int64_t modified_ms = 0;
  SchemaPtr stored_schema;
  std::vector<FilePtr> copy_of;  ///< The files that its rows were in.
};

/// A live file with all the rows that are to count as deleted, the earlier ones included.
struct FileDeletes {
  FilePtr file;
  std::int64_t file_rows = 0;
  const RowBitmap* deleted = nullptr;
};

/// What a name in a table's folder is to the table.
enum class EntryKind : std::uint8_t { kForeign, kMetadata, kFolder, kDataFile, kDeleteFile };

/// How a format records the files of one table. Threads may share it.
class FileCodec {
 public:
  virtual ~FileCodec() = default;

  virtual FileLayout Layout() const = 0;
  /// A column as new files hold it.
  virtual FieldPtr StoredField(const Field& column) const { return ToStored(column); }

  /// For rows that have the table's columns: the values that decide their partitions, beside those
  /// of the table's partition_columns().
  virtual std::vector<ArrayPtr> TransformedColumns(const arrow::RecordBatch& /*batch*/) const {
    return {};
  }
  /// The partition of a row that has the table's columns. kViolation if it can have none.
  virtual Partition PartitionOf(const arrow::RecordBatch& batch, std::int64_t row) const = 0;
  /// The same spelling for a file, whoever wrote it.
  virtual Partition PartitionOf(const DataFile& file) const = 0;

  /// The record of a new file, with its statistics.
  virtual FilePtr Record(const NewFile& file, const parquet::FileMetaData& footer) const = 0;
  /// Writes deletion vectors or delete files, and returns each data file's new record.
  virtual std::vector<FilePtr> WriteDeletes(std::span<const FileDeletes> files,
                                            Staging& staging) const = 0;

  /// Records as bytes, for a cache or another process. kRows keeps just what reading them needs.
  enum class Detail : std::uint8_t { kRows, kAll };
  virtual std::string Encode(std::span<const FilePtr> files, Detail detail) const = 0;
  /// Errors name `origin`.
  virtual std::vector<FilePtr> Decode(std::string_view bytes, std::string_view origin) const = 0;

  virtual EntryKind Classify(const storage::Entry& entry) const = 0;
};

}  // namespace lakekey::table
