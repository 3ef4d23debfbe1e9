#include <arrow/util/compression.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>

#include "apps/tune/event_log.h"
#include "base/arrow_status.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/packing.h"
#include "storage/storage.h"

namespace lakekey::tune {
namespace {

using namespace std::string_view_literals;
using arrow::util::Codec;
using BytesVisitor = std::function<void(std::string_view)>;

constexpr std::size_t kReadBytes = 4 << 20;
constexpr std::size_t kMaxBlockBytes = 64 << 20;
constexpr auto kLz4Magic = "LZ4Block"sv;
constexpr auto kLzfMagic = "ZV"sv;
constexpr auto kSnappyMagic = "\x82SNAPPY\0"sv;

class CompressedFile {
 public:
  CompressedFile(const Context& context, const std::string& path)
      : path_(path),
        file_(storage::For(path).Open(path)),
        progress_(context, "reading events", file_->size()) {}

  /// At least `bytes` of what comes next, unless the file ends first. Valid until the next Peek.
  std::string_view Peek(std::size_t bytes) {
    if (buffer_.size() - used_ < bytes && offset_ < file_->size()) {
      buffer_.erase(0, std::exchange(used_, 0));
      const std::size_t more = std::min<std::size_t>(bytes + kReadBytes, file_->size() - offset_);
      buffer_.resize(buffer_.size() + more);
      file_->ReadAt(offset_, more, buffer_.data() + buffer_.size() - more);
      offset_ += static_cast<std::int64_t>(more);
      progress_.Add(static_cast<std::int64_t>(more));
    }
    return std::string_view(buffer_).substr(used_);
  }

  /// Exactly the next `bytes`, or nothing if the file ends first.
  std::optional<std::string_view> Take(std::size_t bytes) {
    Expect(bytes <= kMaxBlockBytes);
    const std::string_view next = Peek(bytes);
    if (next.size() < bytes) return std::nullopt;
    Skip(bytes);
    return next.substr(0, bytes);
  }

  void Skip(std::size_t bytes) { used_ += bytes; }
  bool AtEnd() { return Peek(1).empty(); }

  void Expect(bool is_valid) const {
    if (is_valid) return;
    throw Error(ErrorKind::kBadInput, Str("{}: the compressed data is damaged", path_),
                "copy the log again, as binary data");
  }

