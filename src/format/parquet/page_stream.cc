#include "format/parquet/page_stream.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/exception.h>
#include <parquet/metadata.h>
#include <parquet/page_index.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string>
#include <utility>

#include "base/arrow_status.h"
#include "base/numbers.h"
#include "base/packing.h"
#include "format/parquet/page_selection.h"
#include "format/parquet/rle_hybrid.h"
#include "format/parquet/snappy.h"

namespace lakekey::format {
namespace {

using parquet::Encoding;
using parquet::ParquetException;

char* Reserve(arrow::ResizableBuffer& buffer, std::size_t bytes) {
  const auto needed = static_cast<std::int64_t>(bytes + kPagePadding);
  if (buffer.size() < needed) Ok(buffer.Resize(needed + (needed / 8)));
  return buffer.mutable_data_as<char>();
}

std::string_view TakeBytes(std::string_view& bytes, std::int64_t count) {
  if (count < 0 || std::cmp_greater(count, bytes.size())) {
    throw ParquetException("a page ends before its levels do");
  }
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

bool HasIndices(const parquet::DataPage& page) {
  return page.encoding() == Encoding::RLE_DICTIONARY ||
         page.encoding() == Encoding::PLAIN_DICTIONARY;
}

// A data page of the second version becomes one of the first: its levels, which were not
// compressed, go in front of its values as a Snappy literal.
std::optional<StoredPage> AsFirstVersion(const parquet::DataPageV2& page, PageHeader header,
                                         bool is_nullable) {
  std::string_view values(*page.buffer());
  TakeBytes(values, page.repetition_levels_byte_length());
  const std::string_view levels = TakeBytes(values, page.definition_levels_byte_length());
  std::string start;
  if (is_nullable) {
    Pack(start, static_cast<std::uint32_t>(levels.size()));
    start += levels;
  }
  const bool is_compressed = page.is_compressed() && !values.empty();
  header.uncompressed_bytes =
      start.size() + (is_compressed ? SnappyDecompressedSize(values) : values.size());
  if (header.uncompressed_bytes == 0) return std::nullopt;
  if (!is_compressed)
    return MakeStoredPage(header, SnappyLiteralHeader(header.uncompressed_bytes) + start, values);
  if (start.empty()) return MakeStoredPage(header, {}, values);
  const std::string literal = SnappyLiteralHeader(start.size()) + start;
  std::string_view element = literal;
  TakeVarint(element);
  TakeVarint(values);
  std::string front;
  AppendVarint(front, header.uncompressed_bytes);
  return MakeStoredPage(header, front.append(element), values);
}

// For a page that is compressed with Snappy.
std::optional<StoredPage> AsStoredPage(const parquet::Page& page, bool is_nullable) {
  PageHeader header;
  if (page.type() == parquet::PageType::DICTIONARY_PAGE) {
    header.kind = PageHeader::Kind::kDictionary;
    header.values = static_cast<const parquet::DictionaryPage&>(page).num_values();
  } else {
    const auto& data = static_cast<const parquet::DataPage&>(page);
    if (!HasIndices(data) && data.encoding() != Encoding::PLAIN) return std::nullopt;
    if (HasIndices(data)) header.kind = PageHeader::Kind::kIndices;
    header.values = data.num_values();
  }
  if (header.values == 0 || page.size() == 0) return std::nullopt;
  if (page.type() == parquet::PageType::DATA_PAGE_V2)
    return AsFirstVersion(static_cast<const parquet::DataPageV2&>(page), header, is_nullable);
  if (page.type() == parquet::PageType::DATA_PAGE && is_nullable &&
      static_cast<const parquet::DataPageV1&>(page).definition_level_encoding() != Encoding::RLE)
    return std::nullopt;
  const std::string_view body(*page.buffer());
  header.uncompressed_bytes = SnappyDecompressedSize(body);
  return MakeStoredPage(header, {}, body);
}

bool HasChecksumAt(const storage::InputFile& file, std::int64_t offset) {
  std::array<char, kMaxChecksumEndBytes> header{};
  if (offset < 0 || offset > file.size() - std::ssize(header)) return false;
  file.ReadAt(offset, header.size(), header.data());
  return ChecksumIn({header.data(), header.size()}).has_value();
}

}  // namespace

// The file as Parquet's page reader wants it, through one reused buffer. Each page's checksum is
// verified as the page is handed over.
class PageStream::Bytes final : public arrow::io::InputStream {
 public:
  Bytes(const storage::InputFile& file, const parquet::ColumnChunkMetaData& chunk, bool sparse)
      : file_(file),
        position_(ChunkStart(chunk)),
        ahead_(sparse ? 512 : 64 << 10),
        buffer_(Ok(arrow::AllocateResizableBuffer(0))) {
    if (position_ < 0 || position_ > file.size())
      throw ParquetException("it points outside itself");
    end_ = position_ + std::clamp<std::int64_t>(chunk.total_compressed_size(), 0, file.size());
  }

