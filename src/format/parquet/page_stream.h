#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "format/parquet/page_compressor.h"
#include "format/parquet/page_header.h"
#include "format/parquet/snappy.h"
#include "storage/storage.h"

namespace arrow {
class ResizableBuffer;
}
namespace parquet {
class ColumnChunkMetaData;
class ColumnDescriptor;
class Page;
class PageReader;
struct PageLocation;
}  // namespace parquet

namespace lakekey::format {

/// A page of a column that is not nested. Its bytes have kPagePadding, and last until the next page
/// is asked for.
struct FlatPage {
  using Kind = PageHeader::Kind;

  Kind kind = Kind::kPlain;
  std::int64_t first = 0;  ///< The page's first row in the chunk.
  std::size_t count = 0;   ///< Rows, or entries of a dictionary.
  std::string_view levels;
  std::string_view values;  ///< Of a data page, to be read only through PageStream::Decompressed.
  /// Its checksum has shown that it is whole, and few rows are wanted, so the rest may go unread.
  bool may_stop_early = false;
};

/// The pages of one column chunk, each verified if it has a checksum. Throws ParquetException.
class PageStream {
 public:
  /// `sparse` is for a reader of few rows, which gains by not reading the pages in between.
  PageStream(const storage::InputFile& file, const parquet::ColumnChunkMetaData& chunk,
             const parquet::ColumnDescriptor& column, bool sparse);
  ~PageStream();

  /// The dictionary if that is next, or else the page that holds `row`.
  FlatPage Next(std::int64_t row);
  /// The start of `part` of the latest data page: at least `bytes` of it, or all.
  std::string_view Decompressed(std::string_view part, std::size_t bytes = SIZE_MAX);

  /// Verifies all pages of a chunk of any type. None is read if the first have no checksums.
  static void VerifyChecksums(const storage::InputFile& file,
                              const parquet::ColumnChunkMetaData& chunk,
                              const parquet::ColumnDescriptor& column);

  /// A chunk's pages, verified and under headers of our own. None unless it is compressed with
  /// Snappy and all its pages are of the kinds that lakekey writes.
  static std::vector<StoredPage> ReadStored(const storage::InputFile& file,
                                            const parquet::ColumnChunkMetaData& chunk,
                                            const parquet::ColumnDescriptor& column);

 private:
  class Bytes;

  std::string_view Decompress(std::string_view stored, bool is_compressed, bool defers = false);
  FlatPage DataPage(const parquet::Page& page);

  std::shared_ptr<Bytes> bytes_;
  std::unique_ptr<parquet::PageReader> reader_;
  std::unique_ptr<arrow::ResizableBuffer> decompressed_;
  std::shared_ptr<parquet::Page> page_;
  std::string_view deferred_;  // The Snappy stream that `decompressed_` has only a part of.
  SnappyProgress progress_;
  bool is_sparse_;
  bool is_snappy_;
  bool is_nullable_;
  std::int64_t rows_;
  std::int64_t next_row_ = 0;
  std::int64_t wanted_row_ = 0;
  std::vector<parquet::PageLocation> locations_;  // From the offset index.
};

}  // namespace lakekey::format
