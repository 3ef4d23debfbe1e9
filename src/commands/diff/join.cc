#include "commands/diff/join.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <map>
#include <utility>

#include "apply/batch_spool.h"
#include "base/tasks.h"
#include "commands/diff/alignment.h"
#include "commands/diff/join_table.h"
#include "index/point_lookup.h"
#include "types/batch.h"

namespace lakekey::diff {
namespace {

std::int64_t BytesToJoin(const BatchPtr& batch) {
  return types::ByteCount(batch) + (batch->num_rows() * kJoinBytesPerRow);
}

// Batches of one side that wait for the hash join. Threads may add to it.
class Backlog {
 public:
  explicit Backlog(apply::BatchSpool& spool) : spool_(spool) {}

  void Add(const BatchPtr& batch) {
    const BatchPtr plain = types::Concatenate(spool_.schema(), {&batch, 1});
    const std::int64_t bytes = BytesToJoin(plain);
    apply::BatchSpool::Held held = spool_.Hold(plain, bytes);
    const std::scoped_lock lock(mutex_);
    held_.push_back(std::move(held));
    bytes_ += bytes;
  }
  void Add(const BatchPtr& batch, std::span<const std::int32_t> positions) {
    if (!positions.empty()) Add(types::TakeRows(batch, positions));
  }

  std::int64_t bytes() const { return bytes_; }
  // Visits the batches in parallel, and lets go of them.
  void Drain(const Context& context, const Comparison::Visitor& visit) {
    ParallelFor(context, held_.size(), [&](std::size_t i, std::size_t /*worker*/) {
      visit(spool_.Load(std::exchange(held_[i], {})));
    });
  }

 private:
  apply::BatchSpool& spool_;
  std::mutex mutex_;
  std::vector<apply::BatchSpool::Held> held_;
  std::int64_t bytes_ = 0;
};

class Joiner {
 public:
  // Calls a visitor, from several threads, with every batch of a side.
  using Batches = std::function<void(const Comparison::Visitor&)>;

  Joiner(const Comparison& comparison, Both<RowSet> rows, Changes& changes)
      : comparison_(comparison),
        context_(comparison.context()),
        rows_(std::move(rows)),
        changes_(changes),
        progress_(context_, "comparing", rows_[kBefore].Count() + rows_[kAfter].Count()) {}

  void Run() {
    const std::vector<std::vector<Step>> tasks = AlignParts(comparison_, rows_);
    // A is held while B streams past, so it gets what the threads' windows leave of half the limit.
    const std::int64_t limit = context_.memory_limit_bytes();
    apply::BatchSpool spool_before(context_, comparison_.schema(kBefore),
                                   tasks.empty() ? limit / 2 : limit / 8);
    apply::BatchSpool spool_after(context_, comparison_.schema(kAfter), limit / 8);
    Backlog before(spool_before);
    Backlog after(spool_after);
    ParallelFor(context_, tasks.size(), [&](std::size_t task, std::size_t /*worker*/) {
      JoinAligned(tasks[task], limit * 3 / 8 / std::ssize(tasks), before, after);
    });
    ReadRest(kBefore, [&](const BatchPtr& batch) { before.Add(batch); });
    JoinPartition(before, 0, [&](const Comparison::Visitor& visit) {
      after.Drain(context_, visit);
      ReadRest(kAfter, visit);
    });
  }

 private:
  // Reads a part, once. Each belongs to one thread.
  void Read(std::size_t side, std::size_t part, const Comparison::Visitor& visit) {
    if (std::exchange(is_read_[side][part], 1) != 0) return;
    comparison_.Read(side, part, rows_[side], [&](const BatchPtr& batch) {
      visit(batch);
      progress_.Add(batch->num_rows());
    });
  }
  void ReadRest(std::size_t side, const Comparison::Visitor& visit) {
    ParallelFor(context_, is_read_[side].size(),
                [&](std::size_t part, std::size_t /*worker*/) { Read(side, part, visit); });
  }

  // Holds a window of A's parts, which moves along with B's.
  void JoinAligned(const std::vector<Step>& steps, std::int64_t room, Backlog& before,
                   Backlog& after) {
    std::map<std::size_t, BuildBatches> window;
    JoinTable table(comparison_);
    const auto keep_only = [&](const std::vector<std::size_t>& parts) {
      table.Build({}, false);
      std::erase_if(window, [&](const auto& held) {
        if (std::ranges::binary_search(parts, held.first)) return false;
        for (const auto& each : held.second) {
          before.Add(each->batch, each->Unmatched());
          room += BytesToJoin(each->batch);
        }
        return true;
      });
    };
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const Step& step = steps[i];
      if (i == 0 || step.before != steps[i - 1].before) {
        keep_only(step.before);
        BuildBatches batches;
        for (const std::size_t part : step.before) {
          BuildBatches& held = window[part];
          Read(kBefore, part, [&](const BatchPtr& batch) {
            if (BytesToJoin(batch) > room) return before.Add(batch);
            room -= BytesToJoin(batch);
            held.push_back(std::make_shared<BuildBatch>(comparison_, batch));
          });
          batches.insert(batches.end(), held.begin(), held.end());
        }
        table.Build(std::move(batches), false);
      }
      Read(kAfter, step.after,
           [&](const BatchPtr& batch) { after.Add(batch, table.Probe(batch, changes_)); });
    }
    keep_only({});
  }

