#pragma once

#include <parquet/metadata.h>
#include <parquet/page_index.h>
#include <parquet/schema.h>

#include <cstdint>
#include <memory>

#include "base/context.h"
#include "types/arrow_fwd.h"

namespace lakekey::format {

struct StoredRowGroup;

/// All that is settled before the first row of a Parquet file.
struct FileLayout {
  std::shared_ptr<arrow::io::OutputStream> sink;
  SchemaPtr schema;
  std::shared_ptr<parquet::schema::GroupNode> root;
  std::shared_ptr<parquet::WriterProperties> properties;
  std::shared_ptr<arrow::KeyValueMetadata> metadata;
  bool parallel_columns = false;
};

/// Writes a file's magic bytes, row groups, page indexes and footer. Throws ParquetException.
class RowGroups {
 public:
  explicit RowGroups(FileLayout layout);
  virtual ~RowGroups() = default;

  /// Says that the next row group is to have exactly the rows of this one, and may copy its pages.
  virtual void Reuse(const StoredRowGroup& /*stored*/) {}
  virtual void Append(const BatchPtr& batch) = 0;
  /// The memory that the open row group holds.
  virtual std::int64_t held_bytes() const = 0;
  /// The next batch starts a new row group.
  virtual void EndRowGroup() = 0;
  /// Writes the last row group, the page indexes and the footer.
  std::shared_ptr<parquet::FileMetaData> Close();

  const FileLayout& layout() const { return layout_; }
  const parquet::SchemaDescriptor& descriptor() const { return descriptor_; }
  parquet::RowGroupMetaDataBuilder& AppendRowGroup();
  /// The page indexes of the latest row group.
  parquet::PageIndexBuilder& indexes() { return *indexes_; }

 private:
  virtual void EndLastRowGroup() { EndRowGroup(); }

  FileLayout layout_;
  parquet::SchemaDescriptor descriptor_;
  std::unique_ptr<parquet::FileMetaDataBuilder> footer_;
  std::unique_ptr<parquet::PageIndexBuilder> indexes_;
};

/// Through ColumnEncoder if that takes every column, and otherwise through Arrow's writer.
std::unique_ptr<RowGroups> OpenRowGroups(const Context& context, const FileLayout& layout);
/// Always through Arrow's writer.
std::unique_ptr<RowGroups> OpenArrowRowGroups(const Context& context, const FileLayout& layout);

}  // namespace lakekey::format
