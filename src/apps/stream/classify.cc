#include <arrow/record_batch.h>

#include <algorithm>
#include <numeric>

#include "apps/stream/batch_builder.h"
#include "base/packing.h"
#include "base/tasks.h"
#include "keys/encoding.h"
#include "keys/hash.h"

namespace lakekey::stream {
namespace {

struct Row {
  std::uint32_t hash;
  std::uint32_t number;
  std::string_view key;
};

// Sorts by hash and then by key. Hashes are uniform, so one radix pass leaves little to sort.
std::vector<Row> SortedRows(const Context& context, std::span<const keys::EncodedRows> chunks) {
  constexpr int kBits = 14;
  std::vector<std::uint32_t> hashes;
  std::vector<std::uint32_t> ends((1 << kBits) + 1);
  for (const keys::EncodedRows& keys : chunks) {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      hashes.push_back(static_cast<std::uint32_t>(keys::HashBytes(keys[i])));
      ++ends[(hashes.back() >> (32 - kBits)) + 1];
    }
  }
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<Row> rows(hashes.size());
  std::uint32_t number = 0;
  for (const keys::EncodedRows& keys : chunks) {
    for (std::size_t i = 0; i < keys.size(); ++i, ++number)
      rows[ends[hashes[number] >> (32 - kBits)]++] = {hashes[number], number, keys[i]};
  }
  ParallelFor(context, 1 << kBits, [&](std::size_t bucket, std::size_t /*worker*/) {
    std::sort(rows.begin() + (bucket == 0 ? 0 : ends[bucket - 1]), rows.begin() + ends[bucket],
              [](const Row& a, const Row& b) {
                return a.hash != b.hash ? a.hash < b.hash : a.key < b.key;
              });
  });
  return rows;
}

// Fills in the distinct keys, and returns which of them each row has.
std::vector<std::uint32_t> FindDistinct(const Context& context, std::span<const Chunk> chunks,
                                        Classified& classified) {
  std::vector<keys::EncodedRows> encoded(chunks.size());
  ParallelFor(context, chunks.size(), [&](std::size_t i, std::size_t /*worker*/) {
    encoded[i] = {chunks[i].key->columns(), chunks[i].key->num_rows()};
  });
  const std::vector<Row> rows = SortedRows(context, encoded);
  std::size_t bytes = 0;
  for (const Row& row : rows) bytes += KeyStore::kPrefixBytes + row.key.size();
  classified.bytes.resize(bytes);
  classified.keys.reserve(rows.size());
  std::vector<std::uint32_t> key_of(rows.size());
  char* out = classified.bytes.data();
  for (std::size_t i = 0; i < rows.size(); ++i) {
    __builtin_prefetch(rows[std::min(i + 16, rows.size() - 1)].key.data());
    if (i == 0 || rows[i].hash != rows[i - 1].hash || rows[i].key != rows[i - 1].key) {
      char* const begin = out;
      out = CopyBytes(rows[i].key, KeyStore::PutPrefix(rows[i].hash, out));
      classified.keys.emplace_back(begin, out);
    }
    key_of[rows[i].number] = static_cast<std::uint32_t>(classified.keys.size() - 1);
  }
  return key_of;
}

}  // namespace

Classified ClassifyRows(const Context& context, const KeyStore& store, StreamState& state,
                        std::span<Chunk> chunks, Instant now, bool emits_late) {
  Classified classified;
  const std::vector<std::uint32_t> key_of = FindDistinct(context, chunks, classified);
  classified.times = store.Find(classified.keys);
  std::vector<bool> has_changed(classified.keys.size());
  Window& window = state.window;

  std::size_t row = 0;
  for (Chunk& chunk : chunks) {
    for (std::size_t i = 0; i < chunk.outcomes.size(); ++i, ++row) {
      __builtin_prefetch(&classified.times[key_of[std::min(row + 16, key_of.size() - 1)]]);
      if (chunk.outcomes[i] != RowOutcome::kNew) continue;
      Times& times = classified.times[key_of[row]];
      const Instant last = times.empty() ? kNever : LastOf(times);
      const Instant time = chunk.times.empty() ? now : chunk.times[i];
      const bool is_retained = time > window.cutoff;
      const Window::Event event{classified.keys[key_of[row]], time,
                                chunk.partitions.empty() ? 0 : chunk.partitions[i]};
      const RowOutcome outcome = chunk.outcomes[i] = window.Classify(event, now, emits_late, times);
      if (!is_retained || outcome == RowOutcome::kDuplicate ||
          (outcome == RowOutcome::kLate && !emits_late))
        continue;
      has_changed[key_of[row]] = true;
      if (time < last) continue;
      // In a long batch, expired times would fill the histogram and make it coarse.
      state.histogram.Expire(window.cutoff);
      if (last > window.cutoff) state.histogram.Add(last, -1);
      state.histogram.Add(time, 1);
    }
  }
  for (std::size_t key = 0; key < has_changed.size(); ++key) {
    if (!has_changed[key]) classified.times[key].clear();
  }
  state.histogram.Expire(window.cutoff);
  return classified;
}

}  // namespace lakekey::stream
