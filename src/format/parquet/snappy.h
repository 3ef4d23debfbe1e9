#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// Decompressing keys is most of a check. The Snappy library cannot know that its buffers have room
// to spare, and this decoder, which does, runs without a branch for each element.
// `./dev bench codecs` compares the two.
namespace lakekey::format {

/// The bytes past the end of a page's buffers that decoders may read and write.
inline constexpr std::size_t kPagePadding = 64;

/// The size that a Snappy stream claims to decompress to. Throws ParquetException, as does
/// SnappyDecompress.
std::size_t SnappyDecompressedSize(std::string_view compressed);
/// Decompresses into `begin`. Both buffers have kPagePadding.
void SnappyDecompress(std::string_view compressed, char* begin);

/// The prefix that makes `size` bytes that follow it a Snappy stream, without compressing them.
std::string SnappyLiteralHeader(std::size_t size);

}  // namespace lakekey::format
