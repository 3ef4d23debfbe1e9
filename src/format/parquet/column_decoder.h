#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "storage/storage.h"
#include "types/arrow_fwd.h"

namespace parquet {
class ColumnChunkMetaData;
class ColumnDescriptor;
}  // namespace parquet

namespace lakekey::format {

/// Decodes one chunk of a column of a common kind: not nested, and plain or dictionary-encoded.
/// The decoder materializes only the rows that are asked for, and is several times quicker than
/// Arrow's reader, which takes every other column. Throws ParquetException.
class ColumnDecoder {
 public:
  struct Options {
    bool sparse = false;         ///< Few rows will be asked for.
    bool as_dictionary = false;  ///< For strings that are dictionary-encoded throughout.
  };

  /// Null if the chunk's type or encoding is not a common one.
  static std::unique_ptr<ColumnDecoder> Open(const storage::InputFile& file,
                                             const parquet::ColumnChunkMetaData& chunk,
                                             const parquet::ColumnDescriptor& column, TypePtr type,
                                             Options options);
  virtual ~ColumnDecoder() = default;

  /// Decodes `count` rows from `first` on; or if `selection` is not empty, the rows at these
  /// ascending offsets from `first`. The next call starts at `first + count` or later.
  virtual ArrayPtr Read(std::int64_t first, std::int64_t count,
                        std::span<const std::int32_t> selection) = 0;

  /// The most bytes that a row's entry in the dictionary can come to.
  virtual std::size_t WidestEntry() = 0;
};

}  // namespace lakekey::format
