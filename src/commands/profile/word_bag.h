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

/// Every value of one column, as unsigned words that sort as the values do. It spills past the
/// memory limit, and its answers are exact. Word is std::uint64_t or WideWord.
template <typename Word>
class WordBag {
 public:
  WordBag(const Context& context, std::int64_t expected_words)
      : context_(context), partitions_(context, expected_words * std::int64_t{sizeof(Word)}) {}

  /// Each worker may call this at once.
  void Add(std::size_t worker, std::span<const Word> words);

  std::int64_t CountDistinct() const;
  /// The words at these positions, from 0, in the sorted bag of `count` words from `least` to
  /// `most`.
  std::vector<Word> Select(std::span<const std::int64_t> ranks, std::int64_t count, Word least,
                           Word most) const;

 private:
  const Context& context_;
  keys::Partitions partitions_;
};

}  // namespace lakekey::profile
