#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "storage/storage.h"
#include "types/arrow_fwd.h"
#include "types/row_source.h"

namespace parquet {
class FileMetaData;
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
  ~ParquetReader();

  const SchemaPtr& schema() const;
  const std::shared_ptr<parquet::FileMetaData>& footer() const;
  std::optional<std::string> Metadata(const std::string& key) const;
  std::int64_t rows() const;
  const std::vector<std::int64_t>& row_group_rows() const;

  /// Visits a row group's rows. `fields` are positions in schema(), in any order; with none, the
  /// batches only have a length.
  void Read(std::size_t row_group, std::span<const int> fields,
            const types::BatchVisitor& visit) const;
  /// The same for only the rows that `wanted` has, in which the file's first row is `base`.
  void ReadSome(std::size_t row_group, std::span<const int> fields, const RowSet& wanted,
                RowId base, const types::RowsVisitor& visit) const;
  /// Visits every row group in turn.
  void ReadAll(std::span<const int> fields, const types::BatchVisitor& visit) const;
  /// The given rows, which ascend, decoding only the pages that hold them where the types allow.
  BatchPtr Take(std::span<const int> fields, std::span<const std::int64_t> rows) const;
  /// Verifies the page checksums of some fields of a row group, for rows that DuckDB reads.
  void VerifyChecksums(std::size_t row_group, std::span<const int> fields) const;

  /// Whether some dates or times are in Spark's legacy calendar.
  bool has_legacy_calendar() const;
  /// Refuses values that were read of a field, if that calendar makes them wrong.
  void RefuseLegacyDates(const arrow::Array& values, int field, const std::string& column) const;

  /// Starts to fetch what Read or ReadSome would need of a remote file.
  void Prefetch(std::size_t row_group, std::span<const int> fields) const;
  /// The same for Take.
  void PrefetchRows(std::span<const int> fields, std::span<const std::int64_t> rows) const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace lakekey::format
