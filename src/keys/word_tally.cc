#include "keys/word_tally.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "base/memory.h"
#include "base/tasks.h"

namespace lakekey::keys {
namespace {

struct TallyFull {};

// The threads' tables are merged in ranges of keys that share this many top bits.
constexpr int kRangeBits = 8;

// An empty slot is all zeros.
template <std::size_t kWords>
struct TallyEntry {
  PackedKey<kWords> key;
  std::uint32_t rows;
  std::uint32_t inverted_first;

  Group group() const { return {.rows = rows, .first = ~inverted_first}; }
};

// Linear probing from the top bits of the key, with the entries in the slots.
template <std::size_t kWords>
class alignas(64) Tally {
 public:
  using Key = PackedKey<kWords>;
  using Entry = TallyEntry<kWords>;

  static std::size_t SlotsFor(std::size_t keys) {
    return std::bit_ceil(std::max<std::size_t>(keys * 7 / 4, 4 << kRangeBits));
  }

  std::size_t keys() const { return keys_; }
  std::span<Entry> slots() const { return {memory_.data<Entry>(), size_}; }

  // Empties the table, and leaves room for that many keys.
  void Reset(std::size_t keys) {
    size_ = SlotsFor(keys);
    shift_ = 64 - std::countr_zero(size_);
    keys_ = 0;
    if (memory_.size() < size_ * sizeof(Entry)) {
      memory_ = MappedMemory(size_ * sizeof(Entry));
    } else {
      std::ranges::fill(slots(), Entry{});
    }
  }

  void Reserve(std::size_t keys, std::size_t max_bytes) {
    if (SlotsFor(keys) <= size_) return;
    if (SlotsFor(keys) * sizeof(Entry) > max_bytes) throw TallyFull();
    const Tally old = std::exchange(*this, {});
    Reset(keys);
    for (const Entry& entry : old.slots()) {
      if (entry.rows > 0) Add(entry);
    }
  }

  // The slot of a key, or the empty one where it belongs.
  Entry& Find(const Key& key) const { return Find(slots(), shift_, key); }

  void Add(const Entry& more) { keys_ += Merge(Find(more.key), more); }

  // The table is larger than the cache, so the slots that a key will try are fetched ahead.
  void Add(std::span<const Key> keys, RowIds rows) {
    constexpr std::size_t kAhead = 128;
    const std::span<Entry> all = slots();
    const int shift = shift_;
    const auto fetch = [&](const Key& key) {
      const std::size_t home = key[0] >> shift;
      __builtin_prefetch(&all[home], 1);
      __builtin_prefetch(&all[(home + 2) & (all.size() - 1)], 1);
    };
    std::ranges::for_each(keys.first(std::min(kAhead, keys.size())), fetch);
    std::size_t added = 0;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (i + kAhead < keys.size()) fetch(keys[i + kAhead]);
      added += Merge(Find(all, shift, keys[i]), {keys[i], 1, ~static_cast<std::uint32_t>(rows[i])});
    }
    keys_ += added;
  }

  // Appends the entries of a range, with the bits that they share rotated away.
  void CollectRange(std::size_t range, std::vector<Entry>& out) const {
    if (size_ == 0) return;
    const std::span<const Entry> all = slots();
    const std::size_t width = size_ >> kRangeBits;
    for (std::size_t at = range * width;; ++at) {
      Entry entry = all[at & (size_ - 1)];
      if (entry.rows == 0 && at >= (range + 1) * width) return;
      if (entry.rows == 0 || entry.key[0] >> (64 - kRangeBits) != range) continue;
      entry.key[0] = std::rotl(entry.key[0], kRangeBits);
      out.push_back(entry);
    }
  }

 private:
  // One test for "empty or the same": which of the two it is cannot be predicted.
  static Entry& Find(std::span<Entry> all, int shift, const Key& key) {
    std::size_t at = key[0] >> shift;
    while ((Difference(all[at].key, key) & (0 - std::uint64_t{all[at].rows != 0})) != 0)
        [[unlikely]] {
      at = (at + 1) & (all.size() - 1);
    }
    return all[at];
  }

  // Returns 1 for a new key.
  static std::size_t Merge(Entry& entry, const Entry& more) {
    const std::uint32_t before = entry.rows;
    entry.key = more.key;
    entry.rows = before + more.rows;
    entry.inverted_first = std::max(entry.inverted_first, more.inverted_first);
    return before == 0 ? 1 : 0;
  }

