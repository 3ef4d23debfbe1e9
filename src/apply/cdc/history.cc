#include <arrow/record_batch.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>

#include "apply/cdc/appliers.h"
#include "apply/cdc/replay.h"
#include "apply/merge/guards.h"
#include "apply/merge/upsert.h"
#include "base/ranges.h"
#include "base/tasks.h"
#include "keys/hash.h"
#include "types/batch.h"
#include "types/memory_source.h"

// SCD 2 and partial updates: loads the events of a share of the keys at a time, and replays them.
namespace lakekey::apply {
namespace {

// A replay holds an event in several forms, and about as many stored ones and rows again.
constexpr std::int64_t kCopiesOfAnEvent = 8;
constexpr std::int64_t kMaxPassRows = 1 << 22;

// The batches of `rows`, in order.
std::vector<BatchPtr> Load(const keys::Projection& columns, const RowSet& rows) {
  std::mutex mutex;
  std::map<RowId, BatchPtr> batches;
  columns.ForEach(rows, "reading events", [&](const BatchPtr& batch, RowIds ids) {
    BatchPtr plain = types::Concatenate(columns.schema(), {&batch, 1});
    const std::scoped_lock lock(mutex);
    batches[ids.front()] = std::move(plain);
  });
  return Map(batches, [](const auto& entry) { return entry.second; });
}

class Scd2Applier {
 public:
  explicit Scd2Applier(Targets& targets)
      : targets_(targets),
        context_(targets.context),
        state_(targets.state.index()),
        columns_(keys::Terms(targets.state.definition().column_names())),
        handled_(state_.table().size()) {}

  void Apply(const types::RowSource& source, const RowSet& rows,
             const std::vector<std::string>& arrival, bool are_new) {
    const std::int64_t count = rows.Count();
    if (count == 0) return;
    const std::uint64_t passes = CountPasses(source, rows, count);
    std::vector<std::uint16_t> pass_of(passes > 1 ? rows.size() : 0);
    if (passes > 1) {
      const keys::Projection key(context_, source, keys::Terms(state_.columns()));
      key.ForEach(rows, "reading keys", [&](const BatchPtr& batch, RowIds ids) {
        std::vector<std::uint64_t> hashes(ids.size());
        keys::HashRows(batch->columns(), hashes);
        for (std::size_t i = 0; i < ids.size(); ++i) pass_of[ids[i]] = hashes[i] % passes;
      });
    }
    for (std::uint64_t pass = 0; pass < passes; ++pass) {
      RowSet share(rows.size());
      rows.ForEach(0, rows.size(), [&](RowId row) {
        if (passes == 1 || pass_of[row] == pass) share.AddUnsynchronized(row);
      });
      Pass(source, share, are_new ? InArrivalOrder(source, share, arrival) : nullptr);
    }
  }

  // The keys that a truncate reaches and no new event does.
  void Truncate() {
    const table::TableSource& state = state_.TableFor(state_.live_rows());
    RowSet early = RowsBelow(context_, state, state.LiveRows(), targets_.state.sequence(),
                             targets_.state.truncated_below());
    early.RemoveAll(handled_);
    Apply(state, early, {}, false);
  }

 private:
  std::uint64_t CountPasses(const types::RowSource& source, const RowSet& rows,
                            std::int64_t count) const {
    if (context_.stress().spill) return 3;
    constexpr std::int64_t kFewRows = 1000;
    if (count <= kFewRows) return 1;
    std::vector<RowId> sample = {rows.Next(0)};
    while (std::ssize(sample) < kFewRows) sample.push_back(rows.Next(sample.back() + 1));
    const std::int64_t width =
        types::ByteCount(keys::Projection(context_, source, columns_).Take(sample)) / kFewRows;
    const std::int64_t pass_rows =
        std::clamp(context_.memory_limit_bytes() / 2 / kCopiesOfAnEvent / (width + 1),
                   std::int64_t{1}, kMaxPassRows);
    return std::min<std::int64_t>((count + pass_rows - 1) / pass_rows, UINT16_MAX);
  }

