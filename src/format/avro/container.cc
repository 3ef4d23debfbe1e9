#include "format/avro/container.h"

#include <arrow/util/compression.h>
#include <libdeflate.h>

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "types/text/strings.h"

namespace lakekey::format::avro {
namespace {

constexpr std::int64_t kSyncBytes = 16;
constexpr std::int64_t kMaxVarintBytes = 10;
constexpr auto kCodecs =
    std::to_array<std::string_view>({"null", "deflate", "snappy", "zstandard", "bzip2"});

// Up to `size` bytes.
std::string ReadRange(const storage::InputFile& file, std::int64_t offset, std::int64_t size) {
  std::string bytes(std::min(size, file.size() - offset), '\0');
  if (!bytes.empty()) file.ReadAt(offset, bytes.size(), bytes.data());
  return bytes;
}

// Reads a file's framing from front to back, a window at a time.
class FrameReader {
 public:
  FrameReader(const storage::InputFile& file, std::int64_t offset, std::int64_t window_bytes)
      : file_(file), offset_(offset), window_bytes_(window_bytes) {}

  std::int64_t offset() const { return offset_; }

  std::int64_t Long() {
    if (offset_ == file_.size()) ThrowMalformed("it is cut short");
    Cursor cursor(Peek(std::min(kMaxVarintBytes, file_.size() - offset_)));
    const std::int64_t value = cursor.Long();
    offset_ += cursor.position();
    return value;
  }
  // Lasts until the next call.
  std::string_view Fixed(std::int64_t size) {
    RequireBytes(size);
    const std::string_view bytes = Peek(size);
    offset_ += size;
    return bytes;
  }
  void Skip(std::int64_t size) {
    RequireBytes(size);
    offset_ += size;
  }

 private:
  void RequireBytes(std::int64_t size) const {
    if (size < 0 || size > file_.size() - offset_) ThrowMalformed("it is cut short");
    if (size > kMaxBlockBytes) ThrowOverLimit("a block is over 1 GiB");
  }
  std::string_view Peek(std::int64_t size) {
    if (window_.empty() || offset_ + size > window_offset_ + std::ssize(window_)) {
      window_ = ReadRange(file_, offset_, std::max(size, window_bytes_));
      window_offset_ = offset_;
    }
    return std::string_view(window_).substr(offset_ - window_offset_, size);
  }

  const storage::InputFile& file_;
  std::int64_t offset_;
  std::int64_t window_bytes_;
  std::string window_;
  std::int64_t window_offset_ = 0;
};

// The buffer grows only as far as the blocks really fill it.
class BlockDecompressor {
 public:
  explicit BlockDecompressor(std::string_view codec) : codec_(codec) {}

  // Lasts until the next call.
  std::string_view Decompress(std::string_view block) {
    if (codec_ == "null") return block;
    if (buffer_.empty()) buffer_.resize(1 << 17);
    const std::size_t size = codec_ == "deflate"  ? Inflate(block)
                             : codec_ == "snappy" ? Unsnap(block)
                                                  : DecompressStreams(block);
    return {buffer_.data(), size};
  }

 private:
  [[noreturn]] void ThrowCorrupt() const { ThrowMalformed(Str("a block is not valid {}", codec_)); }

  void Grow() {
    if (std::ssize(buffer_) >= kMaxBlockBytes) ThrowOverLimit("a block is over 1 GiB");
    buffer_.resize(2 * buffer_.size());
  }

  std::size_t Inflate(std::string_view block) {
    if (!inflater_) inflater_.reset(libdeflate_alloc_decompressor());
    if (!inflater_) throw std::bad_alloc();
    for (;; Grow()) {
      std::size_t size = 0;
      const libdeflate_result result = libdeflate_deflate_decompress(
          inflater_.get(), block.data(), block.size(), buffer_.data(), buffer_.size(), &size);
      if (result == LIBDEFLATE_SUCCESS) return size;
      if (result != LIBDEFLATE_INSUFFICIENT_SPACE) ThrowCorrupt();
    }
  }

  // The CRC-32 of the decompressed bytes follows the stream.
  std::size_t Unsnap(std::string_view block) {
    constexpr std::size_t kCrcBytes = 4;
    constexpr std::size_t kMaxSnappyRatio = 22;
    if (block.size() <= kCrcBytes) ThrowCorrupt();
    const std::string_view stream = block.substr(0, block.size() - kCrcBytes);
    std::string_view start = stream;
    const std::size_t size = ReadVarint<std::uint32_t>(start).value_or(UINT32_MAX);
    if (size > kMaxSnappyRatio * stream.size()) ThrowCorrupt();
    while (buffer_.size() < size) Grow();
    if (!arrow_codec_) arrow_codec_ = Ok(arrow::util::Codec::Create(arrow::Compression::SNAPPY));
    if (!arrow_codec_->Decompress(std::ssize(stream), In(stream), std::ssize(buffer_), Out(0)).ok())
      ThrowCorrupt();
    if (libdeflate_crc32(0, buffer_.data(), size) != ReadBigEndian(block.substr(stream.size())))
      ThrowMalformed("a block fails its checksum");
    return size;
  }

