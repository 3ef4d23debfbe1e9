#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "format/file_format.h"

namespace arrow::io {
class OutputStream;
}
namespace parquet {
class FileMetaData;
}

namespace lakekey::format {

class RowGroups;
struct StoredRowGroup;

struct ParquetWriteOptions {
  /// Write what Spark writes: lists as list/element, small decimals as integers, and no Arrow
  /// schema in the footer. Otherwise the Arrow schema is stored, so every type comes back as it
  /// was.
  bool for_delta = false;
  /// Encode the columns of a batch in parallel. For a caller that writes only this file.
  bool parallel_columns = false;
  std::vector<std::pair<std::string, std::string>> metadata;
  /// snappy, zstd, gzip, brotli, lz4, lz4_raw, or none, which is also called uncompressed.
  std::string compression = "snappy";
};

/// Writes one Parquet file with statistics, page indexes and page checksums. The open row
/// group is kept within a share of the memory limit. Field ids come from "PARQUET:field_id"
/// metadata.
class ParquetWriter {
 public:
  ParquetWriter(const Context& context, std::unique_ptr<storage::OutputFile> file, SchemaPtr schema,
                ParquetWriteOptions options = {});

  /// A column may be dictionary-encoded where the schema says plain.
  void Write(const BatchPtr& batch);
  /// Whether a row group of that size may be open.
  bool MayHold(const StoredRowGroup& stored) const;
  /// Write, for the rows of `stored` from `first` on. Its batches must all come, and in order.
  void WriteStored(const BatchPtr& batch, const StoredRowGroup& stored, std::int64_t first);
  /// Closes the file too. A writer destroyed before this leaves no file.
  void Close();

  /// Written and buffered bytes; after Close, the size of the file.
  std::int64_t bytes() const;
  std::int64_t rows() const { return rows_; }
  /// After Close.
  std::shared_ptr<parquet::FileMetaData> footer() const { return footer_; }

 private:
  void AppendPending();
  void Open(const BatchPtr& sample);

  const Context& context_;
  std::unique_ptr<storage::OutputFile> file_;
  std::shared_ptr<arrow::io::OutputStream> sink_;
  SchemaPtr schema_;
  ParquetWriteOptions options_;
  std::int64_t row_group_bytes_;
  std::shared_ptr<RowGroups> groups_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  std::vector<BatchPtr> pending_;
  std::int64_t pending_rows_ = 0;
  std::int64_t pending_bytes_ = 0;
  std::int64_t rows_ = 0;
  std::int64_t group_rows_ = 0;
};

std::unique_ptr<FileWriter> CreateParquetFile(const Context& context, WriteTarget target);

}  // namespace lakekey::format