  void Seek(std::int64_t position) { position_ = position; }
  // Reads the next page and its header in one piece.
  void ExpectPage(std::int64_t bytes) { ahead_ = bytes; }
  bool has_checksum() const { return checksum_.has_value(); }
  // The page whose header is being read is not wanted.
  void SkipPage() { skips_page_ = true; }

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<std::int64_t> Tell() const override { return position_; }

  // The reader asks for 16 kB of header, and for twice as much each time that it gets too little.
  arrow::Result<std::string_view> Peek(std::int64_t bytes) override {
    in_header_ = true;
    const std::string_view header = Buffered(bytes / 64);
    checksum_ = ChecksumIn(header);
    return header;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t bytes) override {
    const bool is_wanted = !std::exchange(in_header_, false) && !std::exchange(skips_page_, false);
    const std::string_view held = is_wanted ? Buffered(bytes).substr(0, bytes) : "";
    if (is_wanted && checksum_ && Crc32(held) != *checksum_) {
      throw ParquetException("the page at byte ", position_, " fails its CRC checksum");
    }
    position_ += bytes;
    return std::make_shared<arrow::Buffer>(held);
  }
  arrow::Result<std::int64_t> Read(std::int64_t /*bytes*/, void* /*out*/) override {
    return arrow::Status::NotImplemented("a copy of a page");
  }

 private:
  // At least that many bytes, if the file has them.
  std::string_view Buffered(std::int64_t bytes) {
    if (position_ < 0 || position_ > file_.size())
      throw ParquetException("it points outside itself");
    const std::int64_t at = position_ - held_from_;
    const std::int64_t kept = at >= 0 && at <= held_ ? held_ - at : 0;
    if (kept > 0 && kept >= bytes)
      return {buffer_->data_as<char>() + at, static_cast<std::size_t>(kept)};
    const std::int64_t size =
        std::min(file_.size() - position_,
                 std::max(bytes, std::min(std::max(bytes + 512, ahead_), end_ - position_)));
    char* data = Reserve(*buffer_, size);
    if (kept > 0) std::memmove(data, data + at, kept);
    held_ = 0;
    file_.ReadAt(position_ + kept, size - kept, data + kept);
    held_from_ = position_;
    held_ = size;
    return {data, static_cast<std::size_t>(size)};
  }

