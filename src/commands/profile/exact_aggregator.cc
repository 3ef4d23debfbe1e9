#include "commands/profile/exact_aggregator.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

#include "base/packing.h"
#include "base/ranges.h"
#include "base/tasks.h"

namespace lakekey::profile {
namespace {

constexpr int kBucketBits = 12;
constexpr std::int64_t kMaxCollected = std::int64_t{1} << (kBucketBits + 1);

int BitWidth(WideWord word) {
  const auto high = static_cast<std::uint64_t>(word >> 64);
  return static_cast<int>(high != 0 ? 64 + std::bit_width(high)
                                    : std::bit_width(static_cast<std::uint64_t>(word)));
}

template <typename Word, typename Visit>
void ForEachWord(const keys::Partitions& partitions, std::size_t partition, Visit visit) {
  partitions.ForEachPage(partition, [&](std::string_view page) {
    for (std::size_t at = 0; at < page.size(); at += sizeof(Word)) visit(Load<Word>(&page[at]));
  });
}

// An open-addressing hash set, in which zero marks an empty slot.
template <typename Word>
class alignas(64) WordSet {
 public:
  void Reset(std::size_t expected) {
    constexpr std::size_t kMaxStartingSlots = 1 << 17;
    slots_.assign(std::bit_ceil(std::clamp<std::size_t>(expected * 3, 4, kMaxStartingSlots)), 0);
    used_ = 0;
    has_zero_ = false;
  }

  void Add(Word word) {
    has_zero_ |= word == 0;
    Word& slot = Find(word);
    used_ += slot != word ? 1 : 0;
    slot = word;
    if (used_ * 2 <= slots_.size()) return;
    for (const Word old : std::exchange(slots_, std::vector<Word>(slots_.size() * 2))) {
      Find(old) = old;
    }
  }

  std::size_t size() const { return used_ + (has_zero_ ? 1 : 0); }

 private:
  // The top bits of the hash chose the partition, and the lowest 16 the sub-partition.
  Word& Find(Word word) {
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = (HashWord(word) >> 16) & mask;
    while (std::min(slots_[at], slots_[at] ^ word) != 0) at = (at + 1) & mask;
    return slots_[at];
  }

  std::vector<Word> slots_;
  std::size_t used_ = 0;
  bool has_zero_ = false;
};

// A range of values that is known to hold the word of a wanted rank.
template <typename Word>
struct RankRange {
  Word least;
  Word most;
  std::int64_t count;
  std::int64_t rank;  ///< Among the words in the range.
};

// Collects a range in one pass: its words if they are few, or else their histogram.
template <typename Word>
class alignas(64) RangeHistogram {
 public:
  explicit RangeHistogram(const RankRange<Word>& target)
      : least_(target.least),
        width_(target.most - target.least),
        shift_(std::max(0, BitWidth(width_) - kBucketBits)),
        lowest_(width_),
        buckets_(target.count > kMaxCollected ? 1 << kBucketBits : 0) {}

  void Add(Word word) {
    const Word offset = word - least_;
    if (offset > width_) return;
    if (buckets_.empty()) {
      words_.push_back(word);
      return;
    }
    ++buckets_[static_cast<std::size_t>(offset >> shift_)];
    lowest_ = std::min(lowest_, offset);
    highest_ = std::max(highest_, offset);
  }

  void Merge(const RangeHistogram& other) {
    words_.insert(words_.end(), other.words_.begin(), other.words_.end());
    std::ranges::transform(buckets_, other.buckets_, buckets_.begin(), std::plus());
    lowest_ = std::min(lowest_, other.lowest_);
    highest_ = std::max(highest_, other.highest_);
  }

  void Narrow(RankRange<Word>& target) {
    if (buckets_.empty()) {
      std::ranges::nth_element(words_, words_.begin() + target.rank);
      target.least = target.most = words_[target.rank];
      return;
    }
    std::size_t bucket = 0;
    for (; target.rank >= buckets_[bucket]; ++bucket) target.rank -= buckets_[bucket];
    const Word begin = Word{bucket} << shift_;
    target.count = buckets_[bucket];
    target.least = least_ + std::max(begin, lowest_);
    target.most = least_ + std::min(begin | ((Word{1} << shift_) - 1), highest_);
  }

 private:
  Word least_;
  Word width_;
  int shift_;
  Word lowest_;
  Word highest_ = 0;
  std::vector<std::int64_t> buckets_;
  std::vector<Word> words_;
};

}  // namespace

template <typename Word>
void ExactAggregator<Word>::Add(std::size_t worker, std::span<const Word> words) {
  keys::Partitions::Writer& writer = partitions_.writer(worker);
  for (const Word word : words) Store(writer.Append(HashWord(word), sizeof(Word)), word);
}

template <typename Word>
std::int64_t ExactAggregator<Word>::CountDistinct() const {
  std::vector<WordSet<Word>> sets(context_.threads());
  const std::size_t room = partitions_.worker_bytes() / sizeof(Word) / 6;
  std::atomic<std::size_t> distinct = 0;
  ParallelFor(context_, partitions_.count(), [&](std::size_t partition, std::size_t worker) {
    WordSet<Word>& set = sets[worker];
    keys::SplitUntilItFits([&](keys::HashRange range, bool last) {
      const std::size_t most = last ? SIZE_MAX : room;
      set.Reset(std::min(room, partitions_.Bytes(partition) / sizeof(Word)));
      ForEachWord<Word>(partitions_, partition, [&](Word word) {
        if (set.size() <= most && range.Contains(HashWord(word))) set.Add(word);
      });
      if (set.size() <= most) distinct += set.size();
      return set.size() <= most;
    });
  });
  return static_cast<std::int64_t>(distinct);
}

// Each pass narrows every range by kBucketBits. Two ranges are the same or do not overlap.
template <typename Word>
std::vector<Word> ExactAggregator<Word>::Select(std::span<const std::int64_t> ranks,
                                                std::int64_t count, Word least, Word most) const {
  std::vector<RankRange<Word>> targets;
  for (const std::int64_t rank : ranks) targets.push_back({least, most, count, rank});
  while (true) {
    std::vector<RankRange<Word>> open = targets;
    std::erase_if(open, [](const RankRange<Word>& target) { return target.least == target.most; });
    if (open.empty()) break;
    std::ranges::sort(open, {}, &RankRange<Word>::least);
    open.erase(std::ranges::unique(open, {}, &RankRange<Word>::least).begin(), open.end());
    std::vector<Word> borders;
    for (std::size_t i = 1; i < open.size(); ++i) borders.push_back(open[i].least);
    const auto range_of = [&](Word word) {
      return std::ranges::count_if(borders, [word](Word border) { return word >= border; });
    };

    std::vector counts(context_.threads(),
                       std::vector<RangeHistogram<Word>>(open.begin(), open.end()));
    ParallelFor(context_, partitions_.count(), [&](std::size_t partition, std::size_t worker) {
      RangeHistogram<Word>* own = counts[worker].data();
      ForEachWord<Word>(partitions_, partition, [&](Word word) { own[range_of(word)].Add(word); });
    });
    for (std::size_t worker = 1; worker < counts.size(); ++worker) {
      for (std::size_t i = 0; i < open.size(); ++i) counts[0][i].Merge(counts[worker][i]);
    }
    for (RankRange<Word>& target : targets) {
      if (target.least != target.most) counts[0][range_of(target.least)].Narrow(target);
    }
  }
  return Map(targets, &RankRange<Word>::least);
}

template class ExactAggregator<std::uint64_t>;
template class ExactAggregator<WideWord>;

}  // namespace lakekey::profile
