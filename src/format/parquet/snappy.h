#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

// Decompressing keys is most of a check. The Snappy library cannot know that its buffers have room
// to spare. This decoder does, and finds the elements of a stream with vector instructions.
// `./dev bench codecs` compares the two.
namespace lakekey::format {

/// The bytes past the end of a page's buffers that decoders may read and write.
inline constexpr std::size_t kPagePadding = 64;

/// The size that a Snappy stream claims to decompress to. Throws ParquetException, as does
/// SnappyDecompress.
std::size_t SnappyDecompressedSize(std::string_view compressed);
/// Decompresses into `begin`. Both buffers have kPagePadding.
void SnappyDecompress(std::string_view compressed, char* begin);

/// The bytes of a stream that have been read, and those that they gave.
struct SnappyProgress {
  std::size_t read = 0;
  std::size_t written = 0;
};
/// Goes on from `done` until at least `bytes` are written, or all. It checks only what it reads.
SnappyProgress SnappyDecompressUntil(std::string_view compressed, char* begin, SnappyProgress done,
                                     std::size_t bytes);

/// The content of a stream that is one long literal, and so needs no decompressing.
std::optional<std::string_view> SnappyLiteralIn(std::string_view compressed);

/// The prefix that makes `size` bytes that follow it a Snappy stream, without compressing them.
std::string SnappyLiteralHeader(std::size_t size);

/// Compresses a page that ends with `numbers` 64-bit values, at least one, into `buffer`. It looks
/// for no matches but the high bytes that each value shares with the one before.
std::string_view SnappyCompressNumbers(std::string_view page, std::size_t numbers,
                                       std::string& buffer);

}  // namespace lakekey::format
