#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "table/row_bitmap.h"
#include "table/schema.h"

namespace arrow {
struct Scalar;
}

namespace lakekey::table {

using ScalarPtr = std::shared_ptr<arrow::Scalar>;

/// Partition values as text, by physical name.
using Partition = std::vector<std::pair<std::string, std::optional<std::string>>>;

/// What a file's statistics say of one column. A bound is null if it is unknown.
struct ColumnBounds {
  ScalarPtr lower;
  ScalarPtr upper;
  bool has_no_nulls = false;
  bool has_only_nulls = false;
};

/// A table's record of one Parquet file and of its deleted rows. Each format derives its own.
/// `table` is the path of the table that has the file.
struct DataFile {
  std::string path;  ///< As the metadata spells it. See Locate.
  Partition partition_values;
  std::int64_t size = 0;
  std::int64_t modified_ms = 0;  ///< It only has to order files, so it may be a sequence number.
  /// Row tracking: what the rows have whose id or version the file does not hold.
  std::optional<std::int64_t> base_row_id;
  std::optional<std::int64_t> default_row_commit_version;

  virtual ~DataFile() = default;

  /// The path in storage.
  virtual std::string Locate(const std::string& table) const = 0;
  /// The number of rows, deleted ones included, if the metadata gives it.
  virtual std::optional<std::int64_t> RecordedRows() const = 0;
  virtual ScalarPtr PartitionValue(const Field& column, std::string_view table) const = 0;
  virtual ColumnBounds Bounds(const Field& column) const = 0;
  /// The value, if any, that the metadata gives every row of a column that is no partition column.
  virtual ScalarPtr Constant(const Field& /*column*/) const { return nullptr; }
  /// False if the file's partition rules the value out.
  virtual bool MayHold(const Field& /*column*/, const arrow::Scalar& /*value*/) const {
    return true;
  }
  /// Whether an engine has clustered its rows.
  virtual bool IsClustered() const { return false; }

  /// With `path`, the identity of the file's live rows. Empty if no row is deleted.
  virtual std::string DeletesId() const = 0;
  virtual std::int64_t DeletedRows() const = 0;
  /// It reads nothing, as DeletedRows may have to.
  virtual bool MayHaveDeletes() const { return DeletedRows() != 0; }
  /// The storage paths of the files that say which rows are deleted.
  virtual std::vector<std::string> DeleteFiles(const std::string& table) const = 0;
  /// The deleted ones among the file's `rows` rows, verified against the metadata.
  virtual RowBitmap ReadDeletedRows(const std::string& table, std::int64_t rows) const = 0;

  /// Locate, and then DeleteFiles.
  std::vector<std::string> Paths(const std::string& table) const;
  /// RecordedRows, from the Parquet footer if need be.
  std::int64_t CountRows(const std::string& table) const;
  RowBitmap ReadLiveRows(const std::string& table, std::int64_t rows) const;
};
using FilePtr = std::shared_ptr<const DataFile>;

/// The input order of a table's files: by modification time, then path.
bool InInputOrder(const FilePtr& a, const FilePtr& b);
std::vector<FilePtr> Sorted(std::vector<FilePtr> files);

std::int64_t TotalSize(std::span<const FilePtr> files);

}  // namespace lakekey::table
