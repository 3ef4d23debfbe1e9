#pragma once

#include <cstdint>
#include <memory>

#include "base/context.h"
#include "types/arrow_fwd.h"

namespace arrow {
class KeyValueMetadata;
namespace io {
class OutputStream;
}
}  // namespace arrow
namespace parquet {
class FileMetaData;
class WriterProperties;
namespace schema {
class GroupNode;
}
}  // namespace parquet

namespace lakekey::format {

/// All that is settled before the first row of a Parquet file.
struct FileLayout {
  std::shared_ptr<arrow::io::OutputStream> sink;
  SchemaPtr schema;
  std::shared_ptr<parquet::schema::GroupNode> root;
  std::shared_ptr<parquet::WriterProperties> properties;
  std::shared_ptr<arrow::KeyValueMetadata> metadata;
  bool parallel_columns = false;
};

/// Writes the row groups and the footer of a file. Throws ParquetException.
class RowGroups {
 public:
  virtual ~RowGroups() = default;
  virtual void Append(const BatchPtr& batch) = 0;
  /// The memory that the open row group holds.
  virtual std::int64_t held_bytes() const = 0;
  /// The next batch starts a new row group.
  virtual void EndRowGroup() = 0;
  virtual std::shared_ptr<parquet::FileMetaData> Close() = 0;
};

/// Through ColumnEncoder if that takes every column, and otherwise through Arrow's writer.
std::unique_ptr<RowGroups> OpenRowGroups(const Context& context, const FileLayout& layout);
/// Always through Arrow's writer.
std::unique_ptr<RowGroups> OpenArrowRowGroups(const Context& context, const FileLayout& layout);

}  // namespace lakekey::format
