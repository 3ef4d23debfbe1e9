#include "apply/equality_deletes.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <functional>

#include "index/key_index.h"
#include "table/cursor/progress.h"
#include "table/upkeep.h"

namespace lakekey::apply {
namespace {

// The index takes -0.0 for 0.0, as SQL does and a delete does not.
bool SuitsIndex(const table::Definition& table, const table::EqualityDeletes& deletes) {
  return !deletes.columns.empty() && std::ranges::none_of(deletes.columns, [&](const auto& name) {
    const arrow::Type::type type = table.schema()->GetFieldByName(name)->type()->id();
    return arrow::is_floating(type) || arrow::is_nested(type);
  });
}

// A row goes if its key is in one of the files that apply to its own.
void AddEqualRows(const Context& context, const table::SnapshotPtr& table,
                  const table::EqualityDeletes& deletes, RowSet& found) {
  index::KeyIndex index(context, table, deletes.columns);
  const table::TableSource values(context, table->definition(), deletes.files);
  const keys::Projection key(context, values, keys::Terms(index.columns()));
  const RowSet all = RowSet::All(values.size());
  const RowId offset = index.table().size();
  const auto file_of = [](const types::RowSource& source, RowId row) {
    return source.parts()[source.PartOf(row)].file;
  };
  index.Probe({.columns = &key, .rows = &all, .offset = offset})
      ->Resolve(true, [&](const keys::Groups& groups, std::size_t /*worker*/) {
        std::vector<std::vector<std::size_t>> files(groups.all().size());
        groups.ForEachRow([&](std::size_t group, RowId row, bool /*tied*/) {
          if (row >= offset) files[group].push_back(file_of(values, row - offset));
        });
        // The latest applies to the most rows.
        for (auto& each : files) std::ranges::sort(each, std::greater());
        groups.ForEachRow([&](std::size_t group, RowId row, bool /*tied*/) {
          if (row >= offset) return;
          const auto& applied = deletes.applied[file_of(index.table(), row)];
          if (std::ranges::any_of(files[group], [&](std::size_t file) {
                return std::ranges::binary_search(applied, file);
              }))
            found.Add(row);
        });
      });
}

table::CommitResult TryToReplaceDeletes(const Context& context, const table::SnapshotPtr& table,
                                        bool dry_run, ReplacedDeletes& replaced) {
  replaced = {};
  const auto upkeep = table->NewUpkeep(context);
  if (!upkeep) return {.snapshot = table};
  const std::vector<table::EqualityDeletes> groups = upkeep->ListEqualityDeletes();
  for (const table::EqualityDeletes& group : groups) replaced.files += std::ssize(group.files);
  if (groups.empty() || dry_run) return {.snapshot = table};

  table::Transaction transaction(context, table);
  const table::SnapshotPtr without = upkeep->WithoutEqualityDeletes();
  const table::TableSource rows(context, without->definition(), without->files(),
                                table::Parts::kFiles);
  RowSet deleted(rows.size());
  if (std::ranges::all_of(groups, std::bind_front(SuitsIndex, std::cref(*table->definition())))) {
    for (const table::EqualityDeletes& group : groups)
      AddEqualRows(context, without, group, deleted);
  } else {
    deleted = rows.LiveRows().Without(table::TableSource(context, *table).LiveRows());
  }
  transaction.ReplaceEqualityDeletes(rows, deleted);
  table::RecordCompaction(table, transaction);
  table::CommitResult result =
      transaction.Commit({.name = "REPLACE EQUALITY DELETES"},
                         [](const auto& /*latest*/, auto /*winners*/) { return true; });
  replaced.bytes_written = transaction.bytes_written();
  return result;
}

}  // namespace

ReplacedDeletes ReplaceEqualityDeletes(const Context& context, const table::SnapshotPtr& table,
                                       bool dry_run) {
  ReplacedDeletes replaced;
  const table::CommitResult result = table::RetryOnLostRace(context, table, [&](const auto& base) {
    return TryToReplaceDeletes(context, base, dry_run, replaced);
  });
  replaced.snapshot = result.snapshot;
  return replaced;
}

}  // namespace lakekey::apply