 private:
  const std::string& path_;
  std::shared_ptr<storage::InputFile> file_;
  Progress progress_;
  std::string buffer_;
  std::size_t used_ = 0;
  std::int64_t offset_ = 0;
};

const std::uint8_t* Unsigned(std::string_view bytes) {
  return reinterpret_cast<const std::uint8_t*>(bytes.data());
}

std::string DecompressBlock(CompressedFile& file, Codec& codec, std::string_view block,
                            std::size_t size) {
  file.Expect(size <= kMaxBlockBytes);
  std::string plain(size, '\0');
  const auto written = codec.Decompress(std::ssize(block), Unsigned(block), std::ssize(plain),
                                        reinterpret_cast<std::uint8_t*>(plain.data()));
  file.Expect(written.ok() && *written == std::ssize(plain));
  return plain;
}

// Reads any number of gzip members or zstd frames.
bool ReadFrames(CompressedFile& file, arrow::Compression::type kind, const BytesVisitor& visit) {
  const auto decompressor = Ok(Ok(Codec::Create(kind))->MakeDecompressor());
  std::string plain(1 << 20, '\0');
  while (true) {
    const std::string_view compressed = file.Peek(1);
    if (decompressor->IsFinished()) {
      if (compressed.empty()) return true;
      Ok(decompressor->Reset());
    }
    const auto step =
        decompressor->Decompress(std::ssize(compressed), Unsigned(compressed), std::ssize(plain),
                                 reinterpret_cast<std::uint8_t*>(plain.data()));
    file.Expect(step.ok());
    if (step->bytes_read == 0 && step->bytes_written == 0 && !decompressor->IsFinished()) {
      file.Expect(compressed.empty());
      return false;
    }
    file.Skip(step->bytes_read);
    visit(std::string_view(plain).substr(0, step->bytes_written));
  }
}

// lz4-java: the magic, a method, the packed and plain sizes, 28 bits of a hash, and the block.
bool ReadLz4(CompressedFile& file, const BytesVisitor& visit) {
  constexpr std::uint32_t kSeed = 0x9747b28c;
  const auto codec = Ok(Codec::Create(arrow::Compression::LZ4));
  while (!file.AtEnd()) {
    const auto header = file.Take(21);
    if (!header) return false;
    file.Expect(header->starts_with(kLz4Magic));
    const bool is_stored = ((*header)[8] & 0xf0) == 0x10;
    const std::size_t size = Load<std::uint32_t>(header->data() + 13);
    const std::size_t hash = Load<std::uint32_t>(header->data() + 17);
    const auto block = file.Take(Load<std::uint32_t>(header->data() + 9));
    if (!block) return false;
    if (size == 0) continue;
    const std::string plain =
        is_stored ? std::string(*block) : DecompressBlock(file, *codec, *block, size);
    file.Expect((XXH32(plain.data(), plain.size(), kSeed) & 0xfffffff) == hash);
    visit(plain);
  }
  return true;
}

// snappy-java: a header of 16 bytes, and then blocks, each after its length.
bool ReadSnappy(CompressedFile& file, const BytesVisitor& visit) {
  const auto codec = Ok(Codec::Create(arrow::Compression::SNAPPY));
  while (!file.AtEnd()) {
    if (file.Peek(4).starts_with(kSnappyMagic.substr(0, 4))) {
      if (!file.Take(16)) return false;
      continue;
    }
    const auto length = file.Take(4);
    const auto block = length ? file.Take(ReadBigEndian(*length)) : std::nullopt;
    if (!block) return false;
    std::string_view head = *block;
    visit(DecompressBlock(file, *codec, *block, ReadVarint<std::uint32_t>(head).value_or(0)));
  }
  return true;
}

// Each step is a run of up to 32 literal bytes, or a copy from up to 8 kB back.
std::string DecompressLzf(CompressedFile& file, std::string_view block, std::size_t size) {
  const auto next = [&](std::size_t bytes) {
    file.Expect(bytes <= block.size());
    return std::exchange(block, block.substr(bytes)).substr(0, bytes);
  };
  std::string plain;
  while (!block.empty()) {
    const std::size_t control = ReadBigEndian(next(1));
    if (control < 32) {
      plain += next(control + 1);
      continue;
    }
    std::size_t length = (control >> 5) + 2;
    if (length == 9) length += ReadBigEndian(next(1));
    const std::size_t back = ((control & 31) << 8) + ReadBigEndian(next(1)) + 1;
    file.Expect(back <= plain.size());
    for (; length > 0; --length) plain.push_back(plain[plain.size() - back]);
  }
  file.Expect(plain.size() == size);
  return plain;
}

// compress-lzf: the magic, whether the chunk is packed, its length, and if so its plain length.
bool ReadLzf(CompressedFile& file, const BytesVisitor& visit) {
  while (!file.AtEnd()) {
    const bool is_compressed = file.Peek(3).starts_with("ZV\1");
    const auto header = file.Take(is_compressed ? 7 : 5);
    if (!header) return false;
    file.Expect(header->starts_with(kLzfMagic));
    const std::size_t size = ReadBigEndian(header->substr(5));
    const auto block = file.Take(ReadBigEndian(header->substr(3, 2)));
    if (!block) return false;
    is_compressed ? visit(DecompressLzf(file, *block, size)) : visit(*block);
  }
  return true;
}

}  // namespace

bool Decompress(const Context& context, const std::string& path, const BytesVisitor& visit) {
  CompressedFile file(context, path);
  const std::string_view start = file.Peek(8);
  if (start.starts_with("\x1f\x8b")) return ReadFrames(file, arrow::Compression::GZIP, visit);
  if (start.starts_with("\x28\xb5\x2f\xfd"))
    return ReadFrames(file, arrow::Compression::ZSTD, visit);
  if (start.starts_with(kLz4Magic)) return ReadLz4(file, visit);
  if (start.starts_with(kSnappyMagic)) return ReadSnappy(file, visit);
  if (start.starts_with(kLzfMagic)) return ReadLzf(file, visit);
  while (!file.AtEnd()) visit(*file.Take(file.Peek(1).size()));
  return true;
}

}  // namespace lakekey::tune
