#include "commands/diff/alignment.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "commands/diff/join_table.h"

namespace lakekey::diff {
namespace {

struct SampledKey {
  RowId row = 0;
  std::uint64_t hash = 0;
};

// The keys whose hash has none of the bits of `mask`, so that both sides pick the same. By row.
std::vector<SampledKey> SampleKeys(const Comparison& comparison, std::size_t side,
                                   const RowSet& rows, std::uint64_t mask) {
  std::mutex mutex;
  std::vector<SampledKey> sample;
  comparison.key(side).ForEach(rows, "sampling keys", [&](const BatchPtr& batch, RowIds ids) {
    const std::vector<std::uint64_t> hashes = HashKeys(comparison, batch);
    std::vector<SampledKey> picked;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if ((hashes[i] & mask) == 0) picked.push_back({ids[i], hashes[i]});
    }
    const std::scoped_lock lock(mutex);
    sample.insert(sample.end(), picked.begin(), picked.end());
  });
  std::ranges::sort(sample, {}, &SampledKey::row);
  return sample;
}

// By part of B and then of A, the sampled keys that closely follow the same key on both sides.
using Votes = std::map<std::size_t, std::map<std::size_t, std::int64_t>>;

Votes CountVotes(const Comparison& comparison, const Both<std::vector<SampledKey>>& samples) {
  constexpr std::size_t kMaxGap = 4;
  std::unordered_map<std::uint64_t, std::size_t> positions;
  for (const SampledKey& key : samples[kBefore]) positions.emplace(key.hash, positions.size());
  Votes votes;
  std::size_t shared = 0;
  std::size_t in_order = 0;
  std::size_t previous = 0;
  for (const SampledKey& key : samples[kAfter]) {
    const auto found = positions.find(key.hash);
    if (found == positions.end()) continue;
    ++shared;
    if (found->second - std::exchange(previous, found->second) > kMaxGap) continue;
    ++in_order;
    ++votes[comparison.source(kAfter).PartOf(key.row)]
           [comparison.source(kBefore).PartOf(samples[kBefore][found->second].row)];
  }
  return in_order * 2 > shared ? votes : Votes();
}

}  // namespace

std::vector<std::vector<Step>> AlignParts(const Comparison& comparison, const Both<RowSet>& rows) {
  constexpr std::int64_t kLeastRows = 1 << 18;
  constexpr std::uint64_t kMaxRowsPerSample = 512;
  const Context& context = comparison.context();
  const std::int64_t count = rows[kBefore].Count();
  if (count < kLeastRows && !context.stress().Forces("aligned")) return {};
  const std::uint64_t mask =
      std::min(kMaxRowsPerSample, std::bit_ceil<std::uint64_t>(count >> 14)) - 1;
  const Votes votes = CountVotes(comparison, {SampleKeys(comparison, kBefore, rows[kBefore], mask),
                                              SampleKeys(comparison, kAfter, rows[kAfter], mask)});

  // In the order of A, so that the steps which share a part of it follow each other.
  std::vector<std::pair<std::size_t, std::size_t>> order;
  std::int64_t total = 0;
  for (const auto& [after, counts] : votes) {
    using Count = std::pair<const std::size_t, std::int64_t>;
    order.emplace_back(std::ranges::max_element(counts, {}, &Count::second)->first, after);
    for (const auto& [before, number] : counts) total += number;
  }
  std::ranges::sort(order);
  std::vector<std::vector<Step>> tasks(std::min<std::size_t>(context.threads(), order.size()));
  // Each part of A goes to the task that has most use for it.
  std::map<std::size_t, std::vector<std::int64_t>> claims;
  std::int64_t done = 0;
  for (const auto& [main_part, after] : order) {
    const auto task = static_cast<std::size_t>(done * std::ssize(tasks) / total);
    tasks[task].push_back({after});
    for (const auto& [before, number] : votes.at(after)) {
      claims.try_emplace(before, tasks.size()).first->second[task] += number;
      done += number;
    }
  }
  for (std::size_t task = 0; task < tasks.size(); ++task) {
    for (Step& step : tasks[task]) {
      for (const auto& [before, number] : votes.at(step.after)) {
        const std::vector<std::int64_t>& claim = claims.at(before);
        if (&*std::ranges::max_element(claim) == &claim[task]) step.before.push_back(before);
      }
    }
  }
  return tasks;
}

}  // namespace lakekey::diff
