#pragma once

// Compression of a whole text file.

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace arrow::util {
class Codec;
}

namespace lakekey::format {

enum class Compression : std::uint8_t { kNone, kGzip, kZstd, kBzip2 };

/// `ending` is in lower case, without the dot.
Compression CompressionWithEnding(std::string_view ending);
/// The codec whose magic bytes start `head`, or null.
std::unique_ptr<arrow::util::Codec> DetectCodec(std::string_view head);
/// One gzip member or zstd frame, of which a file may have many in a row. bzip2 is read-only.
std::string Compress(std::string text, Compression compression);

}  // namespace lakekey::format
