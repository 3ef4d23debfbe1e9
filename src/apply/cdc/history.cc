#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <numeric>
#include <optional>

#include "apply/cdc/absent.h"
#include "apply/cdc/appliers.h"
#include "apply/cdc/bad_events.h"
#include "apply/cdc/computed_columns.h"
#include "apply/cdc/key_partitions.h"
#include "apply/cdc/replay.h"
#include "apply/cdc/resequence.h"
#include "apply/cdc/row_events.h"
#include "apply/debezium/event_rows.h"
#include "apply/debezium/key_changes.h"
#include "apply/debezium/omitted_values.h"
#include "apply/debezium/run_order.h"
#include "apply/debezium/sequencing.h"
#include "apply/examples.h"
#include "apply/merge/guards.h"
#include "apply/merge/upsert.h"
#include "base/allocator.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/tasks.h"
#include "base/text.h"
#include "index/row_copies.h"
#include "keys/encoding.h"
#include "types/batch.h"
#include "types/input_order.h"
#include "types/memory_source.h"

// SCD 2 and partial updates: splits the new and the stored events by key, replays the partitions in
// parallel, and then changes the table and its state once.
namespace lakekey::apply {
namespace {

// Replays the keys of `rows`. Those are new events if `events` is given, and else stored rows.
class KeyReplay {
 public:
  KeyReplay(Targets& targets, const types::RowSource& source, const RowSet& rows,
            const Events* events, const debezium::Ordering* ordering)
      : targets_(targets),
        context_(targets.context),
        declaration_(targets.declaration),
        source_(source),
        rows_(rows),
        events_(events),
        ordering_(ordering),
        schema_(targets.state.definition().schema()),
        table_(ReplayedColumns(targets, events)) {}

  void Run() {
    if (rows_.Count() == 0) return;
    ReleaseFreedMemory();
    Partition();
    ReleaseFreedMemory();
    const std::size_t count = stored_->size();
    PartitionResults added(context_, schema_, count);
    PartitionResults rows(context_, table_, count);
    std::vector<Replayed> results(count);
    ParallelFor(context_, count, [&](std::size_t partition, std::size_t /*worker*/) {
      context_.CheckCancelled();
      Replayed& result = results[partition] = ReplayPartition(partition, added);
      std::erase_if(result.ungiven, [&](const auto& column) { return !HasDefault(column.first); });
      added.Add(partition, std::exchange(result.added, nullptr));
      rows.Add(partition, std::exchange(result.rows, nullptr));
    });
    stored_.reset();
    arrived_.reset();
    table_rows_.reset();
    Report(results);
    const auto write = [&](std::size_t task, std::size_t /*worker*/) {
      task == 0 ? ChangeRows(rows, results) : StoreEvents(added);
    };
    // Each of the two keeps all threads busy once it has many rows.
    constexpr std::int64_t kManyRows = 1 << 17;
    if (count == 1 || (rows_.Count() <= kManyRows && !MayFillMemory()))
      return ParallelFor(context_, 2, write);
    for (const std::size_t task : {0, 1}) {
      ReleaseFreedMemory();
      write(task, 0);
    }
    ReleaseFreedMemory();
  }

 private:
  // The events that some keys have before the new ones.
  struct Earlier {
    BatchPtr events;
    // The rows of the state that hold the first of them. The rest come from the table's rows.
    std::vector<RowId> stored;
  };

  bool HasDefault(const std::string& column) const {
    const table::Definition& table = *targets_.transaction.definition();
    return table.columns()[*FindName(table.column_names(), column)].origin ==
           table::Field::Origin::kDefault;
  }

  bool MayFillMemory() const {
    constexpr std::int64_t kBytesOfARow = 1000;
    return rows_.Count() * kBytesOfARow >= context_.memory_limit_bytes();
  }

  // Each step of a large run may use the memory limit, and each has its own allocator.
  void ReleaseFreedMemory() const {
    if (MayFillMemory()) lakekey::ReleaseFreedMemory();
  }

