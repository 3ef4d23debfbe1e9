#include "format/parquet/page_selection.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/exception.h>
#include <parquet/file_reader.h>
#include <parquet/page_index.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "base/arrow_status.h"

namespace lakekey::format {
namespace {

using storage::ByteRange;

struct RowGroupPlan {
  bool whole = false;
  std::vector<ByteRange> pages;
};

// Reads the pages one at a time, so memory does not grow with their number.
class SelectedPages final : public parquet::PageReader {
 public:
  SelectedPages(const storage::InputFile& file, std::span<const ByteRange> pages,
                parquet::Compression::type codec, const parquet::ColumnDescriptor& column)
      : file_(file), pages_(pages), codec_(codec), column_(column) {}

  std::shared_ptr<parquet::Page> NextPage() override {
    if (pages_.empty()) return nullptr;
    const ByteRange range = pages_.front();
    pages_ = pages_.subspan(1);
    if (range.offset < 0 || range.size <= 0 || range.size > file_.size() - range.offset) {
      throw parquet::ParquetException("its offset index points outside the file");
    }
    const std::shared_ptr<arrow::Buffer> bytes = Ok(arrow::AllocateBuffer(range.size));
    file_.ReadAt(range.offset, range.size, bytes->mutable_data_as<char>());
    parquet::ReaderProperties properties;
    properties.set_page_checksum_verification(true);
    current_ =
        PageReader::Open(std::make_shared<arrow::io::BufferReader>(bytes),
                         std::numeric_limits<std::int64_t>::max(), codec_, properties, column_);
    return current_->NextPage();
  }
  void set_max_page_header_size(std::uint32_t /*size*/) override {}

 private:
  const storage::InputFile& file_;
  std::span<const ByteRange> pages_;
  parquet::Compression::type codec_;
  const parquet::ColumnDescriptor& column_;
  std::unique_ptr<parquet::PageReader> current_;  // Owns the bytes of the page last returned.
};

class SelectedRowGroup final : public parquet::RowGroupReader::Contents {
 public:
  SelectedRowGroup(const storage::InputFile& file, std::shared_ptr<parquet::RowGroupReader> whole,
                   std::span<const ByteRange> pages)
      : file_(file), whole_(std::move(whole)), pages_(pages) {}

  std::unique_ptr<parquet::PageReader> GetColumnPageReader(int leaf) override {
    return std::make_unique<SelectedPages>(file_, pages_,
                                           metadata()->ColumnChunk(leaf)->compression(),
                                           *metadata()->schema()->Column(leaf));
  }
  const parquet::RowGroupMetaData* metadata() const override { return whole_->metadata(); }
  const parquet::ReaderProperties* properties() const override { return &properties_; }

 private:
  const storage::InputFile& file_;
  std::shared_ptr<parquet::RowGroupReader> whole_;
  std::span<const ByteRange> pages_;
  parquet::ReaderProperties properties_;
};

class SelectedFile final : public parquet::ParquetFileReader::Contents {
 public:
  SelectedFile(std::shared_ptr<storage::InputFile> file, parquet::ParquetFileReader& whole,
               std::vector<RowGroupPlan> plans)
      : file_(std::move(file)), whole_(whole), plans_(std::move(plans)) {}

  std::shared_ptr<parquet::RowGroupReader> GetRowGroup(int index) override {
    if (plans_[index].whole) return whole_.RowGroup(index);
    return std::make_shared<parquet::RowGroupReader>(
        std::make_unique<SelectedRowGroup>(*file_, whole_.RowGroup(index), plans_[index].pages));
  }
  void Close() override {}
  std::shared_ptr<parquet::FileMetaData> metadata() const override { return whole_.metadata(); }
  std::shared_ptr<parquet::PageIndexReader> GetPageIndexReader() override {
    return whole_.GetPageIndexReader();
  }
  parquet::BloomFilterReader& GetBloomFilterReader() override {
    return whole_.GetBloomFilterReader();
  }

