#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/context.h"
#include "base/distinct_sketch.h"
#include "keys/partitions.h"

namespace lakekey::profile {

using WideWord = unsigned __int128;

inline std::uint64_t HashWord(std::uint64_t word) { return MixBits(word); }
inline std::uint64_t HashWord(WideWord word) {
  return MixBits(MixBits(static_cast<std::uint64_t>(word >> 64)) ^
                 static_cast<std::uint64_t>(word));
}

/// Exact distinct counts and percentiles of one column, whose values are stored as unsigned words
/// that sort as the values do. Spills past the memory limit. Word is std::uint64_t or WideWord.
template <typename Word>
class ExactAggregator {
 public:
  ExactAggregator(const Context& context, std::int64_t expected_words)
      : context_(context), partitions_(context, expected_words * std::int64_t{sizeof(Word)}) {}

  /// Workers may call Add concurrently.
  void Add(std::size_t worker, std::span<const Word> words);

  std::int64_t CountDistinct() const;
  /// Radix select: the words at `ranks` (from 0) among all `count` words, from `least` to `most`.
  std::vector<Word> Select(std::span<const std::int64_t> ranks, std::int64_t count, Word least,
                           Word most) const;

 private:
  const Context& context_;
  keys::Partitions partitions_;
};

}  // namespace lakekey::profile
