#include <arrow/record_batch.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "apps/stream/batch_builder.h"
#include "base/memory.h"
#include "base/packing.h"
#include "base/tasks.h"
#include "keys/encoding.h"
#include "keys/hash.h"

namespace lakekey::stream {
namespace {

// How many rows ahead a loop fetches what it will need.
constexpr std::size_t kPrefetchRows = 16;

struct Row {
  std::uint32_t hash;
  std::uint32_t number;
  std::string_view key;

  bool HasKeyOf(const Row& other) const { return hash == other.hash && key == other.key; }
};

struct HashedKeys {
  keys::EncodedRows keys;
  std::vector<std::uint32_t> hashes;
};

// The rows whose hashes start with the same byte, and the sizes of their distinct keys.
struct Partition {
  std::span<Row> rows;
  std::size_t keys = 0;
  std::size_t bytes = 0;
};
constexpr int kPartitionShift = 24;
using Partitions = std::array<Partition, 1 << (32 - kPartitionShift)>;

HashedKeys HashKeys(const arrow::RecordBatch& key) {
  HashedKeys hashed{{key.columns(), key.num_rows()}, std::vector<std::uint32_t>(key.num_rows())};
  for (std::size_t i = 0; i < hashed.hashes.size(); ++i)
    hashed.hashes[i] = static_cast<std::uint32_t>(keys::HashBytes(hashed.keys[i]));
  return hashed;
}

Partitions PartitionRows(std::span<const HashedKeys> chunks, Row* rows) {
  std::array<std::size_t, Partitions().size()> sizes = {};
  for (const HashedKeys& chunk : chunks) {
    for (const std::uint32_t hash : chunk.hashes) ++sizes[hash >> kPartitionShift];
  }
  Partitions partitions;
  std::array<Row*, Partitions().size()> next = {};
  for (std::size_t i = 0; i < partitions.size(); rows += sizes[i++])
    partitions[i].rows = {next[i] = rows, sizes[i]};
  std::uint32_t number = 0;
  for (const auto& [keys, hashes] : chunks) {
    for (std::size_t i = 0; i < hashes.size(); ++i) {
      Row* row = next[hashes[i] >> kPartitionShift]++;
      __builtin_prefetch(row + 4, 1);
      *row = {hashes[i], number++, keys[i]};
    }
  }
  return partitions;
}

// Sorts by hash and then by key. Hashes are uniform, so a radix pass leaves little to sort.
void SortPartition(Partition& partition) {
  const std::span<Row> rows = partition.rows;
  if (rows.empty()) return;
  const int bits = std::min<int>(std::bit_width(rows.size()), 16);
  const auto bucket = [bits](const Row& row) {
    return (row.hash << (32 - kPartitionShift)) >> (32 - bits);
  };
  const std::vector<Row> unsorted(rows.begin(), rows.end());
  std::vector<std::uint32_t> ends((std::size_t{1} << bits) + 1);
  for (const Row& row : unsorted) ++ends[bucket(row) + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  for (const Row& row : unsorted) rows[ends[bucket(row)]++] = row;
  std::uint32_t begin = 0;
  for (const std::uint32_t end : ends) {
    if (end > begin + 1) {
      std::sort(rows.begin() + begin, rows.begin() + end, [](const Row& a, const Row& b) {
        return a.hash != b.hash ? a.hash < b.hash : a.key < b.key;
      });
    }
    begin = end;
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (i > 0 && rows[i].HasKeyOf(rows[i - 1])) continue;
    ++partition.keys;
    partition.bytes += KeyStore::kPrefixBytes + rows[i].key.size();
  }
}

// Fills in the distinct keys, and returns which of them each row has.
std::vector<std::uint32_t> FindDistinct(const Context& context, std::span<const Chunk> chunks,
                                        Classified& classified) {
  std::vector<HashedKeys> hashed(chunks.size());
  ParallelFor(context, chunks.size(),
              [&](std::size_t i, std::size_t /*worker*/) { hashed[i] = HashKeys(*chunks[i].key); });
  std::size_t count = 0;
  for (const HashedKeys& chunk : hashed) count += chunk.hashes.size();
  classified.keys.clear();
  if (count == 0) return {};
  const MappedMemory memory((count + kPrefetchRows) * sizeof(Row));
  Partitions partitions = PartitionRows(hashed, memory.data<Row>());
  ParallelFor(context, partitions.size(),
              [&](std::size_t i, std::size_t /*worker*/) { SortPartition(partitions[i]); });

  // The sizes become the places at which each partition starts.
  std::size_t keys = 0;
  std::size_t bytes = 0;
  for (Partition& partition : partitions) {
    keys += std::exchange(partition.keys, keys);
    bytes += std::exchange(partition.bytes, bytes);
  }
  if (classified.bytes.size() < bytes) {
    classified.bytes = {};
    classified.bytes = MappedMemory(bytes + (bytes / 8));
  }
  classified.keys.resize(keys);
  std::vector<std::uint32_t> key_of(count);
  ParallelFor(context, partitions.size(), [&](std::size_t index, std::size_t /*worker*/) {
    auto [rows, key, offset] = partitions[index];
    char* out = classified.bytes.data() + offset;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const Row& later = rows[std::min(i + kPrefetchRows, rows.size() - 1)];
      __builtin_prefetch(later.key.data());
      __builtin_prefetch(later.key.data() + later.key.size());
      __builtin_prefetch(&key_of[later.number], 1);
      if (i == 0 || !rows[i].HasKeyOf(rows[i - 1])) {
        char* const begin = out;
        out = CopyBytes(rows[i].key, KeyStore::PutPrefix(rows[i].hash, out));
        classified.keys[key++] = {begin, out};
      }
      key_of[rows[i].number] = static_cast<std::uint32_t>(key - 1);
    }
  });
  return key_of;
}

// Changes a histogram as its own functions would, but remembers where its buckets are, since a
// search of its tree costs more than all else that is done for a row.
class HistogramUpdater {
 public:
  explicit HistogramUpdater(KeyHistogram& histogram) : histogram_(histogram) {}

