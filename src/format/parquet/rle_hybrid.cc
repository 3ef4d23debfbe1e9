#include "format/parquet/rle_hybrid.h"

#include <parquet/exception.h>

#include <algorithm>

#include "base/numbers.h"
#include "base/packing.h"

namespace lakekey::format {

void ThrowTruncatedPage() { throw parquet::ParquetException("a page ends before its values do"); }

std::uint32_t TakeVarint(std::string_view& bytes) {
  if (const auto number = ReadVarint<std::uint32_t>(bytes)) return *number;
  ThrowTruncatedPage();
}

void DecodeHybrid(std::string_view bytes, int bit_width, std::span<std::uint32_t> values) {
  if (bit_width > 32) throw parquet::ParquetException("a page has indices of more than 32 bits");
  const std::uint64_t mask = (1ULL << bit_width) - 1;
  const auto width = static_cast<std::size_t>(bit_width);
  while (!values.empty()) {
    const std::size_t header = TakeVarint(bytes);
    const bool is_packed = (header & 1) != 0;
    const std::size_t count = std::min(values.size(), is_packed ? header / 2 * 8 : header / 2);
    const std::size_t size = ((is_packed ? count * width : width) + 7) / 8;
    if (size > bytes.size()) ThrowTruncatedPage();
    const char* in = bytes.data();
    if (is_packed) {
      std::uint32_t* out = values.data();
#pragma GCC unroll 8
      for (std::size_t i = 0, bit = 0; i < count; ++i, bit += width) {
        out[i] = (Load<std::uint64_t>(in + (bit / 8)) >> (bit % 8)) & mask;
      }
    } else {
      std::fill_n(values.begin(), count, Load<std::uint32_t>(in) & mask);
    }
    bytes.remove_prefix(size);
    values = values.subspan(count);
  }
}

bool IsRunOfOnes(std::string_view bytes, std::size_t count) {
  const std::size_t header = TakeVarint(bytes);
  return header % 2 == 0 && header / 2 >= count && bytes.starts_with('\1');
}

void EncodeRun(std::uint32_t value, std::size_t count, int bit_width, std::string& out) {
  AppendVarint(out, count * 2);
  out.append(reinterpret_cast<const char*>(&value), (bit_width + 7) / 8);
}

void EncodeHybrid(std::span<const std::uint32_t> values, int bit_width, std::string& out) {
  // The most that other writers put in one packed run, and so the most that readers have met.
  constexpr std::size_t kRunValues = 63 * 8;
  while (!values.empty()) {
    const auto same = static_cast<std::size_t>(
        std::ranges::find_if(values, [&](std::uint32_t value) { return value != values.front(); }) -
        values.begin());
    if (same >= std::min<std::size_t>(values.size(), 64)) {
      EncodeRun(values.front(), same, bit_width, out);
      values = values.subspan(same);
      continue;
    }
    const std::size_t count = std::min(values.size(), kRunValues);
    const std::size_t groups = (count + 7) / 8;
    AppendVarint(out, (groups * 2) + 1);
    const std::size_t end = out.size() + (groups * bit_width);
    out.resize(end + sizeof(std::uint64_t));
    char* next = &out[end - (groups * bit_width)];
    std::uint64_t pending = 0;
    unsigned bits = 0;
    for (const std::uint32_t value : values.first(count)) {
      pending |= std::uint64_t{value} << bits;
      bits += bit_width;
      Store(next, pending);
      next += bits / 8;
      pending >>= bits & ~7U;
      bits %= 8;
    }
    out.resize(end);
    values = values.subspan(count);
  }
}

}  // namespace lakekey::format
