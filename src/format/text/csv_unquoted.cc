#include "format/text/csv_unquoted.h"

#include "format/text/byte_masks.h"

#ifdef __x86_64__

#include <immintrin.h>

namespace lakekey::format {
namespace {

// NOLINTBEGIN(portability-simd-intrinsics)
[[gnu::target("avx2")]] std::uint64_t WideMaskOf(const char* block, char wanted) {
  const auto* halves = reinterpret_cast<const __m256i*>(block);
  const __m256i bytes = _mm256_set1_epi8(wanted);
  const std::uint32_t low =
      _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256(halves), bytes));
  const std::uint32_t high =
      _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256(halves + 1), bytes));
  return low | (std::uint64_t{high} << 32U);
}
// NOLINTEND(portability-simd-intrinsics)

}  // namespace

bool HasWideVectors() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"); }

// A loop over a block's separators would end where the processor cannot predict it. So eight fields
// and one record are written whether they exist or not, and only those that do are counted.
[[gnu::target("avx2,bmi,bmi2,popcnt")]] std::size_t SplitUnquotedBlocks(const char* text,
                                                                        std::size_t at,
                                                                        std::size_t end,
                                                                        char delimiter, char quote,
                                                                        CsvSeparators& found) {
  auto [ends, last_fields, fields, records, after_cr] = found;
  for (; at + kBlockBytes <= end && WideMaskOf(text + at, quote) == 0; at += kBlockBytes) {
    const std::uint64_t cr = WideMaskOf(text + at, '\r');
    std::uint64_t breaks = cr | (WideMaskOf(text + at, '\n') & ~((cr << 1U) | after_cr));
    after_cr = cr >> 63U;
    std::uint64_t separators = breaks | WideMaskOf(text + at, delimiter);
    std::uint32_t* last = last_fields + records;
    records += _mm_popcnt_u64(breaks);
    do {
      const std::uint64_t before = _bzhi_u64(separators, _tzcnt_u64(breaks));
      *last++ = static_cast<std::uint32_t>(fields + _mm_popcnt_u64(before));
      breaks = _blsr_u64(breaks);
    } while (breaks != 0);
    // Without `volatile`, GCC packs the eight into a vector, which is slower.
    volatile std::uint32_t* next = ends + fields;
    fields += _mm_popcnt_u64(separators);
    do {
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i, separators = _blsr_u64(separators))
        *next++ = static_cast<std::uint32_t>(at + _tzcnt_u64(separators));
    } while (separators != 0);
  }
  found = {ends, last_fields, fields, records, after_cr};
  return at;
}

}  // namespace lakekey::format

#else

bool lakekey::format::HasWideVectors() { return false; }

std::size_t lakekey::format::SplitUnquotedBlocks(const char*, std::size_t at, std::size_t, char,
                                                 char, CsvSeparators&) {
  return at;
}

#endif
