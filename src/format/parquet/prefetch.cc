#include "format/parquet/prefetch.h"

#include <parquet/metadata.h>
#include <parquet/page_index.h>

#include <algorithm>
#include <utility>

#include "format/parquet/page_selection.h"

namespace lakekey::format {
namespace {

using storage::ByteRange;

// A reader looks this far past a page, for the next one's header.
constexpr std::int64_t kOverreadBytes = 1024;

ByteRange WithOverread(std::int64_t offset, std::int64_t size) {
  return {offset, std::min(size, INT64_MAX - kOverreadBytes) + kOverreadBytes};
}

ByteRange RangeOf(const parquet::ColumnChunkMetaData& chunk) {
  return WithOverread(ChunkStart(chunk), chunk.total_compressed_size());
}

// Calls visit(chunk, its first row, the rows in it) for each chunk that has any of the rows.
template <typename Visit>
void ForEachChunk(const parquet::FileMetaData& footer, std::span<const int> leaves,
                  std::span<const std::int64_t> rows, const Visit& visit) {
  for (const auto& [group, begin, end, inside] : SplitByRowGroup(footer, rows)) {
    for (const int leaf : leaves) visit(*footer.RowGroup(group)->ColumnChunk(leaf), begin, inside);
  }
}

}  // namespace

void PrefetchChunks(const storage::InputFile& file, const parquet::FileMetaData& footer,
                    int row_group, std::span<const int> leaves) {
  const auto group = footer.RowGroup(row_group);
  std::vector<ByteRange> ranges;
  for (const int leaf : leaves) ranges.push_back(RangeOf(*group->ColumnChunk(leaf)));
  file.Prefetch(ranges);
}

void PrefetchPages(const storage::InputFile& file, const parquet::FileMetaData& footer,
                   std::span<const int> leaves, std::span<const std::int64_t> rows) {
  std::vector<ByteRange> ranges;
  ForEachChunk(footer, leaves, rows, [&](const auto& chunk, std::int64_t /*first*/, auto /*rows*/) {
    if (const auto index = chunk.GetOffsetIndexLocation())
      ranges.push_back({index->offset, index->length});
  });
  file.Prefetch(std::exchange(ranges, {}));
  ForEachChunk(footer, leaves, rows, [&](const auto& chunk, std::int64_t first, auto inside) {
    const std::vector<parquet::PageLocation> pages = PageLocations(file, chunk);
    const std::int64_t start = ChunkStart(chunk);
    if (pages.empty() || start < 0 || pages.front().offset < start) {
      ranges.push_back(RangeOf(chunk));
      return;
    }
    // The dictionary, if there is one.
    ranges.push_back(WithOverread(start, pages.front().offset - start));
    for (const std::int64_t row : inside) {
      const auto page = std::prev(std::ranges::upper_bound(
          pages, row - first, {}, &parquet::PageLocation::first_row_index));
      ranges.push_back(WithOverread(page->offset, page->compressed_page_size));
    }
  });
  file.Prefetch(ranges);
}

}  // namespace lakekey::format
