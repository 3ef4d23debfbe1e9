#pragma once

#include <cstdint>
#include <memory>

#include "types/arrow_fwd.h"

namespace arrow::io {
class OutputStream;
}
namespace parquet {
class ColumnChunkMetaDataBuilder;
class ColumnDescriptor;
class ColumnIndexBuilder;
class OffsetIndexBuilder;
}  // namespace parquet

namespace lakekey::format {

/// Where a column chunk and the facts about it go.
struct ChunkTarget {
  arrow::io::OutputStream& sink;
  parquet::ColumnChunkMetaDataBuilder& metadata;
  parquet::ColumnIndexBuilder& column_index;
  parquet::OffsetIndexBuilder& offset_index;
};

/// Encodes the chunks of a column of a common kind, in the plain and dictionary encodings that
/// every reader knows. Pages are small, so that one row is cheap to fetch.
class ColumnEncoder {
 public:
  /// Null if this is not such a column.
  static std::unique_ptr<ColumnEncoder> Make(const parquet::ColumnDescriptor& column,
                                             const arrow::DataType& type, bool use_dictionary);
  virtual ~ColumnEncoder() = default;

  /// Strings may be dictionary-encoded.
  virtual void Append(const arrow::Array& values) = 0;
  virtual std::int64_t held_bytes() const = 0;
  /// Ends the chunk, and returns its size before compression.
  virtual std::int64_t Flush(const ChunkTarget& target) = 0;
};

}  // namespace lakekey::format