  void Partition() {
    const std::vector<std::string>& key = declaration_.key;
    index::KeyIndex& state = targets_.state.index();
    const RowSet stored = state.FindRows(source_, rows_);
    ReleaseFreedMemory();
    targets_.replayed_events.AddAll(stored);
    std::vector<keys::Term> columns = keys::Terms(schema_->field_names());
    const keys::Projection of_state(context_, state.TableFor(stored.Count() * 1000), columns);
    if (events_ == nullptr) {
      // The rows are the table's or the state's, and either may have most of the keys.
      splits_ =
          stored.Count() >= rows_.Count()
              ? ChooseSplits(context_, of_state, key, stored)
              : ChooseSplits(context_, {context_, source_, keys::AllColumns(source_)}, key, rows_);
    } else {
      std::ranges::copy(keys::Terms(events_->arrival, types::View::kOrdered),
                        std::back_inserter(columns));
      const keys::Projection of_source(context_, source_, columns);
      splits_ = stored.Count() > 2 * rows_.Count() ? ChooseSplits(context_, of_state, key, stored)
                                                   : ChooseSplits(context_, of_source, key, rows_);
      PartitionNew(of_source);
    }
    stored_.emplace(context_, schema_, key, splits_);
    const auto add = [&](const BatchPtr& events, RowIds ids) { stored_->Add(events, ids); };
    stored_->Add(of_state,
                 index::RowCopies(context_, *state.snapshot()).Read(state.table(), stored, add));
    if (!targets_.rebuilds_state) return;
    index::KeyIndex by_key(context_, targets_.index.snapshot(), key);
    const RowSet found = by_key.FindRows(source_, rows_);
    targets_.replayed_rows.AddAll(found);
    const table::TableSource& table = by_key.TableFor(found.Count() * 1000);
    table_rows_.emplace(context_, table_, key, splits_)
        .Add({context_, table, keys::Terms(table_->field_names())}, found);
  }

  // The terms that break ties follow the state's columns.
  void PartitionNew(const keys::Projection& columns) {
    arrow::FieldVector fields = columns.schema()->fields();
    for (int i = 0; i < columns.schema()->num_fields(); ++i)
      fields[i] = i < schema_->num_fields() ? schema_->field(i) : fields[i]->WithName("");
    arrived_.emplace(context_, arrow::schema(fields), declaration_.key, splits_);
    const RowSet heirs = events_->ordering
                             ? events_->heirs.Intersection(rows_).Intersection(events_->upserts)
                             : RowSet(rows_.size());
    arrived_->Add(columns, rows_.Without(heirs));
    if (heirs.Count() == 0) return;
    const KeyPartitions::Partition completed = debezium::InheritValues(targets_, *events_, heirs);
    arrived_->Add(completed.rows, completed.ids);
  }

  KeyPartitions::Partition InArrivalOrder(std::size_t partition) {
    KeyPartitions::Partition arrived = arrived_->Take(partition);
    const types::InputOrder* moved = source_.input_order();
    if (events_->arrival.empty() && moved == nullptr) return arrived;
    std::vector<ArrayPtr> columns = arrived.rows->columns();
    const std::vector<ArrayPtr> terms(columns.begin() + schema_->num_fields(), columns.end());
    const keys::EncodedRows ranks(terms, std::ssize(arrived.ids));
    columns.resize(schema_->num_fields());
    std::vector<std::int32_t> order(arrived.ids.size());
    std::iota(order.begin(), order.end(), 0);
    if (moved != nullptr)
      std::ranges::sort(order, {}, [&](std::int32_t row) { return moved->Rank(arrived.ids[row]); });
    if (!terms.empty())
      std::ranges::stable_sort(order, {}, [&](std::int32_t row) { return ranks[row]; });
    return {
        types::TakeRows(types::MakeBatch(schema_, std::ssize(order), std::move(columns)), order),
        Map(order, [&](std::int32_t row) { return arrived.ids[row]; })};
  }

  BatchPtr Resequenced(const KeyPartitions::Partition& arrived, const BatchPtr& earlier) const {
    if (events_->ordering) return arrived.rows;
    if (targets_.resync_at)
      return ResequenceAll(declaration_, earlier, arrived.rows, *targets_.resync_at);
    return Resequence(declaration_, earlier, arrived.rows, Map(arrived.ids, [&](RowId row) {
                        if (events_->retractions.Contains(row)) return EventRole::kRetraction;
                        return events_->replacements.Contains(row) ? EventRole::kReplacement
                                                                   : EventRole::kOrdinary;
                      }));
  }

