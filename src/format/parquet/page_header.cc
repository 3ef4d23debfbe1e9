#include "format/parquet/page_header.h"

#include <libdeflate.h>
#include <parquet/exception.h>
#include <parquet/types.h>

#include <limits>

#include "base/numbers.h"

namespace lakekey::format {
namespace {

// In Thrift's compact protocol a field starts with the step from the id before it, and its type.
constexpr char kNextInteger = 0x15;
constexpr char kNextStruct = 0x1c;
constexpr char kThirdNextStruct = 0x3c;
constexpr char kEndOfStruct = 0;

void AppendInteger(std::string& out, std::int32_t value) {
  out += kNextInteger;
  AppendVarint(out,
               (static_cast<std::uint32_t>(value) << 1U) ^ static_cast<std::uint32_t>(value >> 31));
}

void AppendSize(std::string& out, std::size_t size) {
  if (size > std::numeric_limits<std::int32_t>::max()) {
    throw parquet::ParquetException("a page is larger than 2 GB");
  }
  AppendInteger(out, static_cast<std::int32_t>(size));
}

}  // namespace

std::uint32_t Crc32(std::string_view bytes, std::uint32_t before) {
  return bytes.empty() ? before : libdeflate_crc32(before, bytes.data(), bytes.size());
}

std::string SerializePageHeader(const PageHeader& header) {
  using parquet::Encoding;
  const bool is_dictionary = header.kind == PageHeader::Kind::kDictionary;
  std::string out;
  AppendInteger(out,
                is_dictionary ? parquet::PageType::DICTIONARY_PAGE : parquet::PageType::DATA_PAGE);
  AppendSize(out, header.uncompressed_bytes);
  AppendSize(out, header.compressed_bytes);
  AppendInteger(out, static_cast<std::int32_t>(header.checksum));
  out += is_dictionary ? kThirdNextStruct : kNextStruct;
  AppendSize(out, header.values);
  AppendInteger(
      out, header.kind == PageHeader::Kind::kIndices ? Encoding::RLE_DICTIONARY : Encoding::PLAIN);
  if (!is_dictionary) {
    AppendInteger(out, Encoding::RLE);
    AppendInteger(out, Encoding::RLE);
  }
  return out.append(2, kEndOfStruct);
}

std::optional<std::uint32_t> ChecksumIn(std::string_view header) {
  // The checksum is the fourth integer, after the type and the two sizes, which every header has.
  std::optional<std::uint32_t> zigzag;
  for (int field = 0; field < 4; ++field) {
    if (!header.starts_with(kNextInteger)) return std::nullopt;
    header.remove_prefix(1);
    zigzag = ReadVarint<std::uint32_t>(header);
  }
  if (!zigzag) return std::nullopt;
  return (*zigzag >> 1U) ^ (0U - (*zigzag & 1U));
}

}  // namespace lakekey::format