  BatchPtr InArrivalOrder(const types::RowSource& source, const RowSet& rows,
                          const std::vector<std::string>& arrival) const {
    const SchemaPtr& schema = targets_.state.definition().schema();
    BatchPtr events = types::Concatenate(schema, Load({context_, source, columns_}, rows));
    if (arrival.empty()) return events;
    const keys::Projection terms(context_, source, keys::Terms(arrival, types::View::kOrdered));
    const keys::EncodedRows ranks(types::Concatenate(terms.schema(), Load(terms, rows))->columns(),
                                  events->num_rows());
    std::vector<std::int32_t> order(events->num_rows());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::int32_t row) { return ranks[row]; });
    return types::TakeRows(events, order);
  }

  void Pass(const types::RowSource& source, const RowSet& rows, const BatchPtr& arrived) {
    const RowSet stored = state_.FindRows(source, rows);
    handled_.AddAll(stored);
    const std::vector<RowId> stored_rows = stored.Between(0, stored.size());
    auto events = Load({context_, state_.TableFor(stored.Count() * 1000), columns_}, stored);
    if (arrived) events.push_back(arrived);
    const Replayed replayed =
        Replay(targets_.declaration, targets_.transaction.definition()->schema(),
               types::Concatenate(targets_.state.definition().schema(), std::exchange(events, {})),
               std::ssize(stored_rows), targets_.state.truncated_below());

    targets_.report.unchanged += replayed.unchanged;
    targets_.report.stale += replayed.stale;
    for (const std::int32_t event : replayed.dropped)
      targets_.state_deletes.Add(stored_rows[event]);

    ParallelFor(context_, 2, [&](std::size_t task, std::size_t /*worker*/) {
      task == 0 ? ChangeRows(source.name(), replayed) : StoreEvents(source.name(), replayed);
    });
  }

  void StoreEvents(const std::string& source, const Replayed& replayed) {
    const Batch added{{types::OpenBatches(source, replayed.added->schema(), {replayed.added})},
                      targets_.state.definition().column_names()};
    const RowSet all = added.input.rows->LiveRows();
    WriteRows(context_, added, {.matched = RowSet(all.size())}, all, targets_.state.transaction(),
              targets_.dry_run);
  }

  void ChangeRows(const std::string& source, const Replayed& replayed) {
    const table::Definition& table = *targets_.transaction.definition();
    const Batch changes{{types::OpenBatches(source, table.schema(), {replayed.rows})},
                        table.column_names(),
                        {},
                        targets_.index.columns()};
    RowSet upserts = changes.input.rows->LiveRows();
    const Matching matching = Match(context_, changes, upserts, targets_.index, {});
    RowSet gone(upserts.size());
    for (RowId row = 0; row < gone.size(); ++row) {
      if (replayed.is_gone[row]) gone.AddUnsynchronized(row);
    }
    upserts.RemoveAll(gone);
    FindOrphanRows(context_, changes, upserts, targets_.index.snapshot(), targets_.declared, false);
    WriteRows(context_, changes, matching, upserts, targets_.transaction, targets_.dry_run);
    const RowSet replaced = matching.StoredRows(upserts);
    targets_.replaced.AddAll(replaced);
    targets_.deleted.AddAll(matching.StoredRows(gone));
    targets_.report.inserted += upserts.Count() - replaced.Count();
  }

  Targets& targets_;
  const Context& context_;
  index::KeyIndex& state_;
  std::vector<keys::Term> columns_;
  RowSet handled_;  // Rows of the state.
};

}  // namespace

void ApplyHistory(Targets& targets, const Events& events, bool truncated) {
  Scd2Applier applier(targets);
  applier.Apply(*events.batch.input.rows, events.rows, events.arrival, true);
  if (truncated) applier.Truncate();
}

}  // namespace lakekey::apply
