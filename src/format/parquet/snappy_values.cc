#include "format/parquet/snappy_values.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

#include "base/numbers.h"
#include "base/packing.h"

namespace lakekey::format {
namespace {

constexpr std::size_t kMinCopyBytes = 4;
constexpr std::size_t kMaxCopyOffset = 65'535;
// How far a match reaches to each side of a border. Together they make the longest copy.
constexpr std::size_t kBackBytes = 24;
constexpr std::size_t kAheadBytes = 40;

// How many bytes before `a` and `b` are the same, up to kMaxBytes.
template <std::size_t kMaxBytes>
std::size_t SameBefore(const char* a, const char* b) {
  for (std::size_t same = 0; same < kMaxBytes; same += 8) {
    const auto bits = Load<std::uint64_t>(a - same - 8) ^ Load<std::uint64_t>(b - same - 8);
    if (bits != 0) return same + (std::countl_zero(bits) / 8);
  }
  return kMaxBytes;
}

template <std::size_t kMaxBytes>
std::size_t SameFrom(const char* a, const char* b) {
  for (std::size_t same = 0; same < kMaxBytes; same += 8) {
    const auto bits = Load<std::uint64_t>(a + same) ^ Load<std::uint64_t>(b + same);
    if (bits != 0) return same + (std::countr_zero(bits) / 8);
  }
  return kMaxBytes;
}

char* PutLongLiteral(const char* from, std::size_t size, char* out) {
  constexpr std::size_t kMaxInTag = 60;
  if (size > kMaxInTag) {
    *out++ = static_cast<char>(63 << 2);
    Store(out, static_cast<std::uint32_t>(size - 1));
    out += 4;
  } else if (size > 0) {
    *out++ = static_cast<char>((size - 1) << 2);
  }
  return std::copy_n(from, size, out);
}

// Sixteen bytes can be read at `from`.
[[gnu::always_inline]] inline char* PutLiteral(const char* from, std::size_t size, char* out) {
  if (size > 16) return PutLongLiteral(from, size, out);
  *out = static_cast<char>((size - 1) << 2);
  std::memcpy(out + 1, from, 16);
  return out + size + (size > 0 ? 1 : 0);
}

[[gnu::always_inline]] inline char* PutCopy(std::size_t offset, std::size_t size, char* out) {
  const std::size_t is_near = static_cast<std::size_t>(offset < 2048) & (size < 12 ? 1U : 0U);
  const std::size_t near = 1 | ((size - 4) << 2) | ((offset >> 8) << 5) | ((offset & 0xff) << 8);
  const std::size_t far = 2 | ((size - 1) << 2) | (offset << 8);
  Store(out, static_cast<std::uint32_t>(far ^ ((far ^ near) & (0 - is_near))));
  return out + 3 - is_near;
}

template <bool kIsText>
char* CompressBorders(std::string_view page, std::size_t first_value, char* out) {
  const char* const data = page.data();
  const auto next = [data](std::size_t at) {
    return at + (kIsText ? std::size_t{4} + Load<std::uint32_t>(data + at) : 8);
  };
  // A border with room to look both ways.
  const std::size_t end = page.size() - std::min(page.size(), kAheadBytes + 16);
  std::size_t previous = first_value;
  while (previous < end && previous < kBackBytes + 8) previous = next(previous);
  if (previous >= end) return PutLongLiteral(data, page.size(), out);

  // The bytes that all values share, going by the first few. Those beside them choose the match.
  std::size_t suffix = kIsText ? kBackBytes : 7;
  std::size_t prefix = kAheadBytes;
  for (std::size_t at = next(previous), left = 32; at < end && left > 0; at = next(at), --left) {
    suffix = std::min(suffix, SameBefore<kBackBytes>(data + at, data + previous));
    prefix = std::min(prefix, SameFrom<kAheadBytes>(data + at + 4, data + previous + 4));
  }

  std::array<std::uint32_t, 1024> latest = {};
  std::size_t done = 0;
  for (std::size_t at = next(previous); at < end; previous = at, at = next(at)) {
    const auto byte = [&](std::size_t i) { return std::uint32_t{Load<std::uint8_t>(data + i)}; };
    std::uint32_t slot = byte(at - suffix - 1);
    if constexpr (kIsText)
      slot = (slot | (byte(at) << 8) | (byte(at + 4 + prefix) << 16)) * 0x9e3779b1 >> 22;
    const std::size_t seen = std::exchange(latest[slot], static_cast<std::uint32_t>(at));
    const std::size_t match = seen == 0 || at - seen > kMaxCopyOffset ? previous : seen;
    if (at < done || at - match > kMaxCopyOffset) [[unlikely]]
      continue;
    const std::size_t back =
        std::min(SameBefore<kIsText ? kBackBytes : 8>(data + at, data + match), at - done);
    const std::size_t ahead = kIsText ? SameFrom<kAheadBytes>(data + at, data + match) : 0;
    if (back + ahead < kMinCopyBytes) continue;
    out = PutCopy(at - match, back + ahead, PutLiteral(data + done, at - back - done, out));
    done = at + ahead;
  }
  return PutLongLiteral(data + done, page.size() - done, out);
}

}  // namespace

std::string_view SnappyCompressValues(std::string_view page, PlainValues values,
                                      std::string& buffer) {
  // Only a literal of over 60 bytes and its copy take more room than their text, by four bytes.
  buffer.resize(std::max(buffer.size(), page.size() + (page.size() / 16) + 64));
  std::string size;
  AppendVarint(size, page.size());
  const auto compress =
      values.kind == PlainValues::Kind::kTexts ? CompressBorders<true> : CompressBorders<false>;
  return {buffer.data(), compress(page, values.begin, std::ranges::copy(size, buffer.data()).out)};
}

}  // namespace lakekey::format