  // Replaces the stored events of each key whose rows in the table do not follow from them.
  Earlier AgreeWithRows(const BatchPtr& rows, const Earlier& earlier) {
    const BatchPtr of_rows = EventsOfRows(declaration_, schema_, rows);
    const Replayed rebuilt = AdoptEvents(
        declaration_, table_, types::Concatenate(schema_, std::array{earlier.events, of_rows}),
        std::ssize(earlier.stored));
    const std::vector<std::int32_t> kept = Drop(earlier, rebuilt.dropped);
    return {types::Concatenate(schema_,
                               std::array{types::TakeRows(earlier.events, kept), rebuilt.added}),
            Map(kept, [&](std::int32_t event) { return earlier.stored[event]; })};
  }

  // Deletes those of the `dropped` events that the state has, and returns the events not dropped.
  std::vector<std::int32_t> Drop(const Earlier& earlier, const std::vector<std::int32_t>& dropped) {
    std::vector<std::int32_t> kept;
    auto next = dropped.begin();
    for (std::int32_t event = 0; event < earlier.events->num_rows(); ++event) {
      if (next == dropped.end() || *next != event) {
        kept.push_back(event);
        continue;
      }
      ++next;
      if (event < std::ssize(earlier.stored)) targets_.state_deletes.Add(earlier.stored[event]);
    }
    return kept;
  }

  Replayed ReplayPartition(std::size_t partition, PartitionResults& added) {
    KeyPartitions::Partition stored = stored_->Take(partition);
    Earlier earlier{std::move(stored.rows), std::move(stored.ids)};
    if (table_rows_) earlier = AgreeWithRows(table_rows_->Take(partition).rows, earlier);
    const std::int64_t first_new = earlier.events->num_rows();
    debezium::Sequenced all{.events = earlier.events};
    KeyPartitions::Partition arrived;
    if (arrived_) {
      arrived = InArrivalOrder(partition);
      all.events = types::Concatenate(
          schema_, std::array{earlier.events, Resequenced(arrived, earlier.events)});
      arrived.rows = nullptr;
      earlier.events = all.events->Slice(0, first_new);
    }
    if (ordering_ != nullptr) {
      all = debezium::Sequence(
          *ordering_, declaration_.key, all.events, first_new, [&](std::int32_t event) {
            return event < first_new ? "a stored event"
                                     : keys::DescribePlace(source_, arrived.ids[event - first_new]);
          });
    }
    const bool follows_log = ordering_ != nullptr && ordering_->follows_log;
    const auto undecided = [&](std::int32_t event, const std::string& column, bool is_null) {
      const auto events = types::OpenBatches(source_.name(), schema_, {all.events});
      const keys::Projection key(context_, *events, keys::Terms(declaration_.key));
      return (is_null ? debezium::UndecidedNull : UndecidedAbsence)(
          Str("an event with {}", DescribeKey(declaration_.key, ReadCells(key, {event})[event])),
          column);
    };
    Replayed replayed = Replay(declaration_, table_, all.events, first_new,
                               follows_log ? std::string_view() : targets_.state.truncated_below(),
                               {all.withdrawn, follows_log, undecided});
    replayed.unchanged += all.unchanged;
    replayed.stale += all.stale;
    std::vector<std::int32_t> adopted = Drop(earlier, std::exchange(replayed.dropped, {}));
    std::erase_if(adopted, [&](std::int32_t event) { return event < std::ssize(earlier.stored); });
    if (!adopted.empty()) added.Add(partition, types::TakeRows(earlier.events, adopted));
    return replayed;
  }

