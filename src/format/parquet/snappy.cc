#include "format/parquet/snappy.h"

#include <parquet/exception.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

#include "base/numbers.h"
#include "base/packing.h"
#include "format/parquet/rle_hybrid.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "format/parquet/snappy.cc"
#include "base/simd_targets.h"
// The targets are chosen before these.
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// A Snappy stream is a series of elements. The low two bits of an element's tag byte are its kind:
// a literal, or a copy whose offset takes one, two or four more bytes. Here a pair is a copy with
// the literal before it, if there is one.

#ifndef LAKEKEY_SNAPPY_ONCE
#define LAKEKEY_SNAPPY_ONCE
namespace lakekey::format {
namespace {

constexpr std::size_t kFastPathBytes = 32;
constexpr std::size_t kLongestShortLiteral = 60;
constexpr char kLiteralWithFourLengthBytes = static_cast<char>(63 << 2);

[[noreturn]] void ThrowMalformed() {
  throw parquet::ParquetException("a page is not valid Snappy");
}

struct Element {
  std::uint16_t offset_mask;
  std::uint16_t offset_high;
  std::uint32_t length;
};

constexpr std::array<Element, 256> kElements = [] {
  std::array<Element, 256> elements = {};
  for (unsigned tag = 0; tag < 256; ++tag) {
    elements[tag] = (tag & 3) == 1 ? Element{0xff, static_cast<std::uint16_t>(tag >> 5 << 8),
                                             ((tag >> 2) & 7) + 4}
                                   : Element{0xffff, 0, (tag >> 2) + 1};
  }
  return elements;
}();

struct Cursor {
  const std::uint8_t* in;
  char* out;
};

struct Buffers {
  const std::uint8_t* in_end;
  const char* begin;
  const char* end;
  const char* stop;  // No element starts at or after this.
};

[[gnu::noinline]] Cursor DecodeElement(Cursor at, const Buffers& buffers) {
  const unsigned tag = *at.in++;
  const unsigned kind = tag & 3;
  const auto trailer = [&](unsigned bytes) {
    at.in += bytes;
    return Load<std::uint64_t>(at.in - bytes) & ((1ULL << (8 * bytes)) - 1);
  };
  std::size_t length = kElements[tag].length;
  if (kind == 0 && length > kLongestShortLiteral)
    length = trailer(length - kLongestShortLiteral) + 1;
  if (std::cmp_greater(length, buffers.end - at.out)) ThrowMalformed();
  if (kind == 0) {
    if (std::cmp_greater(length, buffers.in_end - at.in)) ThrowMalformed();
    std::memcpy(at.out, at.in, length);
    return {at.in + length, at.out + length};
  }
  const std::size_t offset = trailer(kind == 3 ? 4 : kind) + kElements[tag].offset_high;
  if (offset == 0 || std::cmp_greater(offset, at.out - buffers.begin)) ThrowMalformed();
  const char* from = at.out - offset;
  if (offset >= length) {
    Store(at.out, Load<std::array<char, kPagePadding>>(from));
  } else if (offset >= 8) {
    for (std::size_t i = 0; i < length; i += 8) Store(at.out + i, Load<std::uint64_t>(from + i));
  } else {
    for (std::size_t i = 0; i < length; ++i) at.out[i] = from[i];
  }
  return {at.in, at.out + length};
}

// The tags of a literal of `fresh` bytes, at most four, and of a copy of the rest of a 64-bit
// number from the one before. The literal's bytes go between them.
constexpr std::uint64_t NumberTags(std::size_t fresh) {
  const std::uint64_t copy = 1 | ((4 - fresh) << 2) | (8 << 8);
  return ((fresh - 1) << 2) | (copy << (8 * (fresh + 1)));
}

// Slowly changing 64-bit numbers give runs of one pair: a few new bytes, and the rest of the
// number before. In memory each copy would wait for the last, so the number stays in a register.
// The output has eight bytes already.
[[gnu::noinline]] Cursor DecodeNumbers(Cursor at, const Buffers& buffers) {
  const std::uint8_t* const in_end = buffers.in_end;
  const char* const end = buffers.stop;
  auto number = Load<std::uint64_t>(at.out - 8);
  while (at.in < in_end && at.out < end) {
    const std::size_t fresh = (*at.in >> 2) + 1;
    if (fresh > 4) break;
    const std::uint64_t tags = NumberTags(fresh);
    const std::uint64_t low = ~(~std::uint64_t{0} << (8 * fresh));
    const std::uint64_t tags_mask = 0xff | (std::uint64_t{0xffff} << (8 * (fresh + 1)));
    auto pair = Load<std::uint64_t>(at.in);
    if ((pair & tags_mask) != tags) break;
    const std::uint64_t high = number & ~low;
    do {
      number = high | ((pair >> 8) & low);
      Store(at.out, number);
      at = {at.in + fresh + 3, at.out + 8};
      pair = Load<std::uint64_t>(at.in);
    } while ((pair & tags_mask) == tags && at.in < in_end && at.out < end);
  }
  return at;
}

}  // namespace
}  // namespace lakekey::format
#endif

