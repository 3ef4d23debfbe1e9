#include "commands/profile/key_samples.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>

#include "base/distinct_sketch.h"
#include "base/tasks.h"
#include "keys/hash.h"
#include "keys/projection.h"

namespace lakekey::profile {
namespace {

constexpr std::int64_t kSampledRows = 8192;
constexpr std::size_t kBlockRows = 1024;

// The hashes of one combination that are under the threshold.
class Sampler {
 public:
  void Add(std::span<const std::uint64_t> hashes) {
    const std::scoped_lock lock(mutex_);
    hashes_.insert(hashes_.end(), hashes.begin(), hashes.end());
    if (std::ssize(hashes_) > 2 * kSampledRows) Compact();
  }

  KeySample Finish(double rate) {
    Compact();
    const auto seen = static_cast<double>(hashes_.size());
    // Five standard deviations of a Poisson count, measured at the bound.
    const double most = rate == 1 ? seen : std::pow(std::sqrt(seen + 6.25) + 2.5, 2);
    return {.distinct = seen / rate, .max_distinct = most / rate, .repeats = repeats_};
  }

 private:
  void Compact() {
    std::ranges::sort(hashes_);
    const auto surplus = std::ranges::unique(hashes_);
    repeats_ |= !surplus.empty();
    hashes_.erase(surplus.begin(), surplus.end());
  }

  std::mutex mutex_;
  std::vector<std::uint64_t> hashes_;
  bool repeats_ = false;
};

// A key's hash is the sum of its columns' hashes, so a column is hashed once for all combinations.
void SampleBatch(const arrow::RecordBatch& batch, std::span<const Combination> combinations,
                 std::span<const std::size_t> salts, std::uint64_t threshold,
                 std::span<Sampler> samplers) {
  const auto rows = static_cast<std::size_t>(batch.num_rows());
  std::vector<std::vector<std::uint64_t>> hashes;
  for (std::size_t i = 0; i < salts.size(); ++i) {
    keys::HashRows(std::span(batch.columns()).subspan(i, 1), hashes.emplace_back(rows));
    // Without a factor for each column, (1, 2) and (2, 1) would have the same sum.
    const std::uint64_t factor = MixBits(salts[i]) | 1;
    for (std::uint64_t& hash : hashes.back()) hash *= factor;
  }
  std::vector<std::uint64_t> sums(kBlockRows);
  for (std::size_t begin = 0; begin < rows; begin += kBlockRows) {
    const std::size_t count = std::min(kBlockRows, rows - begin);
    for (std::size_t k = 0; k < combinations.size(); ++k) {
      std::copy_n(&hashes[combinations[k].front()][begin], count, sums.begin());
      for (const std::size_t column : std::span(combinations[k]).subspan(1)) {
        const std::uint64_t* terms = &hashes[column][begin];
        for (std::size_t i = 0; i < count; ++i) sums[i] += terms[i];
      }
      std::size_t kept = 0;
      for (std::size_t i = 0; i < count; ++i) {
        if (sums[i] <= threshold) sums[kept++] = sums[i];
      }
      if (kept > 0) samplers[k].Add(std::span(sums).first(kept));
    }
  }
}

std::vector<KeySample> SampleInOnePass(const Context& context, const types::RowSource& source,
                                       const RowSet& rows, std::span<const std::string> columns,
                                       std::vector<Combination> combinations) {
  std::vector<std::size_t> used;
  std::vector<std::string> names;
  for (Combination& combination : combinations) {
    for (std::size_t& column : combination) {
      const auto place = static_cast<std::size_t>(std::ranges::find(used, column) - used.begin());
      if (place == used.size()) {
        used.push_back(column);
        names.push_back(columns[column]);
      }
      column = place;
    }
  }
  const double rate = std::min(1.0, kSampledRows / static_cast<double>(rows.Count()));
  const std::uint64_t threshold =
      rate == 1 ? UINT64_MAX : static_cast<std::uint64_t>(rate * 0x1p64);
  std::vector<Sampler> samplers(combinations.size());
  std::vector<std::atomic<std::int64_t>> nulls(used.size());
  keys::Projection(context, source, keys::Terms(names, types::View::kWritten))
      .ForEach(rows, "sampling keys", [&](const BatchPtr& batch, RowIds) {
        for (int i = 0; i < batch->num_columns(); ++i) {
          nulls[i] += batch->column(i)->ComputeLogicalNullCount();
        }
        SampleBatch(*batch, combinations, used, threshold, samplers);
      });
  std::vector<KeySample> samples(combinations.size());
  ParallelFor(context, samples.size(), [&](std::size_t k, std::size_t /*worker*/) {
    samples[k] = samplers[k].Finish(rate);
    for (const std::size_t column : combinations[k]) {
      samples[k].nulls = std::max(samples[k].nulls, nulls[column].load());
    }
  });
  return samples;
}

}  // namespace

std::vector<KeySample> SampleKeys(const Context& context, const types::RowSource& source,
                                  const RowSet& rows, std::span<const std::string> columns,
                                  std::span<const Combination> combinations) {
  const std::int64_t sampler_bytes = 4 * std::min(kSampledRows, rows.Count() + 1) * 8;
  const std::size_t step = context.memory_limit_bytes() / 2 / sampler_bytes;
  std::vector<KeySample> samples;
  for (std::size_t first = 0; first < combinations.size(); first += step) {
    const auto some = combinations.subspan(first, std::min(step, combinations.size() - first));
    std::ranges::copy(SampleInOnePass(context, source, rows, columns, {some.begin(), some.end()}),
                      std::back_inserter(samples));
  }
  return samples;
}

}  // namespace lakekey::profile
