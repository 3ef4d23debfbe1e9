#include "format/parquet/snappy.h"

#include <parquet/exception.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <utility>

#include "base/numbers.h"
#include "base/packing.h"
#include "format/parquet/rle_hybrid.h"

namespace lakekey::format {
namespace {

constexpr std::size_t kFastPathBytes = 32;

[[noreturn]] void ThrowMalformed() {
  throw parquet::ParquetException("a page is not valid Snappy");
}

// The meaning of an element's tag byte. The low two bits are its kind: a literal, or a copy whose
// offset takes one, two or four more bytes.
struct Element {
  std::uint16_t offset_mask;
  std::uint16_t offset_high;
  std::uint16_t length;
  std::uint16_t min_offset;  // A smaller offset takes the slow path.
};

constexpr std::array<Element, 256> kElements = [] {
  std::array<Element, 256> elements = {};
  for (unsigned tag = 0; tag < 256; ++tag) {
    const unsigned kind = tag & 3;
    Element& element = elements[tag];
    element.length = kind == 1 ? ((tag >> 2) & 7) + 4 : (tag >> 2) + 1;
    if (kind == 1) element = {0xff, static_cast<std::uint16_t>(tag >> 5 << 8), element.length};
    if (kind == 2) element.offset_mask = 0xffff;
    element.min_offset = kind == 0 ? 0 : element.length;
    if (element.length > kFastPathBytes && kind == 0) element.min_offset = 1;
    if (element.length > kFastPathBytes && kind == 2) element = {0, 0, element.length, 1};
  }
  return elements;
}();

struct Cursor {
  const unsigned char* in;
  char* out;
};

[[gnu::noinline]] Cursor DecodeElementSlowly(Cursor at, const unsigned char* in_end,
                                             const char* begin, const char* end) {
  const unsigned tag = *at.in++;
  const unsigned kind = tag & 3;
  const auto trailer = [&](unsigned bytes) {
    at.in += bytes;
    return Load<std::uint64_t>(at.in - bytes) & ((1ULL << (8 * bytes)) - 1);
  };
  std::size_t length = kElements[tag].length;
  constexpr std::size_t kLongestShortLiteral = 60;
  if (kind == 0 && length > kLongestShortLiteral)
    length = trailer(length - kLongestShortLiteral) + 1;
  if (std::cmp_greater(length, end - at.out)) ThrowMalformed();
  if (kind == 0) {
    if (std::cmp_greater(length, in_end - at.in)) ThrowMalformed();
    std::memcpy(at.out, at.in, length);
    return {at.in + length, at.out + length};
  }
  const std::size_t offset = trailer(kind == 3 ? 4 : kind) + kElements[tag].offset_high;
  if (offset == 0 || std::cmp_greater(offset, at.out - begin)) ThrowMalformed();
  const char* from = at.out - offset;
  if (offset >= 8) {
    for (std::size_t i = 0; i < length; i += 8) Store(at.out + i, Load<std::uint64_t>(from + i));
  } else {
    for (std::size_t i = 0; i < length; ++i) at.out[i] = from[i];
  }
  return {at.in, at.out + length};
}

}  // namespace

std::size_t SnappyDecompressedSize(std::string_view compressed) {
  const std::size_t size = TakeVarint(compressed);
  // The best that an element can do is 64 bytes from three.
  if (size / 22 > compressed.size()) ThrowMalformed();
  return size;
}

void SnappyDecompress(std::string_view compressed, char* const begin) {
  const char* const end = begin + TakeVarint(compressed);
  const auto* in = reinterpret_cast<const unsigned char*>(compressed.data());
  const unsigned char* const in_end = in + compressed.size();
  char* out = begin;
  std::size_t tag = *in;
  while (in < in_end && out < end) {
    const Element element = kElements[tag];
    const std::size_t offset =
        (Load<std::uint16_t>(in + 1) & element.offset_mask) + element.offset_high;
    if (offset < element.min_offset || offset > static_cast<std::size_t>(out - begin))
        [[unlikely]] {
      const Cursor next = DecodeElementSlowly({in, out}, in_end, begin, end);
      in = next.in;
      out = next.out;
      tag = *in;
      continue;
    }
    // Masks stand in for branches, which real data would mispredict at every other element.
    const std::size_t kind = tag & 3;
    const std::size_t is_literal = -static_cast<std::size_t>(kind == 0);
    const std::size_t after_literal = (tag >> 2) + 2;
    const std::size_t step = (after_literal & is_literal) | (kind + 1) * (kind != 0);
    const auto copied = reinterpret_cast<std::uintptr_t>(out - offset);
    const std::uintptr_t from =
        copied ^ ((copied ^ reinterpret_cast<std::uintptr_t>(in + 1)) & is_literal);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    Store(out, Load<std::array<char, kFastPathBytes>>(reinterpret_cast<const char*>(from)));
    out += element.length;
    in += step;
    tag = *in;
  }
  if (in != in_end || out != end) ThrowMalformed();
}

std::string SnappyLiteralHeader(std::size_t size) {
  std::string header;
  AppendVarint(header, size);
  constexpr char kLiteralWithFourLengthBytes = static_cast<char>(63 << 2);
  header += kLiteralWithFourLengthBytes;
  Pack(header, static_cast<std::uint32_t>(size - 1));
  return header;
}

}  // namespace lakekey::format
