#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Page headers and their checksums. Arrow's own CRC-32 is seven times slower than libdeflate's.
namespace lakekey::format {

/// The CRC-32 of `bytes`, or of them after bytes whose CRC-32 is `before`.
std::uint32_t Crc32(std::string_view bytes, std::uint32_t before = 0);

/// The header of a dictionary page, or of a data page of the first version whose levels are RLE.
struct PageHeader {
  enum class Kind : std::uint8_t { kDictionary, kPlain, kIndices };

  Kind kind = Kind::kPlain;
  std::size_t values = 0;
  std::size_t uncompressed_bytes = 0;
  std::size_t compressed_bytes = 0;
  std::uint32_t checksum = 0;  ///< The CRC-32 of the compressed bytes.
};

std::string SerializePageHeader(const PageHeader& header);

/// A header's checksum ends within this many bytes.
inline constexpr std::size_t kMaxChecksumEndBytes = 24;

/// The checksum in a serialized header of any kind of page, if it has one.
std::optional<std::uint32_t> ChecksumIn(std::string_view header);

}  // namespace lakekey::format
