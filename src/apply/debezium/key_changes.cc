#include "apply/debezium/key_changes.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <mutex>
#include <unordered_set>

#include "apply/debezium/inheritance.h"
#include "types/batch.h"

namespace lakekey::apply::debezium {
namespace {

using ChangeIds = std::unordered_set<std::uint64_t>;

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

}  // namespace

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
  const auto place_of = [&](std::int32_t event) {
    return keys::DescribePlace(source, arrived.ids[event - first_new]);
  };
  return {Inherit(ordering, targets.declaration,
                  types::Concatenate(schema, std::array{old.rows, arrived.rows}), first_new,
                  numbers, place_of),
          heirs.Between(0, heirs.size())};
}

}  // namespace lakekey::apply::debezium