HWY_BEFORE_NAMESPACE();
namespace lakekey::format::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t kWindowBytes = 1024;
using ByteTag = hn::CappedTag<std::uint8_t, 64>;
static_assert(hn::MaxLanes(ByteTag()) >= 16);

// What a pair would be if it started at each byte of the input. Finding the next element is
// otherwise a long chain of dependent loads, which bounds the speed of the whole decoder.
struct Window {
  /// The input bytes of the pair, or zero for a rare kind of pair.
  alignas(64) std::array<std::uint8_t, kWindowBytes> step;
  alignas(64) std::array<std::uint8_t, kWindowBytes> copy_at;
  alignas(64) std::array<std::uint8_t, kWindowBytes> literal_length;
  alignas(64) std::array<std::uint8_t, kWindowBytes> copy_length;
};

void MeasurePairs(const std::uint8_t* in, std::size_t count, Window& window) {
  const ByteTag d;
  const auto all = [&](std::uint8_t value) HWY_ATTR { return hn::Set(d, value); };
  const auto lane = hn::And(hn::Iota(d, 0), all(15));
  for (std::size_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto tag = hn::LoadU(d, in + i);
    const auto is_literal = hn::Eq(hn::And(tag, all(3)), all(0));
    const auto length = hn::IfThenElseZero(is_literal, hn::Add(hn::ShiftRight<2>(tag), all(1)));
    const auto copy_at = hn::IfThenElseZero(is_literal, hn::Add(length, all(1)));
    // A shuffle reaches only its own block of 16 bytes.
    const auto index = hn::Add(lane, copy_at);
    const auto from = [&](std::size_t ahead) HWY_ATTR {
      return hn::TableLookupBytes(hn::LoadU(d, in + i + ahead), hn::And(index, all(15)));
    };
    const auto copy = hn::IfThenElse(hn::Lt(index, all(16)), from(0),
                                     hn::IfThenElse(hn::Lt(index, all(32)), from(16), from(32)));
    const auto kind = hn::And(copy, all(3));
    const auto is_short_copy = hn::Or(
        hn::Eq(kind, all(1)), hn::And(hn::Eq(kind, all(2)), hn::Lt(copy, all(kFastPathBytes * 4))));
    const auto is_common = hn::And(is_short_copy, hn::Lt(length, all(kFastPathBytes)));
    hn::Store(hn::IfThenElseZero(is_common, hn::Add(copy_at, hn::Add(kind, all(1)))), d,
              &window.step[i]);
    hn::Store(copy_at, d, &window.copy_at[i]);
    hn::Store(length, d, &window.literal_length[i]);
    const auto coded = hn::ShiftRight<2>(copy);
    hn::Store(hn::IfThenElse(hn::Eq(kind, all(1)), hn::Add(hn::And(coded, all(7)), all(4)),
                             hn::Add(coded, all(1))),
              d, &window.copy_length[i]);
  }
}

HWY_INLINE void CopyShort(const void* from, char* to) {
  const hn::CappedTag<std::uint8_t, kFastPathBytes> d;
  if constexpr (hn::MaxLanes(d) == kFastPathBytes && !HWY_HAVE_SCALABLE) {
    hn::StoreU(hn::LoadU(d, static_cast<const std::uint8_t*>(from)), d,
               reinterpret_cast<std::uint8_t*>(to));
  } else {
    Store(to, Load<std::array<char, kFastPathBytes>>(from));
  }
}

// Decodes the pairs that start in the next `count` bytes.
Cursor DecodeWindow(Cursor at, std::size_t count, const Buffers& buffers) {
  Window window;  // NOLINT(*-member-init): MeasurePairs fills it.
  MeasurePairs(at.in, count, window);
  const std::uint8_t* const in = at.in;
  const char* const begin = buffers.begin;
  const char* const end = buffers.stop;
  char* out = at.out;
  std::size_t i = 0;
  while (i < count && out < end) {
    const std::size_t step = window.step[i];
    const std::size_t fresh = window.literal_length[i];
    const std::size_t length = window.copy_length[i];
    const std::uint8_t* copy = in + i + window.copy_at[i];
    const Element& element = kElements[*copy];
    const std::size_t offset =
        (Load<std::uint16_t>(copy + 1) & element.offset_mask) + element.offset_high;
    char* const middle = out + fresh;
    if (step != 0 && offset >= length && offset > 8 &&
        offset <= static_cast<std::size_t>(middle - begin)) [[likely]] {
      CopyShort(in + i + 1, out);
      CopyShort(middle - offset, middle);
      out = middle + length;
      i += step;
      continue;
    }
    at = DecodeElement({in + i, out}, buffers);
    if (fresh == 0 && offset == 8 && at.out - begin >= 8) at = DecodeNumbers(at, buffers);
    i = at.in - in;
    out = at.out;
  }
  return {in + i, out};
}