  // `used_bits` of the hash are the same in all these rows.
  void JoinPartition(Backlog& before, int used_bits, const Batches& after) {
    constexpr int kMaxBits = 6;
    // A JoinTable needs the low bits to differ, and most of the high ones.
    constexpr int kFirstBit = 32;
    constexpr int kLastBit = 50;
    const bool is_stressed = context_.stress().spill && used_bits == 0;
    const std::int64_t room = context_.memory_limit_bytes() / 2;
    if ((before.bytes() <= room && !is_stressed) || kFirstBit + used_bits >= kLastBit)
      return JoinInMemory(before, after);

    // Smaller partitions than would fit reuse the memory of the one before.
    const int bits =
        std::clamp<int>(std::bit_width<std::uint64_t>(4 * before.bytes() / room), 1, kMaxBits);
    Both<apply::BatchSpool> spools = {
        {{context_, comparison_.schema(kBefore), 0}, {context_, comparison_.schema(kAfter), 0}}};
    Both<std::deque<Backlog>> partitions;
    const auto scatter = [&](std::size_t side) -> Comparison::Visitor {
      for (int i = 0; i < 1 << bits; ++i) partitions[side].emplace_back(spools[side]);
      return [&, side](const BatchPtr& batch) {
        std::vector<std::vector<std::int32_t>> positions(partitions[side].size());
        std::int32_t row = 0;
        for (const std::uint64_t hash : HashKeys(comparison_, batch))
          positions[(hash >> (kFirstBit + used_bits)) & (positions.size() - 1)].push_back(row++);
        for (std::size_t i = 0; i < positions.size(); ++i)
          partitions[side][i].Add(batch, positions[i]);
      };
    };
    before.Drain(context_, scatter(kBefore));
    after(scatter(kAfter));
    for (int i = 0; i < 1 << bits; ++i) {
      JoinPartition(partitions[kBefore][i], used_bits + bits,
                    [&](const auto& visit) { partitions[kAfter][i].Drain(context_, visit); });
    }
  }

  void JoinInMemory(Backlog& before, const Batches& after) {
    std::mutex mutex;
    BuildBatches batches;
    before.Drain(context_, [&](const BatchPtr& batch) {
      auto ready = std::make_shared<BuildBatch>(comparison_, batch);
      const std::scoped_lock lock(mutex);
      batches.push_back(std::move(ready));
    });
    JoinTable table(comparison_);
    table.Build(batches, true);
    after([&](const BatchPtr& batch) {
      const RowIds rows = RowsOf(batch);
      for (const std::int32_t at : table.Probe(batch, changes_)) changes_.inserted.Add(rows[at]);
    });
    for (const auto& each : batches) {
      const RowIds rows = RowsOf(each->batch);
      for (const std::int32_t at : each->Unmatched()) changes_.deleted.Add(rows[at]);
    }
  }

  const Comparison& comparison_;
  const Context& context_;
  Both<RowSet> rows_;
  Changes& changes_;
  Progress progress_;
  Both<std::vector<std::uint8_t>> is_read_ = {
      std::vector<std::uint8_t>(comparison_.source(kBefore).parts().size()),
      std::vector<std::uint8_t>(comparison_.source(kAfter).parts().size())};
};

}  // namespace

void JoinRows(const Comparison& comparison, Both<RowSet> rows, Changes& changes) {
  // Most rows of a much larger side have no partner, which their keys alone show.
  constexpr std::int64_t kMuchLarger = 8;
  const Both<std::int64_t> counts = {rows[kBefore].Count(), rows[kAfter].Count()};
  for (const std::size_t side : kSides) {
    if (counts[side] <= kMuchLarger * counts[1 - side]) continue;
    RowSet shared = counts[1 - side] == 0
                        ? RowSet(rows[side].size())
                        : index::ScanForKeys(comparison.context(), comparison.key(side), rows[side],
                                             comparison.key(1 - side), rows[1 - side])
                              .stored;
    (side == kBefore ? changes.deleted : changes.inserted).AddAll(rows[side].Without(shared));
    rows[side] = std::move(shared);
  }
  Joiner(comparison, std::move(rows), changes).Run();
}

}  // namespace lakekey::diff
