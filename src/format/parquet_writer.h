#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/context.h"
#include "storage/storage.h"
#include "types/arrow_fwd.h"

namespace parquet {
class FileMetaData;
}

namespace lakekey::format {

struct ParquetWriteOptions {
  /// Write what Spark writes: lists as list/element, small decimals as integers, and no Arrow
  /// schema in the footer. Otherwise the Arrow schema is stored, so every type comes back as it
  /// was.
  bool for_delta = false;
  /// Encode the columns of a batch in parallel. For a caller that writes only this file.
  bool parallel_columns = false;
  std::vector<std::pair<std::string, std::string>> metadata;
};

/// Writes one Parquet file with Snappy, statistics, page indexes and page checksums. The open row
/// group is kept within a share of the memory limit. Field ids come from "PARQUET:field_id"
/// metadata.
class ParquetWriter {
 public:
  ParquetWriter(const Context& context, std::unique_ptr<storage::OutputFile> file,
                const SchemaPtr& schema, const ParquetWriteOptions& options = {});
  ~ParquetWriter();

  /// A column may be dictionary-encoded where the schema says plain.
  void Write(const BatchPtr& batch);
  /// Closes the file too. A writer destroyed before this leaves no file.
  void Close();

  /// Written and buffered bytes; after Close, the size of the file.
  std::int64_t bytes() const;
  std::int64_t rows() const;
  /// After Close.
  std::shared_ptr<parquet::FileMetaData> footer() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace lakekey::format
