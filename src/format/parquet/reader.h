#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "format/parquet/column_decoder.h"
#include "format/parquet/page_selection.h"
#include "storage/storage.h"
#include "types/arrow_fwd.h"
#include "types/row_source.h"

namespace parquet {
class ArrowReaderProperties;
}

namespace lakekey::format {

/// One open Parquet file. Threads may read it at once. Errors name the file.
///
/// INT96 is read as microseconds, unless a value has nanoseconds. Field ids are in each field's
/// "PARQUET:field_id" metadata. Top-level strings that the file dictionary-encodes throughout
/// arrive as dictionary arrays, though schema() says plain. Rows are numbered from 0 in the whole
/// file.
class ParquetReader {
 public:
  explicit ParquetReader(const std::string& path);
  /// `footer` spares reading it again.
  ParquetReader(std::shared_ptr<storage::InputFile> file, std::string name,
                std::shared_ptr<parquet::FileMetaData> footer = nullptr);

  const SchemaPtr& schema() const { return schema_; }
  const std::shared_ptr<parquet::FileMetaData>& footer() const { return footer_; }
  std::int64_t rows() const { return rows_; }
  const std::vector<std::int64_t>& row_group_rows() const { return row_group_rows_; }

  /// Visits a row group's rows. `fields` are positions in schema(), in any order; with none, the
  /// batches only have a length.
  void Read(std::size_t row_group, std::span<const int> fields,
            const types::BatchVisitor& visit) const;
  /// Like Read, for only the rows that `wanted` has, in which the file's first row is `base`.
  void ReadSome(std::size_t row_group, std::span<const int> fields, const RowSet& wanted,
                RowId base, const types::RowsVisitor& visit) const;
  /// Visits every row group in turn.
  void ReadAll(std::span<const int> fields, const types::BatchVisitor& visit) const;
  /// The given rows, which ascend, decoding only the pages that hold them where the types allow.
  BatchPtr Take(std::span<const int> fields, std::span<const std::int64_t> rows) const;
  /// Verifies the page checksums of some fields of a row group, for rows that DuckDB reads.
  void VerifyChecksums(std::size_t row_group, std::span<const int> fields) const;

  /// Whether some dates or times are in Spark's legacy calendar.
  bool has_legacy_calendar() const { return !legacy_leaves_.empty(); }
  /// Refuses values that were read of a field, if that calendar makes them wrong.
  void RefuseLegacyDates(const arrow::Array& values, int field, const std::string& column) const;

  /// Starts to fetch what Read or ReadSome would need of a remote file.
  void Prefetch(std::size_t row_group, std::span<const int> fields) const;
  /// Starts to fetch what Take would need of a remote file.
  void PrefetchRows(std::span<const int> fields, std::span<const std::int64_t> rows) const;

 private:
  struct GroupReader;
  /// Fills the selection vector for a batch, or leaves it empty for all rows. False skips the
  /// batch.
  using Selector = std::function<bool(std::int64_t first, std::int64_t rows,
                                      std::vector<std::int32_t>& selection)>;

  void ReadBatches(std::size_t row_group, std::span<const int> fields, bool sparse,
                   const Selector& select, const types::BatchVisitor& visit) const;
  std::unique_ptr<parquet::ParquetFileReader> OpenFile() const;
  std::int64_t FirstRowOf(std::size_t row_group) const;
  std::vector<int> LeavesOf(std::span<const int> fields) const;
  SchemaPtr Project(std::span<const int> fields) const;
  /// Null if the chunk is one for Arrow's reader.
  std::unique_ptr<ColumnDecoder> OpenDecoder(const parquet::ColumnChunkMetaData& chunk, int field,
                                             ColumnDecoder::Options options) const;
  GroupReader OpenGroup(std::size_t row_group, std::span<const int> fields, bool sparse) const;
  /// Null unless ColumnDecoder handles the field in all these row groups.
  ArrayPtr DecodeField(int field, std::span<const RowsInGroup> groups) const;
  ArrayPtr TakeField(parquet::ParquetFileReader& whole, int field,
                     std::span<const std::int64_t> rows) const;

  std::shared_ptr<storage::InputFile> file_;
  std::string name_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  std::shared_ptr<parquet::ArrowReaderProperties> properties_;
  SchemaPtr schema_;
  std::vector<std::vector<int>> leaves_;  // By top-level field.
  std::vector<bool> legacy_leaves_;
  std::vector<std::int64_t> row_group_rows_;
  std::int64_t rows_ = 0;
};

}  // namespace lakekey::format
