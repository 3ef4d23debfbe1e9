#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "base/packing.h"

namespace lakekey::keys {

/// A branch-free prefilter for the records of one partition, which start with a 64-bit hash. Only
/// those whose leading bits were seen twice need to go on to a hash table, which costs more.
template <std::size_t kRecordBytes>
class SeenTwice {
 public:
  /// A hash's leading bits follow its first `skipped_bits`, and stop before its last `unused_bits`.
  SeenTwice(int skipped_bits, int unused_bits)
      : skipped_bits_(skipped_bits), unused_bits_(unused_bits) {}

  void Reset(std::size_t records, std::size_t max_bytes) {
    seen_.assign(std::bit_floor(std::min(max_bytes / sizeof(Bits), (records / 2) + 1)), {});
    shift_ = std::max(unused_bits_, 64 - 6 - std::countr_zero(seen_.size()));
  }

  /// Sets each record's bit, and returns how many were set already.
  std::size_t Mark(std::string_view page) {
    Bits* seen = seen_.data();
    const int skipped = skipped_bits_;
    const int shift = shift_;
    std::size_t repeats = 0;
    const std::size_t size = page.size();
#pragma GCC unroll 4
    for (std::size_t at = 0; at < size; at += kRecordBytes) {
      const std::uint64_t top = Load<std::uint64_t>(page.data() + at) << skipped >> shift;
      Bits& word = seen[top / 64];
      const std::uint64_t bit = std::uint64_t{1} << (top % 64);
      const std::uint64_t again = word.once & bit;
      word = {word.once | bit, word.twice | again};
      repeats += again == 0 ? 0 : 1;
    }
    return repeats;
  }

  /// The records that pass, once all pages are marked. They last until the next call.
  std::string_view Filter(std::string_view page) {
    passed_.resize(std::max(passed_.size(), page.size()));
    const Bits* seen = seen_.data();
    const int skipped = skipped_bits_;
    const int shift = shift_;
    char* out = passed_.data();
    const std::size_t size = page.size();
#pragma GCC unroll 4
    for (std::size_t at = 0; at < size; at += kRecordBytes) {
      const std::uint64_t top = Load<std::uint64_t>(page.data() + at) << skipped >> shift;
      std::memcpy(out, page.data() + at, kRecordBytes);
      out += ((seen[top / 64].twice >> (top % 64)) & 1) * kRecordBytes;
    }
    return {passed_.data(), out};
  }

 private:
  struct Bits {
    std::uint64_t once = 0;
    std::uint64_t twice = 0;
  };

  int skipped_bits_;
  int unused_bits_;
  int shift_ = 0;
  std::vector<Bits> seen_;
  std::vector<char> passed_;
};

}  // namespace lakekey::keys
