#pragma once

#include <parquet/metadata.h>
#include <parquet/page_index.h>
#include <parquet/schema.h>

#include <memory>

#include "format/parquet/row_groups.h"

namespace lakekey::format {

/// Writes a Parquet file's magic bytes, page indexes and footer. Throws ParquetException.
class FileFooter {
 public:
  /// Writes the file's first bytes.
  explicit FileFooter(FileLayout layout);

  const FileLayout& layout() const { return layout_; }
  /// The page indexes of the latest row group.
  parquet::PageIndexBuilder& indexes() { return *indexes_; }

  parquet::RowGroupMetaDataBuilder& AppendRowGroup();
  /// Writes the page indexes and the footer.
  std::shared_ptr<parquet::FileMetaData> Write();

 private:
  FileLayout layout_;
  parquet::SchemaDescriptor descriptor_;
  std::unique_ptr<parquet::FileMetaDataBuilder> footer_;
  std::unique_ptr<parquet::PageIndexBuilder> indexes_;
};

}  // namespace lakekey::format
