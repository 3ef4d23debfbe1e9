#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "storage/storage.h"

namespace parquet {
class ColumnChunkMetaData;
class FileMetaData;
class ParquetFileReader;
struct PageLocation;
}  // namespace parquet

namespace lakekey::format {

/// The wanted rows that lie in one row group, which holds the file's rows [begin, end).
struct RowsInGroup {
  int group = 0;
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::span<const std::int64_t> rows;
};
/// Leaves out the row groups that have none of `rows`, which ascend and which it borrows.
std::vector<RowsInGroup> SplitByRowGroup(const parquet::FileMetaData& footer,
                                         std::span<const std::int64_t> rows);

/// Where a chunk's first page is.
std::int64_t ChunkStart(const parquet::ColumnChunkMetaData& chunk);
/// A chunk's data pages, if it has an offset index that makes sense.
std::vector<parquet::PageLocation> PageLocations(const storage::InputFile& file,
                                                 const parquet::ColumnChunkMetaData& chunk);

/// A Parquet file cut down to the pages of one field that hold some wanted rows.
struct PageSelection {
  /// Yields only those pages. It borrows the reader that it was made from.
  std::unique_ptr<parquet::ParquetFileReader> reader;
  /// Where each wanted row is among the rows that `reader` yields.
  std::vector<std::int64_t> positions;
};

/// `leaves` are the field's leaf columns and `rows` ascend. A row group is kept whole if the field
/// has several leaves, whose pages need not line up, or if the file has no offset index.
PageSelection SelectPages(const std::shared_ptr<storage::InputFile>& file,
                          parquet::ParquetFileReader& reader, std::span<const int> leaves,
                          std::span<const std::int64_t> rows);

}  // namespace lakekey::format
