#include "keys/key_sample.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <mutex>
#include <vector>

#include "base/error.h"
#include "keys/hash.h"
#include "keys/key_words.h"
#include "keys/nulls.h"
#include "keys/packed_keys.h"

namespace lakekey::keys {
namespace {

// Capture and recapture: the fewer keys there are, the more of them both runs have. Repeats within
// one run say little, since retries and sorting put the rows of a key close together.
std::int64_t EstimateDistinct(const std::array<std::vector<std::uint64_t>, 2>& runs,
                              std::int64_t rows) {
  const std::size_t sampled = runs[0].size() + runs[1].size();
  // A slot is part of a hash, with a bit for each run that has it.
  std::vector<std::uint32_t> slots(std::bit_ceil((2 * sampled) + 1));
  const std::size_t mask = slots.size() - 1;
  std::array<double, 2> distinct = {};
  double shared = 0;
  for (std::uint32_t run = 0; run < 2; ++run) {
    for (const std::uint64_t hash : runs[run]) {
      const std::uint32_t mark = static_cast<std::uint32_t>(hash >> 32) & ~3U;
      std::size_t at = hash & mask;
      while (slots[at] != 0 && (slots[at] & ~3U) != mark) at = (at + 1) & mask;
      if ((slots[at] & (run + 1)) != 0) continue;
      ++distinct[run];
      shared += slots[at] == 0 ? 0 : 1;
      slots[at] |= mark | (run + 1);
    }
  }
  if (sampled == 0) return rows;
  const double at_most =
      static_cast<double>(rows) * (distinct[0] + distinct[1]) / static_cast<double>(sampled);
  return static_cast<std::int64_t>(
      shared == 0 ? at_most : std::min(at_most, distinct[0] * distinct[1] / shared));
}

struct SampledBatch {
  std::vector<RowId> rows;
  std::vector<std::uint64_t> hashes;
};

// A majority vote in each bucket of hashes, which a key with a large share wins.
void FindCommonest(const std::map<RowId, SampledBatch>& batches, KeySample& sample) {
  struct Bucket {
    std::uint64_t hash = 0;
    std::int64_t votes = 0;
  };
  std::array<Bucket, 256> buckets = {};
  std::size_t sampled = 0;
  for (const auto& [first, batch] : batches) {
    sampled += batch.hashes.size();
    for (const std::uint64_t hash : batch.hashes) {
      Bucket& bucket = buckets[hash >> 56];
      if (bucket.votes == 0) bucket.hash = hash;
      bucket.votes += bucket.hash == hash ? 1 : -1;
    }
  }
  const Bucket best = std::ranges::max(buckets, {}, &Bucket::votes);
  for (const auto& [first, batch] : batches) {
    const auto found = std::ranges::find(batch.hashes, best.hash);
    if (found == batch.hashes.end()) continue;
    sample.commonest = batch.rows[found - batch.hashes.begin()];
    sample.commonest_share = static_cast<double>(best.votes) / static_cast<double>(sampled);
    return;
  }
}

// A reader gets to the start of a part soonest.
std::array<RowId, 2> StartsOfRuns(const types::RowSource& source) {
  const std::array<RowId, 2> places = {source.size() / 3, source.size() * 5 / 6};
  const auto start = [&](RowId row) { return source.parts()[source.PartOf(row)].first; };
  if (start(places[1]) < source.size() / 2) return {0, source.size() / 2};
  return {start(places[0]), start(places[1])};
}

}  // namespace

KeySample SampleKeys(const Projection& key, const RowSet& rows) {
  const std::int64_t count = rows.Count();
  if (count == 0) return {};
  const std::array<RowId, 2> starts = StartsOfRuns(key.source());
  const auto length = static_cast<RowId>(3 * std::sqrt(static_cast<double>(rows.size())));
  RowSet chosen(rows.size());
  for (const RowId start : starts) {
    rows.ForEach(start, std::min(start + length, rows.size()),
                 [&](RowId row) { chosen.AddUnsynchronized(row); });
  }

  const bool fits_word = FitsWord(*key.schema());
  const bool is_text = IsOneText(*key.schema());
  KeySample sample{.ascends = fits_word, .least = INT64_MAX, .greatest = INT64_MIN};
  std::int64_t texts = 0;
  std::int64_t uuids = 0;
  std::int64_t short_texts = 0;
  std::map<RowId, SampledBatch> batches;
  std::array<std::vector<std::uint64_t>, 2> runs;
  std::mutex mutex;
  const auto add = [&](const BatchPtr& keys, RowIds ids) {
    if (ids.empty()) return;
    std::vector<std::uint64_t> hashes(ids.size());
    HashRows(keys->columns(), hashes);
    std::vector<std::int64_t> buffer;
    const auto words = fits_word ? WordsOf(*keys, buffer) : std::span<const std::int64_t>();
    const bool has_nulls = MayHaveNulls(keys->columns());
    const std::scoped_lock lock(mutex);
    if (is_text) {
      texts += keys->num_rows() - keys->column(0)->ComputeLogicalNullCount();
      uuids += CountPackable(keys->column(0), Packing::kUuid);
      short_texts += CountPackable(keys->column(0), Packing::kShortText);
    }
    batches[ids.front()] = {{ids.begin(), ids.end()}, hashes};
    std::int64_t previous = INT64_MIN;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      runs[ids[i] < starts[1] ? 0 : 1].push_back(hashes[i]);
      if (!fits_word || (has_nulls && HasNull(keys->columns(), static_cast<std::int64_t>(i))))
        continue;
      sample.ascends &= previous <= words[i];
      previous = words[i];
      sample.least = std::min(sample.least, words[i]);
      sample.greatest = std::max(sample.greatest, words[i]);
    }
  };
  try {
    key.ForEach(chosen, "sampling keys", add);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) throw;
    return {.distinct_keys = count};
  }
  sample.distinct_keys = EstimateDistinct(runs, count);
  FindCommonest(batches, sample);
  if (is_text) sample.text_packing = uuids > short_texts ? Packing::kUuid : Packing::kShortText;
  sample.all_texts_pack = is_text && std::max(uuids, short_texts) == texts;
  return sample;
}

}  // namespace lakekey::keys
