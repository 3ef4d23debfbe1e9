#include "keys/dense_keys.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "keys/key_words.h"

namespace lakekey::keys {
namespace {

struct NotDense {};

constexpr std::uint64_t kMaxValuesPerRow = 8;

// The values that have a bit. The arithmetic wraps, so any word is either inside or outside.
struct ValueRange {
  std::uint64_t first;
  std::uint64_t size;
};

// Keys without gaps all lie within `rows` of any sampled one.
ValueRange RangeAround(const KeySample& sample, std::int64_t rows) {
  const auto least = static_cast<std::uint64_t>(sample.least);
  const auto margin = static_cast<std::uint64_t>(rows);
  const std::uint64_t span = static_cast<std::uint64_t>(sample.greatest) - least;
  return {least - margin, std::min(span, kMaxValuesPerRow * margin) + (2 * margin) + 1};
}

}  // namespace

bool LooksDense(const Context& context, const KeySample& sample, std::int64_t rows) {
  const std::uint64_t span =
      static_cast<std::uint64_t>(sample.greatest) - static_cast<std::uint64_t>(sample.least);
  const auto bitmap_bytes = static_cast<std::int64_t>(RangeAround(sample, rows).size / 8);
  // Each thread has a bitmap. Together they must take less than partitions would.
  return sample.least <= sample.greatest && span < kMaxValuesPerRow * rows &&
         bitmap_bytes * (context.threads() + 1) <
             std::min(context.memory_limit_bytes() / 2, 8 * rows);
}

std::optional<DuplicateCandidates> FilterByBitmap(const Context& context, const Projection& key,
                                                  const RowSet& rows, const KeySample& sample,
                                                  bool is_forced) {
  const ValueRange range = RangeAround(sample, rows.Count());
  const auto bits = static_cast<RowId>(range.size);
  DuplicateCandidates found{RowSet(rows.size()), RowSet(rows.size())};
  RowSet twice(bits);
  std::vector<RowSet> seen(context.threads());
  std::atomic<std::int64_t> read = 0;
  std::atomic<std::int64_t> unusual = 0;
  std::atomic<bool> has_repeats = false;
  const auto mark = [&](std::span<const std::int64_t> words, RowIds ids, std::size_t worker) {
    RowSet& own = seen[worker];
    if (own.size() == 0) own = RowSet(bits);
    std::int64_t repeats = 0;
    std::int64_t outside = 0;
    const auto [first, size] = range;
    for (std::size_t i = 0; i < words.size(); ++i) {
      const std::uint64_t value = static_cast<std::uint64_t>(words[i]) - first;
      if (value >= size) [[unlikely]] {
        found.candidates.Add(ids[i]);
        ++outside;
      } else if (!own.InsertUnsynchronized(static_cast<RowId>(value))) [[unlikely]] {
        twice.Add(static_cast<RowId>(value));
        ++repeats;
      }
    }
    if (repeats > 0) has_repeats = true;
    constexpr std::int64_t kRowsPerUnusual = 256;
    const std::int64_t allowed = ((read += std::ssize(words)) / kRowsPerUnusual) + 16;
    const std::int64_t so_far = unusual += repeats + outside;
    if (so_far > allowed && !is_forced) throw NotDense();
  };
  try {
    ForEachWord(key, rows, "reading dense keys", found.null_keys, mark);
  } catch (const NotDense&) {
    return std::nullopt;
  }

  std::erase_if(seen, [](const RowSet& set) { return set.size() == 0; });
  for (std::size_t i = 1; i < seen.size(); ++i) {
    if (seen[i].Intersects(seen[0])) {
      twice.AddAll(seen[i].Intersection(seen[0]));
      has_repeats = true;
    }
    if (i + 1 < seen.size()) seen[0].AddAll(seen[i]);
  }
  if (!has_repeats) return found;
  ForEachWord(key, rows, "finding repeated keys", found.null_keys,
              [&](std::span<const std::int64_t> words, RowIds ids, std::size_t /*worker*/) {
                found.candidates.AddWhere(ids, [&](std::size_t i) {
                  const std::uint64_t value = static_cast<std::uint64_t>(words[i]) - range.first;
                  return value < range.size && twice.Contains(static_cast<RowId>(value));
                });
              });
  return found;
}

}  // namespace lakekey::keys
