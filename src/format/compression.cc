#include "format/compression.h"

#include <arrow/util/compression.h>
#include <zstd.h>

#include <new>

#include "base/arrow_status.h"

namespace lakekey::format {
namespace {

// Arrow's codec cannot add the checksum.
std::string ZstdFrame(std::string_view text) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> zstd(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!zstd) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(text.size()), '\0');
  const std::size_t size =
      ZSTD_compress2(zstd.get(), frame.data(), frame.size(), text.data(), text.size());
  // With room for the worst case, only a lack of memory can fail it.
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  frame.resize(size);
  return frame;
}

}  // namespace

Compression CompressionWithEnding(std::string_view ending) {
  if (ending == "gz" || ending == "gzip") return Compression::kGzip;
  if (ending == "bz2" || ending == "bzip2") return Compression::kBzip2;
  return ending == "zst" || ending == "zstd" ? Compression::kZstd : Compression::kNone;
}

std::unique_ptr<arrow::util::Codec> DetectCodec(std::string_view head) {
  const std::string_view magic = head.substr(0, 4);
  using arrow::util::Codec;
  if (magic.starts_with("\x1f\x8b")) return Ok(Codec::Create(arrow::Compression::GZIP));
  // The second is the skippable frame with which pzstd starts a file.
  if (magic == "\x28\xb5\x2f\xfd" || magic == "\x50\x2a\x4d\x18") {
    return Ok(Codec::Create(arrow::Compression::ZSTD));
  }
  // Text may start with BZh too, so the mark of the first block, or of an empty stream, must
  // follow.
  if (magic.starts_with("BZh") && magic.size() == 4 &&
      (head.substr(4, 6) == "1AY&SY" || head.substr(4, 6) == "\x17\x72\x45\x38\x50\x90")) {
    return Ok(Codec::Create(arrow::Compression::BZ2));
  }
  return nullptr;
}

std::string Compress(std::string text, Compression compression) {
  if (compression == Compression::kNone) return text;
  if (compression == Compression::kZstd) return ZstdFrame(text);
  const auto codec = Ok(arrow::util::Codec::Create(arrow::Compression::GZIP, 4));
  const auto* input = reinterpret_cast<const std::uint8_t*>(text.data());
  std::string compressed(codec->MaxCompressedLen(std::ssize(text), input), '\0');
  compressed.resize(Ok(codec->Compress(std::ssize(text), input, std::ssize(compressed),
                                       reinterpret_cast<std::uint8_t*>(compressed.data()))));
  return compressed;
}

}  // namespace lakekey::format