  const storage::InputFile& file_;
  std::int64_t position_;
  std::int64_t end_ = 0;
  std::int64_t ahead_;
  std::unique_ptr<arrow::ResizableBuffer> buffer_;
  std::int64_t held_from_ = 0;
  std::int64_t held_ = 0;
  std::optional<std::uint32_t> checksum_;  // From the page header that was last read.
  bool in_header_ = false;
  bool skips_page_ = false;
};

PageStream::PageStream(const storage::InputFile& file, const parquet::ColumnChunkMetaData& chunk,
                       const parquet::ColumnDescriptor& column, bool sparse)
    : bytes_(std::make_shared<Bytes>(file, chunk, sparse)),
      decompressed_(Ok(arrow::AllocateResizableBuffer(0))),
      is_sparse_(sparse),
      is_snappy_(chunk.compression() == parquet::Compression::SNAPPY),
      is_nullable_(column.max_definition_level() > 0),
      rows_(chunk.num_values()) {
  reader_ = parquet::PageReader::Open(
      bytes_, rows_, is_snappy_ ? parquet::Compression::UNCOMPRESSED : chunk.compression(),
      parquet::default_reader_properties(), column);
  if (!sparse) return;
  locations_ = PageLocations(file, chunk);
  reader_->set_data_page_filter([this](const parquet::DataPageStats& page) {
    if (next_row_ + page.num_values > wanted_row_) return false;
    next_row_ += page.num_values;
    bytes_->SkipPage();
    return true;
  });
}

PageStream::~PageStream() = default;

void PageStream::VerifyChecksums(const storage::InputFile& file,
                                 const parquet::ColumnChunkMetaData& chunk,
                                 const parquet::ColumnDescriptor& column) {
  // Some writers give checksums only to dictionary pages, and some only to data pages.
  const std::int64_t start = ChunkStart(chunk);
  const std::int64_t data = chunk.data_page_offset();
  if (!HasChecksumAt(file, data) && (start == data || !HasChecksumAt(file, start))) return;
  const auto pages = parquet::PageReader::Open(
      std::make_shared<Bytes>(file, chunk, false), chunk.num_values(),
      parquet::Compression::UNCOMPRESSED, parquet::default_reader_properties(), column);
  while (pages->NextPage()) {
  }
}

std::vector<StoredPage> PageStream::ReadStored(const storage::InputFile& file,
                                               const parquet::ColumnChunkMetaData& chunk,
                                               const parquet::ColumnDescriptor& column) {
  if (chunk.compression() != parquet::Compression::SNAPPY) return {};
  const auto reader = parquet::PageReader::Open(
      std::make_shared<Bytes>(file, chunk, false), chunk.num_values(),
      parquet::Compression::UNCOMPRESSED, parquet::default_reader_properties(), column);
  std::vector<StoredPage> pages;
  while (const auto page = reader->NextPage()) {
    std::optional<StoredPage> stored = AsStoredPage(*page, column.max_definition_level() > 0);
    if (!stored || (stored->header.kind == PageHeader::Kind::kDictionary && !pages.empty()))
      return {};
    pages.push_back(std::move(*stored));
  }
  return pages;
}

std::string_view PageStream::Decompress(std::string_view stored, bool is_compressed, bool defers) {
  if (is_snappy_ && (!is_compressed || stored.empty())) return stored;
  if (const auto literal = is_snappy_ ? SnappyLiteralIn(stored) : std::nullopt) return *literal;
  const std::size_t size = is_snappy_ ? SnappyDecompressedSize(stored) : stored.size();
  char* out = Reserve(*decompressed_, size);
  if (!is_snappy_) {
    std::ranges::copy(stored, out);
  } else if (defers) {
    deferred_ = stored;
    progress_ = {};
  } else {
    SnappyDecompress(stored, out);
  }
  return {out, size};
}

std::string_view PageStream::Decompressed(std::string_view part, std::size_t bytes) {
  if (deferred_.empty()) return part;
  char* const out = decompressed_->mutable_data_as<char>();
  const std::size_t start = part.data() - out;
  progress_ =
      SnappyDecompressUntil(deferred_, out, progress_, start + std::min(bytes, part.size()));
  return part.substr(0, progress_.written - start);
}

FlatPage PageStream::DataPage(const parquet::Page& page) {
  const auto& data = static_cast<const parquet::DataPage&>(page);
  std::string_view stored(*page.buffer());
  FlatPage flat{.first = next_row_,
                .count = static_cast<std::size_t>(data.num_values()),
                .may_stop_early = is_sparse_ && bytes_->has_checksum()};
  if (data.num_values() > rows_ - next_row_)
    throw ParquetException("its pages and its footer disagree");
  next_row_ += data.num_values();
  if (HasIndices(data)) {
    flat.kind = FlatPage::Kind::kIndices;
  } else if (data.encoding() != Encoding::PLAIN) {
    throw ParquetException("a page has an encoding that the footer does not list");
  }

  if (page.type() == parquet::PageType::DATA_PAGE) {
    flat.values = Decompress(stored, true, flat.may_stop_early);
    if (!is_nullable_) return flat;
    if (static_cast<const parquet::DataPageV1&>(page).definition_level_encoding() !=
        Encoding::RLE) {
      throw ParquetException("a page has levels in an encoding that the footer does not list");
    }
    const std::string_view length = Decompressed(TakeBytes(flat.values, 4));
    flat.levels = Decompressed(TakeBytes(flat.values, Load<std::int32_t>(length.data())));
    return flat;
  }
  // In the second version, the levels are never compressed.
  const auto& second = static_cast<const parquet::DataPageV2&>(page);
  if (!is_snappy_) stored = Decompress(stored, false);
  TakeBytes(stored, second.repetition_levels_byte_length());
  flat.levels = TakeBytes(stored, second.definition_levels_byte_length());
  flat.values =
      is_snappy_ ? Decompress(stored, second.is_compressed(), flat.may_stop_early) : stored;
  return flat;
}

FlatPage PageStream::Next(std::int64_t row) {
  wanted_row_ = row;
  while (true) {
    // The dictionary lies before the first page that the offset index knows.
    if (!locations_.empty() && Ok(bytes_->Tell()) >= locations_.front().offset) {
      const auto page = std::prev(
          std::ranges::upper_bound(locations_, row, {}, &parquet::PageLocation::first_row_index));
      if (page->first_row_index > next_row_) {
        next_row_ = page->first_row_index;
        bytes_->Seek(page->offset);
      }
      bytes_->ExpectPage(page->compressed_page_size);
    }
    deferred_ = {};
    page_ = reader_->NextPage();
    if (!page_) throw ParquetException("its pages and its footer disagree");
    if (page_->type() == parquet::PageType::DICTIONARY_PAGE) {
      const auto& dictionary = static_cast<const parquet::DictionaryPage&>(*page_);
      return {.kind = FlatPage::Kind::kDictionary,
              .count = static_cast<std::size_t>(dictionary.num_values()),
              .values = Decompress(std::string_view(*page_->buffer()), true)};
    }
    if (const FlatPage flat = DataPage(*page_); next_row_ > row) return flat;
  }
}

}  // namespace lakekey::format