 private:
  std::shared_ptr<storage::InputFile> file_;
  parquet::ParquetFileReader& whole_;
  std::vector<RowGroupPlan> plans_;
};

}  // namespace

std::vector<parquet::PageLocation> PageLocations(const storage::InputFile& file,
                                                 const parquet::ColumnChunkMetaData& chunk) {
  const auto location = chunk.GetOffsetIndexLocation();
  if (!location || location->offset < 0 || location->length <= 0 ||
      location->length > file.size() - location->offset) {
    return {};
  }
  std::string bytes(location->length, '\0');
  file.ReadAt(location->offset, bytes.size(), bytes.data());
  auto pages = parquet::OffsetIndex::Make(bytes.data(), location->length,
                                          parquet::default_reader_properties())
                   ->page_locations();
  if (pages.empty() || pages.front().first_row_index != 0 ||
      !std::ranges::is_sorted(pages, {}, &parquet::PageLocation::first_row_index)) {
    return {};
  }
  return pages;
}

std::int64_t ChunkStart(const parquet::ColumnChunkMetaData& chunk) {
  const std::int64_t dictionary = chunk.has_dictionary_page() ? chunk.dictionary_page_offset() : 0;
  return dictionary > 0 && dictionary < chunk.data_page_offset() ? dictionary
                                                                 : chunk.data_page_offset();
}

std::vector<RowsInGroup> SplitByRowGroup(const parquet::FileMetaData& footer,
                                         std::span<const std::int64_t> rows) {
  std::vector<RowsInGroup> groups;
  std::int64_t end = 0;
  for (int i = 0; i < footer.num_row_groups() && !rows.empty(); ++i) {
    const std::int64_t begin = std::exchange(end, end + footer.RowGroup(i)->num_rows());
    const std::size_t count = std::ranges::lower_bound(rows, end) - rows.begin();
    if (count > 0) groups.push_back({i, begin, end, rows.first(count)});
    rows = rows.subspan(count);
  }
  return groups;
}

PageSelection SelectPages(const std::shared_ptr<storage::InputFile>& file,
                          parquet::ParquetFileReader& reader, std::span<const int> leaves,
                          std::span<const std::int64_t> rows) {
  PageSelection selection;
  std::int64_t yielded = 0;
  // Keeps the rows [begin, end) if any of them is wanted.
  const auto keep = [&](std::int64_t begin, std::int64_t end) {
    if (rows.empty() || rows.front() >= end) return false;
    for (; !rows.empty() && rows.front() < end; rows = rows.subspan(1)) {
      selection.positions.push_back(yielded + rows.front() - begin);
    }
    yielded += end - begin;
    return true;
  };

  std::vector<RowGroupPlan> plans(reader.metadata()->num_row_groups());
  for (const auto& [i, begin, end, inside] : SplitByRowGroup(*reader.metadata(), rows)) {
    const auto chunk = reader.metadata()->RowGroup(i)->ColumnChunk(leaves.front());
    const auto pages =
        leaves.size() == 1 ? PageLocations(*file, *chunk) : std::vector<parquet::PageLocation>();
    if (pages.empty()) {
      plans[i].whole = keep(begin, end);
      continue;
    }
    // Whatever lies before the first data page is the dictionary.
    const std::int64_t start = ChunkStart(*chunk);
    if (start < pages.front().offset) {
      plans[i].pages.push_back({start, pages.front().offset - start});
    }
    for (std::size_t page = 0; page < pages.size(); ++page) {
      if (keep(begin + pages[page].first_row_index,
               page + 1 < pages.size() ? begin + pages[page + 1].first_row_index : end)) {
        plans[i].pages.push_back({pages[page].offset, pages[page].compressed_page_size});
      }
    }
  }
  selection.reader = std::make_unique<parquet::ParquetFileReader>();
  selection.reader->Open(std::make_unique<SelectedFile>(file, reader, std::move(plans)));
  return selection;
}

}  // namespace lakekey::format