  MappedMemory memory_;
  std::size_t size_ = 0;
  std::size_t keys_ = 0;
  int shift_ = 0;
};

template <std::size_t kWords>
void KeepWorst(std::vector<TallyEntry<kWords>>& entries, std::size_t count) {
  if (entries.size() <= count) return;
  std::ranges::partial_sort(entries, entries.begin() + static_cast<std::ptrdiff_t>(count), IsWorse,
                            &TallyEntry<kWords>::group);
  entries.resize(count);
}

// Adds up the threads' tables, and returns the `examples` worst of the repeated keys.
template <std::size_t kWords>
std::vector<TallyEntry<kWords>> MergeTallies(const Context& context,
                                             const std::vector<Tally<kWords>>& tallies,
                                             std::size_t examples, WordCounts& counts) {
  using Entry = TallyEntry<kWords>;
  std::vector<Tally<kWords>> sums(context.threads());
  std::vector<Entry> worst;
  std::mutex mutex;
  ParallelFor(context, 1 << kRangeBits, [&](std::size_t range, std::size_t worker) {
    std::vector<Entry> entries;
    for (const Tally<kWords>& tally : tallies) tally.CollectRange(range, entries);
    Tally<kWords>& sum = sums[worker];
    sum.Reset(entries.size());
    std::int64_t rows = 0;
    for (const Entry& entry : entries) {
      sum.Add(entry);
      rows += entry.rows;
    }
    entries.resize(sum.keys() + 1);
    std::size_t repeated = 0;
    for (const Entry& entry : sum.slots()) {
      entries[repeated] = entry;
      repeated += entry.rows > 1 ? 1 : 0;
    }
    entries.resize(repeated);
    KeepWorst(entries, examples);
    for (Entry& entry : entries) entry.key[0] = std::rotr(entry.key[0], kRangeBits);
    const std::scoped_lock lock(mutex);
    counts.repeated_keys += static_cast<std::int64_t>(repeated);
    counts.surplus_rows += rows - static_cast<std::int64_t>(sum.keys());
    worst.insert(worst.end(), entries.begin(), entries.end());
    if (worst.size() > 2 * examples) KeepWorst(worst, examples);
  });
  KeepWorst(worst, examples);
  return worst;
}

// Reads again for the earliest rows of some keys, in growing stretches. Keys with many rows have
// them soon.
template <std::size_t kWords>
void OfferWithRows(const PackedReader<kWords>& reader, const RowSet& rows,
                   const std::vector<TallyEntry<kWords>>& entries, WorstKeys& worst) {
  std::vector<KeyRows> keys;
  Tally<kWords> numbers;  // An entry's `rows` is its place in `keys`, from 1.
  numbers.Reset(entries.size());
  for (const TallyEntry<kWords>& entry : entries) {
    keys.push_back({entry.group()});
    numbers.Add({entry.key, static_cast<std::uint32_t>(keys.size()), 0});
  }
  std::mutex mutex;
  for (RowId end = 0, length = (rows.size() / 256) + 1; end < rows.size(); length *= 4) {
    RowId begin = rows.size();
    for (const auto& [group, earliest] : keys) {
      if (std::ssize(earliest) < std::min<std::int64_t>(group.rows, kRowsShown))
        begin = std::min(begin, std::max(group.first, end));
    }
    if (begin == rows.size()) break;
    end = std::min(begin + length, rows.size());
    RowSet stretch(rows.size());
    stretch.AddRange(begin, end);
    stretch.KeepOnly(rows);
    reader.ForEach(stretch, "finding examples", [&](auto packed, RowIds ids, std::size_t) {
      for (std::size_t i = 0; i < packed.size(); ++i) {
        const std::uint32_t number = numbers.Find(packed[i]).rows;
        if (number == 0) continue;
        const std::scoped_lock lock(mutex);
        KeepEarliest(keys[number - 1].rows, ids[i]);
      }
    });
  }
  for (KeyRows& key : keys) worst.Offer(std::move(key));
}

// A table and the smaller one that it grows from must both fit.
std::size_t MaxTallyBytes(const Context& context) {
  return context.stress().spill ? 48 << 10 : context.memory_limit_bytes() / 3 / context.threads();
}

template <std::size_t kWords>
std::optional<WordCounts> TallyKeys(const Context& context, const Projection& key, Packing packing,
                                    const RowSet& rows, std::size_t expected_keys,
                                    WorstKeys& worst) {
  WordCounts counts{.unpacked = {RowSet(rows.size()), RowSet(rows.size())}};
  const PackedReader<kWords> reader(key, packing, counts.unpacked);
  // Beyond this the sample was wrong, and partitions take less.
  const std::size_t worthwhile_bytes =
      ((2 * rows.Count() / context.threads()) + (1 << 16)) * sizeof(TallyEntry<kWords>);
  const std::size_t max_bytes = std::min(MaxTallyBytes(context), worthwhile_bytes);
  std::vector<Tally<kWords>> tallies(context.threads());
  try {
    reader.ForEach(rows, "tallying keys", [&](auto keys, RowIds ids, std::size_t worker) {
      Tally<kWords>& tally = tallies[worker];
      tally.Reserve(std::max(expected_keys, tally.keys() + keys.size()), max_bytes);
      tally.Add(keys, ids);
    });
  } catch (const TallyFull&) {
    return std::nullopt;
  }
  OfferWithRows(reader, rows, MergeTallies(context, tallies, worst.count(), counts), worst);
  return counts;
}

}  // namespace

bool TalliesFit(const Context& context, Packing packing, std::int64_t keys, std::int64_t rows) {
  const std::size_t entry_bytes =
      packing == Packing::kWord ? sizeof(TallyEntry<1>) : sizeof(TallyEntry<2>);
  const std::size_t slots = Tally<1>::SlotsFor(keys);
  return std::cmp_less(slots * context.threads(), rows * 3 / 4) &&
         slots * entry_bytes <= MaxTallyBytes(context);
}

std::optional<WordCounts> TallyWords(const Context& context, const Projection& key, Packing packing,
                                     const RowSet& rows, std::int64_t expected_keys,
                                     WorstKeys& worst) {
  return (packing == Packing::kWord ? TallyKeys<1> : TallyKeys<2>)(context, key, packing, rows,
                                                                   expected_keys, worst);
}

}  // namespace lakekey::keys
