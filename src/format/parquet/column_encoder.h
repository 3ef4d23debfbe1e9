#pragma once

#include <cstdint>
#include <memory>
#include <vector>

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

struct StoredPage;

/// Small pages make a lookup of one row cheap, and stay in the cache while they are compressed.
inline constexpr std::int64_t kPageRows = 4096;
inline constexpr std::int64_t kPageBytes = 256 << 10;

/// Where a column chunk and the facts about it go.
struct ChunkTarget {
  arrow::io::OutputStream& sink;
  parquet::ColumnChunkMetaDataBuilder& metadata;
  parquet::ColumnIndexBuilder& column_index;
  parquet::OffsetIndexBuilder& offset_index;
};

/// Encodes the chunks of a column of a common kind, in the plain and dictionary encodings that
/// every reader knows.
class ColumnEncoder {
 public:
  /// Null if this is not such a column.
  static std::unique_ptr<ColumnEncoder> Make(const parquet::ColumnDescriptor& column,
                                             const arrow::DataType& type, bool use_dictionary);
  virtual ~ColumnEncoder() = default;

  /// Makes the next chunk of these pages. Append must then get exactly their values, from which it
  /// takes only the statistics.
  virtual void Reuse(std::vector<StoredPage> pages) = 0;
  /// Strings may be dictionary-encoded.
  virtual void Append(const arrow::Array& values) = 0;
  virtual std::int64_t held_bytes() const = 0;
  /// Ends the chunk, and returns its size before compression.
  virtual std::int64_t Flush(const ChunkTarget& target) = 0;
};

}  // namespace lakekey::format