  void Report(const std::vector<Replayed>& results) {
    std::int64_t rows_with_gaps = 0;
    std::string column;
    for (const Replayed& result : results) {
      targets_.report.unchanged += result.unchanged;
      targets_.report.stale += result.stale;
      targets_.gained_keys += result.gained_keys;
      rows_with_gaps += result.rows_with_gaps;
      if (column.empty()) column = result.column_with_gap;
    }
    if (rows_with_gaps == 0) return;
    context_.Warn(
        Str("no event so far has a large value that the connector left out, such as {}, so "
            "it is NULL in {} until an earlier event or a snapshot brings it",
            column, Counted(rows_with_gaps, "row")));
  }

  void StoreEvents(const PartitionResults& events) {
    const Batch added{{events.Open(source_.name())}, schema_->field_names()};
    const RowSet all = added.input.rows->LiveRows();
    WriteRows(context_, added, {.matched = RowSet(all.size())}, all, targets_.state.transaction(),
              targets_.dry_run);
  }

  void ChangeRows(const PartitionResults& rows, const std::vector<Replayed>& results) {
    const Batch changes{
        {rows.Open(source_.name())}, table_->field_names(), {}, targets_.index.columns()};
    RowSet upserts = changes.input.rows->LiveRows();
    const Matching matching = Match(context_, changes, upserts, targets_.index, {});
    RowSet gone(upserts.size());
    RowId row = 0;
    for (const Replayed& result : results) {
      for (const bool is_gone : result.is_gone) {
        if (is_gone) gone.AddUnsynchronized(row);
        ++row;
      }
    }
    upserts.RemoveAll(gone);
    FindOrphanRows(context_, changes, upserts, targets_.index.snapshot(), targets_.declared, false);
    for (const auto& [batch, some] :
         ByGivenColumns(*targets_.transaction.definition(), changes, results, upserts))
      WriteRowsOfEvents(targets_, batch, matching, some, source_, rows_);
    const RowSet replaced = matching.StoredRows(upserts);
    targets_.replaced.AddAll(replaced);
    targets_.deleted.AddAll(matching.StoredRows(gone));
    targets_.report.inserted += upserts.Count() - replaced.Count();
  }

  Targets& targets_;
  const Context& context_;
  const CdcDeclaration& declaration_;
  const types::RowSource& source_;
  const RowSet& rows_;
  const Events* events_;
  const debezium::Ordering* ordering_;  // Null if the sequence alone orders the events.
  SchemaPtr schema_;
  SchemaPtr table_;
  std::vector<std::string> splits_;
  std::optional<KeyPartitions> stored_;
  std::optional<KeyPartitions> arrived_;
  std::optional<KeyPartitions> table_rows_;  // While the state is rebuilt.
};

}  // namespace

void ApplyHistory(Targets& targets, const Events& events, bool truncated) {
  const types::RowSource& source = *events.batch.input.rows;
  const debezium::Ordering* ordering = events.ordering.get();
  const bool follows_log = ordering != nullptr && ordering->follows_log;
  const bool has_tombstones =
      ordering != nullptr && debezium::EventRows::Behind(source)->Tombstones().Count() > 0;
  CheckComputedValues(targets, events);
  KeyReplay(targets, source, events.rows, &events,
            follows_log || has_tombstones ? ordering : nullptr)
      .Run();
  if (!truncated) return;
  // The keys that the truncate reaches and no new event does.
  index::KeyIndex& index = targets.state.index();
  const table::TableSource& state = index.TableFor(index.live_rows());
  const RowSet early = follows_log
                           ? debezium::TruncatedEvents(targets.context, *ordering, state)
                           : RowsBelow(targets.context, state, state.LiveRows(),
                                       targets.state.sequence(), targets.state.truncated_below());
  KeyReplay(targets, state, early.Without(targets.replayed_events), nullptr,
            follows_log ? ordering : nullptr)
      .Run();
}

void RebuildOtherKeys(Targets& targets) {
  const table::TableSource& table = targets.index.TableFor(targets.index.live_rows());
  KeyReplay(targets, table, table.LiveRows().Without(targets.replayed_rows), nullptr, nullptr)
      .Run();
  index::KeyIndex& index = targets.state.index();
  const table::TableSource& state = index.TableFor(index.live_rows());
  KeyReplay(targets, state, state.LiveRows().Without(targets.replayed_events), nullptr, nullptr)
      .Run();
}

}  // namespace lakekey::apply
