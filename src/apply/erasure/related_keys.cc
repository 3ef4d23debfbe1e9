#include "apply/erasure/related_keys.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>

#include "apply/erasure/erase.h"
#include "apply/periods.h"
#include "base/ranges.h"
#include "base/text.h"
#include "catalog/history.h"
#include "keys/projection.h"
#include "types/batch.h"

namespace lakekey::apply {
namespace {

// Notes the key of each row that another filter matches.
class KeyCollector final : public RowFilter {
 public:
  KeyCollector(const Context& context, const table::DefinitionPtr& table, const RowFilter& filter,
               const std::vector<std::string>& key)
      : filter_(filter), key_columns_(ColumnsBehind(context, table, key)), found_{key} {}

  std::vector<std::string> columns() const override {
    std::vector<std::string> all = filter_.columns();
    for (const std::string& column : key_columns_) {
      if (!Contains(all, column)) all.push_back(column);
    }
    return all;
  }
  std::span<const table::KeySet> keys() const override { return filter_.keys(); }

  std::vector<std::int32_t> Match(const BatchPtr& batch) const override {
    std::vector<std::int32_t> rows = filter_.Match(batch);
    if (rows.empty()) return rows;
    if (const auto key = table::EvaluateKey(types::TakeRows(batch, rows), found_.parts)) {
      const std::scoped_lock lock(mutex_);
      table::ForEachKeyText(*key, [&](auto, std::string_view text) { found_.texts.emplace(text); });
    }
    return rows;
  }

  table::KeySet Take() { return std::move(found_); }

 private:
  const RowFilter& filter_;
  std::vector<std::string> key_columns_;
  mutable std::mutex mutex_;
  mutable table::KeySet found_;
};

class ConditionFilter final : public RowFilter {
 public:
  ConditionFilter(const Context& context, const table::DefinitionPtr& table, std::string condition)
      : condition_(std::move(condition)),
        columns_(ColumnsBehind(context, table, {&condition_, 1})) {}

  std::vector<std::string> columns() const override { return columns_; }
  std::span<const table::KeySet> keys() const override { return {}; }

  std::vector<std::int32_t> Match(const BatchPtr& batch) const override {
    // The hidden state may lack the columns.
    if (!HasNames(batch->schema()->field_names(), columns_)) return {};
    const auto source = table::OpenPlainBatch(batch);
    const RowSet rows =
        keys::RowsWhere(Context({.threads = 1}), *source, source->LiveRows(), condition_);
    return Map(rows.Between(0, rows.size()),
               [](RowId row) { return static_cast<std::int32_t>(row); });
  }

