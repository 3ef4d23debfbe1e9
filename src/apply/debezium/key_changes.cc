#include "apply/debezium/key_changes.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/builder_binary.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "apply/cdc/absent_marks.h"
#include "apply/cdc/key_groups.h"
#include "apply/debezium/timeline.h"
#include "base/arrow_status.h"
#include "base/ranges.h"
#include "base/text.h"
#include "types/batch.h"

namespace lakekey::apply::debezium {
namespace {

using ChangeIds = std::unordered_set<std::uint64_t>;

// Visits the rows that have a position, one at a time.
void ForEachPosition(const Context& context, const types::RowSource& source, const RowSet& rows,
                     const std::function<void(RowId, const Position&)>& visit) {
  std::mutex mutex;
  keys::Projection(context, source, {{kPositionColumn}})
      .ForEach(rows, "reading positions", [&](const BatchPtr& batch, RowIds ids) {
        const arrow::BinaryArray packed(types::Decode(batch->column(0))->data());
        const std::scoped_lock lock(mutex);
        for (std::int64_t i = 0; i < packed.length(); ++i) {
          if (packed.IsValid(i)) visit(ids[i], ReadPosition(packed.GetView(i)));
        }
      });
}

// The deletes of the `wanted` changes. Those that are found leave `missing`.
RowSet DeletesOfChanges(const Context& context, const types::RowSource& source, const RowSet& rows,
                        const ChangeIds& wanted, ChangeIds& missing) {
  RowSet found(rows.size());
  ForEachPosition(context, source, rows, [&](RowId row, const Position& position) {
    if (!position.is_delete || !wanted.contains(position.ChangeId())) return;
    found.Add(row);
    missing.erase(position.ChangeId());
  });
  return found;
}

// Works out, for each heir and each column that it lacks, the event that has the value.
class Inheritance {
 public:
  Inheritance(const Ordering& ordering, const std::vector<std::string>& key, const BatchPtr& events,
              std::int64_t first_new, const Timeline::PlaceOf& place_of)
      : events_(events),
        occurrences_(ordering, events, first_new),
        absent_(events->GetColumnByName(kAbsentColumn)->data()),
        previous_(events->num_rows(), kNoEvent) {
    Timeline timeline(ordering, events, first_new, place_of);
    ForEachKey(*events, key, [&](const std::vector<std::int32_t>& group) {
      std::int32_t previous = kNoEvent;
      for (const Timeline::Entry& entry : timeline.Arrange(group)) {
        previous_[entry.event] = std::exchange(previous, entry.event);
        if (entry.position.is_delete) deletes_.emplace(entry.position.ChangeId(), entry.event);
      }
    });
  }

  // `heirs` are in their order of arrival.
  BatchPtr Resolve(const std::vector<std::int32_t>& heirs) {
    for (const std::int32_t heir : heirs)
      donors_[heir] = WasReadAhead(heir) ? previous_[heir] : DeleteOf(heir);
    std::vector<ArrayPtr> columns = types::TakeRows(events_, heirs)->columns();
    std::vector<std::string> absent =
        Map(heirs, [&](auto heir) { return absent_.GetString(heir); });
    for (int column = 0; column < events_->num_columns(); ++column) {
      const std::string mark =
          kUnavailableMark + Lower(events_->column_name(column)) + kNameSeparator;
      std::vector<std::int32_t> sources = heirs;
      found_.clear();
      for (std::size_t i = 0; i < heirs.size(); ++i) {
        const std::size_t at = Lower(absent[i]).find(mark);
        if (at == std::string::npos) continue;
        const std::int32_t source = found_[heirs[i]] = SourceOf(heirs[i], mark.substr(1));
        if (source == kNoEvent) continue;
        sources[i] = source;
        absent[i].erase(at, mark.size());
      }
      if (!found_.empty()) columns[column] = TakeValues(events_->column(column), sources);
    }
    arrow::StringBuilder marks;
    arrow::BinaryBuilder positions;
    for (std::size_t i = 0; i < heirs.size(); ++i) {
      Position position = occurrences_[heirs[i]].position;
      position.inherits = donors_.at(heirs[i]) == kNoEvent;
      std::string packed;
      AppendPosition(position, packed);
      Ok(positions.Append(packed));
      Ok(marks.Append(absent[i]));
    }
    const SchemaPtr& schema = events_->schema();
    columns[schema->GetFieldIndex(kAbsentColumn)] = Ok(marks.Finish());
    columns[schema->GetFieldIndex(kPositionColumn)] = Ok(positions.Finish());
    return types::MakeBatch(schema, std::ssize(heirs), std::move(columns));
  }

 private:
  static constexpr std::int32_t kNoEvent = -1;

  // After a blocking snapshot the stream repeats changes that the snapshot shows. A row that was
  // read before its own create has the values, and its old key may have been read as another row.
  bool WasReadAhead(std::int32_t heir) const {
    if (previous_[heir] == kNoEvent) return false;
    const Position read = occurrences_[previous_[heir]].position;
    const std::int64_t changed_ms = occurrences_[heir].position.changed_ms;
    return read.kind == Kind::kSnapshot && changed_ms != 0 && changed_ms <= read.sent_ms;
  }