  void Expire(Instant cutoff) {
    if (!histogram_.keys.empty() && histogram_.keys.begin()->first > cutoff) return;
    histogram_.Expire(cutoff);
    ++generation_;
  }

  void Add(Instant time, std::int64_t count) {
    const Instant width = histogram_.bucket_width;
    const Instant end = histogram_.BucketOf(time);
    const int shift = std::countr_zero(static_cast<std::uint64_t>(width));
    Bucket& bucket = buckets_[static_cast<std::uint64_t>(end >> shift) % buckets_.size()];
    if (bucket.generation == generation_ && bucket.end == end && *bucket.keys + count > 0) {
      *bucket.keys += count;
      return;
    }
    std::int64_t* keys = histogram_.Add(time, count);
    if (keys == nullptr) {
      ++generation_;
    } else {
      bucket = {generation_, end, keys};
    }
  }

 private:
  struct Bucket {
    std::int64_t generation = 0;
    Instant end = 0;
    std::int64_t* keys = nullptr;
  };

  KeyHistogram& histogram_;
  std::vector<Bucket> buckets_ = std::vector<Bucket>(4096);
  std::int64_t generation_ = 1;  // Changes whenever a bucket may have gone.
};

}  // namespace

void ClassifyRows(const Context& context, KeyStore& store, StreamState& state,
                  std::span<Chunk> chunks, Instant now, bool emits_late, Classified& classified) {
  const std::vector<std::uint32_t> key_of = FindDistinct(context, chunks, classified);
  store.Find(classified.keys, classified.times);
  std::vector<bool> has_changed(classified.keys.size());
  Window& window = state.window;
  HistogramUpdater histogram(state.histogram);

  std::size_t row = 0;
  for (Chunk& chunk : chunks) {
    for (std::size_t i = 0; i < chunk.outcomes.size(); ++i, ++row) {
      const std::uint32_t later = key_of[std::min(row + kPrefetchRows, key_of.size() - 1)];
      __builtin_prefetch(&classified.times[later], 1);
      __builtin_prefetch(reinterpret_cast<const char*>(&classified.times[later] + 1) - 1, 1);
      __builtin_prefetch(&classified.keys[later]);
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
      histogram.Expire(window.cutoff);
      if (last > window.cutoff) histogram.Add(last, -1);
      histogram.Add(time, 1);
    }
  }
  for (std::size_t key = 0; key < has_changed.size(); ++key) {
    if (!has_changed[key]) classified.times[key].clear();
  }
  state.histogram.Expire(window.cutoff);
}

}  // namespace lakekey::stream