 private:
  std::string condition_;
  std::vector<std::string> columns_;
};

std::vector<table::SnapshotPtr> WithHiddenState(const Context& context,
                                                const table::SnapshotPtr& table) {
  std::vector tables = {table};
  if (auto state = FindHiddenState(context, *table)) tables.push_back(std::move(state));
  return tables;
}

table::KeySet CollectFromHistory(const Context& context, const table::SnapshotPtr& table,
                                 const RowFilter& filter, const std::vector<std::string>& key) {
  KeyCollector collector(context, table->definition(), filter, key);
  FileSearch search(context, collector);
  for (const table::SnapshotPtr& each : WithHiddenState(context, table)) {
    search.Search(*each->definition(), each->files());
    std::vector<SearchedFile> files;
    for (const auto& [path, named] : catalog::OpenHistory(context, each)->Read().files) {
      if (named.record && named.was_committed) files.push_back({path, named.record});
    }
    search.Search(*each->definition(), files);
  }
  return collector.Take();
}

// Visits the key of each live row, and says whether the row matches. It may run on many threads.
void ForEachLiveKey(const Context& context, const table::Snapshot& table, const RowFilter& filter,
                    const std::vector<std::string>& key,
                    const std::function<void(std::string_view, bool matches)>& visit) {
  const table::TableSource source(context, table);
  std::vector<std::string> columns =
      KeyCollector(context, table.definition(), filter, key).columns();
  std::erase_if(columns, [&](const auto& name) { return !FindName(source.column_names(), name); });
  keys::Projection(context, source, keys::Terms(columns))
      .ForEach(source.LiveRows(), "reading keys", [&](const BatchPtr& batch, RowIds /*ids*/) {
        const std::vector<std::int32_t> matches = filter.Match(batch);
        table::ForEachKeyText(table::EvaluateKey(batch, key).value(),
                              [&](std::int32_t row, std::string_view text) {
                                visit(text, std::ranges::binary_search(matches, row));
                              });
      });
}

// Takes the keys whose last version is not among `matches` out of `keys`.
template <typename Bound>
void KeepIfLastMatches(PeriodReader& periods, const RowSet& live, const RowSet& matches,
                       table::KeySet& keys) {
  std::mutex mutex;
  std::map<std::string, std::tuple<Bound, Bound, bool>, std::less<>> last;
  periods.columns().ForEach(live, "reading versions", [&](const BatchPtr& batch, RowIds ids) {
    std::vector<Bound> starts;
    std::vector<Bound> ends;
    periods.ReadBounds(batch, ids, false, starts);
    periods.ReadBounds(batch, ids, true, ends);
    const arrow::ArrayVector& columns = batch->columns();
    table::ForEachKeyText(
        std::span(columns).first(keys.parts.size()), [&](std::int32_t row, std::string_view text) {
          if (!keys.texts.contains(text)) return;
          const std::tuple version(starts[row], ends[row], matches.Contains(ids[row]));
          const std::scoped_lock lock(mutex);
          auto& latest = last.try_emplace(std::string(text), version).first->second;
          latest = std::max(latest, version);
        });
  });
  for (const auto& [text, version] : last) {
    if (!std::get<2>(version)) keys.texts.erase(text);
  }
}

}  // namespace

table::KeySet FindRelatedKeys(const Context& context, const table::SnapshotPtr& table,
                              const RowFilter& filter, const std::vector<std::string>& columns) {
  table::KeySet found = CollectFromHistory(context, table, filter, columns);
  if (found.texts.empty()) return found;
  std::mutex mutex;
  std::set<std::string> others;
  ForEachLiveKey(context, *table, filter, columns, [&](std::string_view text, bool matches) {
    if (matches || !found.texts.contains(text)) return;
    const std::scoped_lock lock(mutex);
    others.emplace(text);
  });
  for (const std::string& text : others) found.texts.erase(text);
  return found;
}

table::KeySet FindBusinessKeys(const Context& context, const table::SnapshotPtr& table,
                               const RowFilter& filter, const HistoryKey& history) {
  table::KeySet found = CollectFromHistory(context, table, filter, history.columns);
  if (found.texts.empty()) return found;
  const table::TableSource source(context, table->definition(), table->files(),
                                  table::Parts::kFiles);
  const RowSet matches = FileSearch(context, filter).FindLiveRows(source);
  PeriodReader periods(context, source, history);
  (periods.has_ticks()
       ? KeepIfLastMatches<Tick>
       : KeepIfLastMatches<std::string>)(periods, source.LiveRows(), matches, found);
  return found;
}

table::KeySet FindPurgedKeys(const Context& context, const table::SnapshotPtr& table,
                             const std::vector<std::string>& key, const std::string& condition) {
  const ConditionFilter filter(context, table->definition(), condition);
  table::KeySet found = CollectFromHistory(context, table, filter, key);
  std::mutex mutex;
  std::map<std::string, bool, std::less<>> live;  // Whether any row of the key matches.
  for (const table::SnapshotPtr& each : WithHiddenState(context, table)) {
    ForEachLiveKey(context, *each, filter, key, [&](std::string_view text, bool matches) {
      if (!found.texts.contains(text)) return;
      const std::scoped_lock lock(mutex);
      live[std::string(text)] |= matches;
    });
  }
  for (const auto& [text, matches] : live) {
    if (!matches) found.texts.erase(text);
  }
  return found;
}

}  // namespace lakekey::apply