  // Where rows share a place in the log, a create's delete is the last one before it.
  std::int32_t DeleteOf(std::int32_t heir) const {
    std::int32_t best = kNoEvent;
    const auto [begin, end] = deletes_.equal_range(occurrences_[heir].position.ChangeId());
    for (auto candidate = begin; candidate != end; ++candidate) {
      const auto rank = [&](std::int32_t event) { return std::pair(event < heir, event); };
      if (best == kNoEvent || rank(candidate->second) > rank(best)) best = candidate->second;
    }
    return best;
  }

  bool Lacks(std::int32_t event, std::string_view name) const {
    const std::string names = kNameSeparator + Lower(absent_.GetView(event));
    return Contains(names, kUnavailableMark + std::string(name)) ||
           Contains(names, kNameSeparator + std::string(name));
  }

  // Goes back through the old key's events, and on through any earlier change of key.
  std::int32_t SourceOf(std::int32_t heir, std::string_view name) const {
    std::int32_t event = donors_.at(heir);
    bool is_at_delete = true;
    for (std::size_t steps = 0; event != kNoEvent && steps <= previous_.size(); ++steps) {
      if (occurrences_[event].position.is_delete) {
        if (!is_at_delete) break;
        event = previous_[event];
        continue;
      }
      if (!Lacks(event, name)) return event;
      if (found_.contains(event)) return found_.at(event);
      is_at_delete = donors_.contains(event);
      event = is_at_delete ? donors_.at(event) : previous_[event];
    }
    return kNoEvent;
  }

  BatchPtr events_;
  Occurrences occurrences_;
  arrow::StringArray absent_;
  std::vector<std::int32_t> previous_;  // For each event, the one before it of its key.
  std::multimap<std::uint64_t, std::int32_t> deletes_;     // By ChangeId.
  std::unordered_map<std::int32_t, std::int32_t> donors_;  // Each heir's delete, or its read.
  std::unordered_map<std::int32_t, std::int32_t> found_;   // Of the present column.
};

}  // namespace

KeyPartitions::Partition InheritValues(Targets& targets, const Events& events,
                                       const RowSet& heirs) {
  const Context& context = targets.context;
  const std::vector<std::string>& key = targets.declaration.key;
  const types::RowSource& source = *events.batch.input.rows;
  index::KeyIndex& index = targets.state.index();
  const table::TableSource& state = index.TableFor(index.live_rows());

  ChangeIds wanted;
  ForEachPosition(context, source, heirs, [&](RowId /*row*/, const Position& position) {
    wanted.insert(position.ChangeId());
  });
  ChangeIds missing = wanted;
  const RowSet deletes =
      DeletesOfChanges(context, source, events.rows.Intersection(events.deletes), wanted, missing);
  RowSet others = RowsWithoutKey(context, key, source, events.rows.Without(heirs), source, deletes);
  RowSet stored = index.FindRows(source, deletes);
  others = RowsWithoutKey(context, key, source, others, source, heirs);
  stored.AddAll(index.FindRows(source, heirs));
  if (!missing.empty()) {
    // A run has ended between the two halves of a change.
    const RowSet earlier = DeletesOfChanges(
        context, state, keys::RowsWhere(context, state, state.LiveRows(), kDeletedColumn), wanted,
        missing);
    stored.AddAll(index.FindRows(state, earlier));
    others = RowsWithoutKey(context, key, source, others, state, earlier);
  }

  const SchemaPtr& schema = targets.state.definition().schema();
  const auto load = [&](const types::RowSource& from, const RowSet& rows) {
    const std::vector<std::string> no_splits;
    KeyPartitions all(context, schema, key, no_splits);
    all.Add({context, from, keys::Terms(schema->field_names())}, rows);
    return all.Take(0);
  };
  const KeyPartitions::Partition old = load(index.TableFor(stored.Count() * 1000), stored);
  const KeyPartitions::Partition arrived = load(source, events.rows.Without(others));
  const auto first_new = static_cast<std::int32_t>(old.ids.size());
  std::vector<std::int32_t> numbers;
  for (std::int32_t i = 0; i < std::ssize(arrived.ids); ++i) {
    if (heirs.Contains(arrived.ids[i])) numbers.push_back(first_new + i);
  }
  // A truncate comes before or after both halves, and the replay sees to it.
  Ordering ordering = *events.ordering;
  ordering.truncate.reset();
  ordering.truncated_below.clear();
  Inheritance inheritance(ordering, key,
                          types::Concatenate(schema, std::array{old.rows, arrived.rows}), first_new,
                          [&](std::int32_t event) {
                            return keys::DescribePlace(source, arrived.ids[event - first_new]);
                          });
  return {inheritance.Resolve(numbers), heirs.Between(0, heirs.size())};
}

}  // namespace lakekey::apply::debezium
