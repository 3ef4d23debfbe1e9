#include "apply/cdc/key_partitions.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/numbers.h"
#include "base/ranges.h"
#include "base/text.h"
#include "keys/encoding.h"
#include "types/batch.h"
#include "types/memory_source.h"

namespace lakekey::apply {
namespace {

// Past this, few rows would stay in memory, and each would pin a huge page among the freed ones.
constexpr std::size_t kManyPartitions = 32;
// Each of the few spools of a run may keep this share of the memory limit.
constexpr std::int64_t kSpoolShare = 32;

std::int64_t SpoolBudget(const Context& context, std::size_t partitions) {
  if (partitions == 1) return INT64_MAX;
  return partitions > kManyPartitions ? 0 : context.memory_limit_bytes() / kSpoolShare;
}

std::int64_t CountPartitions(const Context& context, const keys::Projection& columns,
                             const RowSet& rows, std::int64_t count) {
  // A replay holds an event in several forms, and about as many stored ones and rows again. The
  // allocator keeps as much once more.
  constexpr std::int64_t kCopiesOfARow = 20;
  constexpr std::int64_t kMaxPartitionRows = 1 << 17;
  constexpr std::int64_t kSmallPartitionRows = 1 << 13;
  constexpr std::int64_t kFewRows = 1000;
  if (context.stress().spill) return std::min<std::int64_t>(3, count);
  if (count <= kFewRows) return 1;
  std::vector<RowId> sample = {rows.Next(0)};
  while (std::ssize(sample) < kFewRows) sample.push_back(rows.Next(sample.back() + 1));
  const std::int64_t width = (types::ByteCount(columns.Take(sample)) / kFewRows) + 1;
  const std::int64_t share = context.memory_limit_bytes() / 2 / context.threads() / kCopiesOfARow;
  // Small partitions keep every thread busy, and each reuses the memory of the one before.
  return std::max(std::min<std::int64_t>(count / kSmallPartitionRows, kManyPartitions),
                  DivideUp(count, std::clamp(share / width, std::int64_t{1}, kMaxPartitionRows)));
}

// By key and then by id. The first eight bytes in which keys differ decide nearly always.
void SortByKey(const keys::EncodedRows& keys, RowIds ids, std::vector<std::int32_t>& rows) {
  if (rows.empty()) return;
  std::string_view common = keys[0];
  for (const std::int32_t row : rows)
    common = {common.begin(), std::ranges::mismatch(common, keys[row]).in1};
  auto ranked = Map(rows, [&](std::int32_t row) {
    std::array<char, sizeof(std::uint64_t)> head = {};
    keys[row].copy(head.data(), head.size(), common.size());
    return std::pair(ReadBigEndian({head.data(), head.size()}), row);
  });
  std::ranges::sort(ranked, [&](const auto& a, const auto& b) {
    if (a.first != b.first) return a.first < b.first;
    return std::pair(keys[a.second], ids[a.second]) < std::pair(keys[b.second], ids[b.second]);
  });
  rows = Map(ranked, [](const auto& each) { return each.second; });
}

}  // namespace

std::vector<std::string> ChooseSplits(const Context& context, const keys::Projection& columns,
                                      const std::vector<std::string>& key, const RowSet& rows) {
  constexpr std::int64_t kSamplesPerPartition = 100;
  const std::int64_t count = rows.Count();
  const std::int64_t partitions = CountPartitions(context, columns, rows, count);
  if (partitions <= 1) return {};
  // An odd step does not fall in with sources that take turns.
  const std::int64_t step = (count / partitions / kSamplesPerPartition) | 1;
  RowSet sampled(rows.size());
  std::int64_t seen = 0;
  rows.ForEach(0, rows.size(), [&](RowId row) {
    if (seen++ % step == 0) sampled.AddUnsynchronized(row);
  });
  std::mutex mutex;
  std::vector<std::string> samples;
  keys::Projection(context, columns.source(), keys::Terms(key))
      .ForEach(sampled, "sampling keys", [&](const BatchPtr& batch, RowIds ids) {
        const keys::EncodedRows bytes(batch->columns(), batch->num_rows());
        const std::scoped_lock lock(mutex);
        for (std::size_t i = 0; i < ids.size(); ++i) samples.emplace_back(bytes[i]);
      });
  std::ranges::sort(samples);
  std::vector<std::string> splits;
  for (std::int64_t i = 1; i < partitions; ++i)
    splits.push_back(samples[samples.size() * i / partitions]);
  splits.erase(std::ranges::unique(splits).begin(), splits.end());
  return splits;
}

KeyPartitions::KeyPartitions(const Context& context, const SchemaPtr& schema,
                             const std::vector<std::string>& key,
                             const std::vector<std::string>& splits)
    : context_(context),
      key_(key),
      splits_(splits),
      spool_(context, schema, SpoolBudget(context, splits.size() + 1)),
      pieces_(splits.size() + 1) {}

void KeyPartitions::Add(const keys::Projection& columns, const RowSet& rows) {
  struct Pending {
    std::vector<BatchPtr> batches;
    std::vector<RowId> ids;
    std::int64_t bytes = 0;
  };
  const auto flush = [&](Pending& pending) {
    const BatchPtr batch = types::Concatenate(spool_.schema(), std::exchange(pending.batches, {}));
    Add(batch, std::exchange(pending, {}).ids);
  };
  // Larger buffers make fewer and larger pieces.
  constexpr std::int64_t kMaxBufferBytes = 32 << 20;
  const std::int64_t buffer_bytes =
      std::min(kMaxBufferBytes, context_.memory_limit_bytes() / 16 / context_.threads());
  std::vector<Pending> pending(context_.threads());
  columns.ForEach(rows, "reading events",
                  [&](const BatchPtr& batch, RowIds ids, std::size_t worker) {
                    Pending& mine = pending[worker];
                    mine.batches.push_back(types::Concatenate(spool_.schema(), {&batch, 1}));
                    mine.ids.insert(mine.ids.end(), ids.begin(), ids.end());
                    mine.bytes += types::ByteCount(mine.batches.back());
                    if (splits_.empty() || mine.bytes >= buffer_bytes) flush(mine);
                  });
  for (Pending& rest : pending) {
    if (!rest.ids.empty()) flush(rest);
  }
}

keys::EncodedRows KeyPartitions::KeysOf(const arrow::RecordBatch& batch) const {
  std::vector<ArrayPtr> key;
  for (const std::string& name : key_)
    key.push_back(batch.column(static_cast<int>(*FindName(batch.schema()->field_names(), name))));
  return {key, batch.num_rows()};
}

void KeyPartitions::Add(const BatchPtr& batch, RowIds ids) {
  if (ids.empty()) return;
  const std::int64_t width = (types::ByteCount(batch) / std::ssize(ids)) + 1;
  const auto add = [&](std::size_t partition, BatchPtr rows, std::vector<RowId> their_ids) {
    Piece piece{spool_.Hold(std::move(rows), width * std::ssize(their_ids)), std::move(their_ids)};
    const std::scoped_lock lock(mutex_);
    pieces_[partition].push_back(std::move(piece));
  };
  if (splits_.empty()) return add(0, batch, {ids.begin(), ids.end()});
  const keys::EncodedRows bytes = KeysOf(*batch);
  std::vector<std::vector<std::int32_t>> positions(pieces_.size());
  for (std::int32_t row = 0; row < batch->num_rows(); ++row) {
    const auto after = std::ranges::upper_bound(splits_, bytes[row], std::less<>());
    positions[after - splits_.begin()].push_back(row);
  }
  // One pass over each column, which then stays in the processor's cache.
  std::vector<std::int32_t> order;
  for (const auto& rows : positions) order.insert(order.end(), rows.begin(), rows.end());
  const BatchPtr parted = std::ranges::is_sorted(order) ? batch : types::TakeRows(batch, order);
  std::int64_t first = 0;
  for (std::size_t i = 0; i < positions.size(); first += std::ssize(positions[i++])) {
    if (positions[i].empty()) continue;
    add(i, parted->Slice(first, std::ssize(positions[i])),
        Map(positions[i], [&](std::int32_t row) { return ids[row]; }));
  }
}

KeyPartitions::Partition KeyPartitions::Take(std::size_t partition) {
  std::vector<Piece> pieces = std::exchange(pieces_[partition], {});
  std::ranges::sort(pieces, {}, [](const Piece& piece) { return piece.ids.front(); });
  Partition taken;
  std::vector<BatchPtr> batches;
  for (Piece& piece : pieces) {
    batches.push_back(spool_.Load(std::exchange(piece.rows, {})));
    taken.ids.insert(taken.ids.end(), piece.ids.begin(), piece.ids.end());
  }
  taken.rows = types::Concatenate(spool_.schema(), std::exchange(batches, {}));
  std::vector<std::int32_t> order(taken.ids.size());
  std::iota(order.begin(), order.end(), 0);
  if (!splits_.empty()) {
    // Too many rows for the processor's cache. In this order a replay reads them front to back.
    SortByKey(KeysOf(*taken.rows), taken.ids, order);
  } else if (!std::ranges::is_sorted(taken.ids)) {
    std::ranges::stable_sort(order, {}, [&](std::int32_t row) { return taken.ids[row]; });
  }
  if (std::ranges::is_sorted(order)) return taken;
  return {types::TakeRows(taken.rows, order),
          Map(order, [&](std::int32_t row) { return taken.ids[row]; })};
}

PartitionResults::PartitionResults(const Context& context, const SchemaPtr& schema,
                                   std::size_t partitions)
    : spool_(context, schema, SpoolBudget(context, partitions)), parts_(partitions) {}

void PartitionResults::Add(std::size_t partition, const BatchPtr& rows) {
  constexpr std::int64_t kRowsOfAPart = 32'768;
  const bool fits_one = rows->num_rows() <= kRowsOfAPart;
  for (std::int64_t first = 0; first < rows->num_rows(); first += kRowsOfAPart) {
    const BatchPtr part = fits_one ? rows : rows->Slice(first, kRowsOfAPart);
    parts_[partition].push_back({spool_.Hold(part), part->num_rows()});
  }
}

std::shared_ptr<const types::RowSource> PartitionResults::Open(const std::string& name) const {
  std::vector<const Part*> all;
  for (const std::vector<Part>& parts : parts_) {
    for (const Part& part : parts) all.push_back(&part);
  }
  return types::OpenParts(name, spool_.schema(), Map(all, &Part::count),
                          [this, all](std::size_t part) { return spool_.Load(all[part]->rows); });
}

}  // namespace lakekey::apply
