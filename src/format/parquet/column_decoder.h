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
/// It makes only the rows that are asked for, and is several times quicker than Arrow's reader,
/// which takes every other column. Throws ParquetException.
class ColumnDecoder {
 public:
  struct Options {
    bool sparse = false;         ///< Few rows will be asked for.
    bool as_dictionary = false;  ///< For strings that are dictionary-encoded throughout.
  };

  static bool Handles(const parquet::ColumnChunkMetaData& chunk,
                      const parquet::ColumnDescriptor& column, const arrow::DataType& type);
  static std::unique_ptr<ColumnDecoder> Open(const storage::InputFile& file,
                                             const parquet::ColumnChunkMetaData& chunk,
                                             const parquet::ColumnDescriptor& column, TypePtr type,
                                             Options options);
  virtual ~ColumnDecoder() = default;

  /// Of the rows from `first` on, `count` of them; or if `picks` is not empty, those at these
  /// ascending distances. Calls go forward through the chunk.
  virtual ArrayPtr Read(std::int64_t first, std::int64_t count,
                        std::span<const std::int32_t> picks) = 0;

  /// The most bytes that a row's entry in the dictionary can come to.
  virtual std::size_t WidestEntry() = 0;
};

}  // namespace lakekey::format