Cursor DecodeWindows(Cursor at, const Buffers& buffers) {
  // A pair that starts in a window ends within this, and MeasurePairs within the padding after it.
  constexpr std::ptrdiff_t kTailBytes = 2 * kFastPathBytes;
  while (buffers.in_end - at.in > kTailBytes && at.out < buffers.stop) {
    const std::size_t count = buffers.in_end - at.in - kTailBytes;
    at = DecodeWindow(at, std::min(count, kWindowBytes), buffers);
  }
  return at;
}

}  // namespace
}  // namespace lakekey::format::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lakekey::format {

HWY_EXPORT(DecodeWindows);

std::size_t SnappyDecompressedSize(std::string_view compressed) {
  const std::size_t size = TakeVarint(compressed);
  // The best that an element can do is 64 bytes from three.
  if (size / 22 > compressed.size()) ThrowMalformed();
  return size;
}

void SnappyDecompress(std::string_view compressed, char* const begin) {
  SnappyDecompressUntil(compressed, begin, {}, SIZE_MAX);
}

SnappyProgress SnappyDecompressUntil(std::string_view compressed, char* const begin,
                                     SnappyProgress done, std::size_t bytes) {
  const std::size_t size = TakeVarint(compressed);
  const auto* in = reinterpret_cast<const std::uint8_t*>(compressed.data());
  const Buffers buffers{in + compressed.size(), begin, begin + size, begin + std::min(size, bytes)};
  Cursor at = HWY_DYNAMIC_DISPATCH(DecodeWindows)({in + done.read, begin + done.written}, buffers);
  while (at.in < buffers.in_end && at.out < buffers.stop) at = DecodeElement(at, buffers);
  const bool is_whole = at.in == buffers.in_end && at.out == buffers.end;
  if (!is_whole && (at.in >= buffers.in_end || at.out >= buffers.end)) ThrowMalformed();
  return {static_cast<std::size_t>(at.in - in), static_cast<std::size_t>(at.out - begin)};
}

std::optional<std::string_view> SnappyLiteralIn(std::string_view compressed) {
  const std::size_t size = TakeVarint(compressed);
  if (compressed.size() <= size) return std::nullopt;
  const Element& element = kElements[static_cast<std::uint8_t>(compressed.front())];
  if ((compressed.front() & 3) != 0 || element.length <= kLongestShortLiteral) return std::nullopt;
  const std::size_t length_bytes = element.length - kLongestShortLiteral;
  if (compressed.size() != 1 + length_bytes + size) return std::nullopt;
  std::uint32_t last = 0;
  std::memcpy(&last, compressed.data() + 1, length_bytes);
  if (std::size_t{last} + 1 != size) return std::nullopt;
  return compressed.substr(1 + length_bytes);
}

std::string SnappyLiteralHeader(std::size_t size) {
  std::string header;
  AppendVarint(header, size);
  header += kLiteralWithFourLengthBytes;
  Pack(header, static_cast<std::uint32_t>(size - 1));
  return header;
}

std::string_view SnappyCompressNumbers(std::string_view page, std::size_t numbers,
                                       std::string& buffer) {
  // The numbers of a block get literals of one length, which a decoder can predict.
  constexpr std::size_t kBlockBytes = 32 * 8;
  buffer.resize(std::max(buffer.size(), page.size() + (page.size() / 32) + kPagePadding));
  std::string size;
  AppendVarint(size, page.size());
  char* out = std::ranges::copy(size, buffer.data()).out;
  const auto literal = [&](std::size_t from, std::size_t bytes) {
    *out = kLiteralWithFourLengthBytes;
    Store(out + 1, static_cast<std::uint32_t>(bytes - 1));
    out = std::ranges::copy(page.substr(from, bytes), out + 5).out;
  };
  const auto number = [data = page.data()](std::size_t at) {
    return Load<std::uint64_t>(data + at);
  };
  const std::size_t second = page.size() - (8 * (numbers - 1));
  literal(0, second);
  for (std::size_t from = second; from < page.size(); from += kBlockBytes) {
    const std::size_t end = std::min(from + kBlockBytes, page.size());
    std::uint64_t changed = 1;
    for (std::size_t at = from; at < end; at += 8) changed |= number(at) ^ number(at - 8);
    const std::size_t fresh = (std::bit_width(changed) + 7) / 8;
    if (fresh > 4) {
      literal(from, end - from);
      continue;
    }
    const std::uint64_t tags = NumberTags(fresh);
    const std::uint64_t low = ~(~std::uint64_t{0} << (8 * fresh));
    char* next = out;
    for (std::size_t at = from; at < end; at += 8, next += fresh + 3)
      Store(next, tags | ((number(at) & low) << 8));
    out = next;
  }
  return {buffer.data(), out};
}

}  // namespace lakekey::format
#endif