  std::size_t DecompressStreams(std::string_view block) {
    if (!streams_) {
      arrow_codec_ = Ok(arrow::util::Codec::Create(codec_ == "bzip2" ? arrow::Compression::BZ2
                                                                     : arrow::Compression::ZSTD));
      streams_ = Ok(arrow_codec_->MakeDecompressor());
    }
    std::int64_t size = 0;
    while (!block.empty()) {
      Ok(streams_->Reset());
      while (!streams_->IsFinished()) {
        if (size == std::ssize(buffer_)) Grow();
        const auto step = streams_->Decompress(std::ssize(block), In(block),
                                               std::ssize(buffer_) - size, Out(size));
        if (!step.ok() || (step->bytes_read + step->bytes_written == 0 && !streams_->IsFinished()))
          ThrowCorrupt();
        block.remove_prefix(step->bytes_read);
        size += step->bytes_written;
      }
    }
    return size;
  }

  static const std::uint8_t* In(std::string_view bytes) {
    return reinterpret_cast<const std::uint8_t*>(bytes.data());
  }
  std::uint8_t* Out(std::int64_t offset) {
    return reinterpret_cast<std::uint8_t*>(buffer_.data()) + offset;
  }

  std::string_view codec_;
  std::string buffer_;
  std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater_{
      nullptr, libdeflate_free_decompressor};
  std::unique_ptr<arrow::util::Codec> arrow_codec_;
  std::shared_ptr<arrow::util::Decompressor> streams_;
};

}  // namespace

Container::Container(const Context* context, const storage::InputFile& file, std::string name)
    : name_(std::move(name)) {
  try {
    FindSegments(context, file, ReadHeader(file));
  } catch (const DecodeError& error) {
    throw NamingFile(error);
  }
}

Error Container::NamingFile(const DecodeError& error) const {
  return {error.kind(), Str("cannot read {}: {}", name_, error.what()),
          error.kind() == ErrorKind::kLimit
              ? "convert the file to Parquet with the program that wrote it"
              : "the file is damaged, cut short or of another format; replace it with a good copy"};
}

std::int64_t Container::ReadHeader(const storage::InputFile& file) {
  constexpr std::int64_t kHeaderWindowBytes = 1 << 14;
  FrameReader header(file, 0, kHeaderWindowBytes);
  if (header.Fixed(std::ssize(kContainerMagic)) != kContainerMagic)
    ThrowMalformed("it is not an Avro container file");
  while (const std::int64_t count = header.Long()) {
    if (count < 0) header.Long();
    for (std::int64_t left = count; left != 0; left += count < 0 ? 1 : -1) {
      const std::string key(header.Fixed(header.Long()));
      metadata_[key] = header.Fixed(header.Long());
    }
  }
  sync_marker_ = header.Fixed(kSyncBytes);
  if (!metadata_.contains("avro.schema")) ThrowMalformed("it has no schema");
  codec_ = metadata_.contains("avro.codec") ? metadata_.at("avro.codec") : "null";
  if (!Contains(kCodecs, codec_)) {
    throw Error(ErrorKind::kUnsupported,
                Str("{} is compressed with the Avro codec {}, which lakekey does not read", name_,
                    types::QuoteValue(codec_)),
                "write it with null, deflate, snappy, zstandard or bzip2");
  }
  return header.offset();
}

void Container::FindSegments(const Context* context, const storage::InputFile& file,
                             std::int64_t offset) {
  constexpr std::int64_t kSegmentBytes = 1 << 20;
  constexpr std::int64_t kSegmentRecords = 1 << 17;
  // Each record gets a number before any is decoded, and some take no bytes at all.
  constexpr std::int64_t kMaxRecordsPerByte = 4096;
  // From a store, a request for each block would take longer than fetching them all.
  FrameReader blocks(file, offset,
                     file.is_remote() ? 8 * kSegmentBytes : kSyncBytes + (2 * kMaxVarintBytes));
  Segment segment{.offset = offset};
  while (blocks.offset() < file.size()) {
    const std::int64_t records = blocks.Long();
    const std::int64_t size = blocks.Long();
    blocks.Skip(size);
    if (records < 0 || blocks.Fixed(kSyncBytes) != sync_marker_)
      ThrowMalformed(Str("the block before byte {} is damaged", blocks.offset()));
    if (records > kMaxRecordsPerByte * (size + kSyncBytes))
      ThrowOverLimit(Str("a block of {} bytes claims {} records", size, records));
    segment.records += records;
    segment.size = blocks.offset() - segment.offset;
    if (segment.size < kSegmentBytes && segment.records < kSegmentRecords &&
        blocks.offset() < file.size())
      continue;
    if (context != nullptr) context->CheckCancelled();
    if (segment.records > 0) segments_.push_back(segment);
    segment = {.offset = blocks.offset()};
  }
}

std::shared_ptr<const Schema> Container::ParseSchema() const {
  try {
    return std::make_shared<Schema>(schema_json());
  } catch (const DecodeError& error) {
    throw NamingFile(error);
  }
}

void Container::Read(const storage::InputFile& file, const Segment& segment,
                     const std::function<void(Cursor&)>& read) const {
  const std::string bytes = ReadRange(file, segment.offset, segment.size);
  BlockDecompressor decompressor(codec_);
  try {
    std::int64_t unread = segment.records;
    for (Cursor blocks(bytes); blocks.remaining() > 0;) {
      const std::int64_t records = blocks.Long();
      if (records < 0 || records > unread) ThrowMalformed("it changed while it was read");
      unread -= records;
      Cursor cursor(decompressor.Decompress(blocks.Bytes()));
      for (std::int64_t i = 0; i < records; ++i) read(cursor);
      cursor.RequireEnd();
      if (blocks.Fixed(kSyncBytes) != sync_marker_) ThrowMalformed("it changed while it was read");
    }
    if (unread > 0) ThrowMalformed("it changed while it was read");
  } catch (const DecodeError& error) {
    throw NamingFile(error);
  }
}

}  // namespace lakekey::format::avro
