#include "apps/sync/changes.h"

#include <arrow/type.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "keys/hash.h"
#include "keys/text_order.h"
#include "table/cursor/table_cursor.h"
#include "table/dropped_columns.h"

namespace lakekey::sync {
namespace {

// Whether a row that stays in its file keeps the values that the table has for it, with NULL in
// the columns that are new to the table.
bool KeepsValues(const Plan& plan, const Record& last, const table::Definition& before,
                 const table::Definition& after) {
  const std::vector<std::string>& old_names = before.column_names();
  for (std::size_t i = 0; i < after.columns().size(); ++i) {
    const table::Field& column = after.columns()[i];
    if (std::ranges::count(old_names, column.name) > 0) {
      const std::string dropped = Str("{}{}", table::kDroppedColumnPrefix, Lower(column.name));
      if (before.Property(dropped) != after.Property(dropped) ||
          index::DescribeColumns(before, {column.name}) !=
              index::DescribeColumns(after, {column.name}) ||
          !before.schema()->GetFieldByName(column.name)->type()->Equals(column.type)) {
        return false;
      }
    } else if (after.IsPartitionColumn(i) || column.initial_default ||
               (column.id && *column.id <= before.LastFieldId())) {
      return false;  // It was renamed, dropped and restored, or given a default: it has values in
                     // the old files.
    }
  }
  for (std::size_t i = 0; i < plan.terms.size(); ++i) {
    if (std::ranges::count(old_names, plan.terms[i].text) !=
        std::ranges::count(last.columns, plan.layout.columns[i].name)) {
      return false;
    }
  }
  return true;
}

bool HasFilesOfFormat1(const Record& last, const table::Snapshot& version) {
  if (last.files.empty()) return true;
  std::string text;
  for (const table::FilePtr& file : version.files())
    text += Str("{} {} {}\n", file->path, file->size, file->DeletesId());
  return Str("{:016x}", keys::HashBytes(text)) == last.files;
}

// Finds each touched key's rows in the index. The touched rows themselves lose to any of those.
Changes Follow(const Context& context, const Plan& plan, const table::Snapshot& before,
               ChangedRows changed, index::KeyIndex& index) {
  const table::TableSource& table = index.table();
  keys::Ranking ranking(plan.rule);
  if (!ranking.empty()) {
    ranking.Bind(keys::Projection(context, table, ranking.terms()).schema()->fields());
  }
  const keys::Projection key(context, *changed.source, keys::Terms(index.columns()));
  RowSet null_keys(changed.source->size());
  const RowId offset = table.size() + 1;
  const auto grouper = index.Probe({.columns = &key,
                                    .rows = &changed.rows,
                                    .ranking = &ranking,
                                    .null_keys = &null_keys,
                                    .offset = offset});

  Changes changes{.removals = RowSet(changed.source->size()), .winners = {RowSet(table.size())}};
  RowSet tied(table.size());
  RowSet ranked(table.size());
  grouper->Resolve(false, [&](const keys::Groups& groups, std::size_t /*worker*/) {
    std::vector<std::int64_t> best(groups.all().size());
    groups.ForEachRow([&](std::size_t group, RowId row, bool is_best) {
      best[group] += is_best && row < offset ? 1 : 0;
    });
    groups.ForEachRow([&](std::size_t at, RowId row, bool is_best) {
      const keys::Group& group = groups.all()[at];
      if (group.last >= offset && row < offset) ranked.Add(row);
      if (group.last < offset || !is_best) return;
      if (row < offset) {
        (best[at] == 1 ? changes.winners.rows : tied).Add(row);
      } else if (best[at] == 0 && row == group.winner) {
        changes.removals.Add(row - offset);
      }
    });
  });
  keys::RequireValueOrder(context, plan.rule, &plan.text, table, ranked);
  if (const std::int64_t count = tied.Count(); count > 0) {
    // Among so few rows, a preferred value that none has does not suggest a typo.
    Resources quiet = context.resources();
    quiet.on_warning = nullptr;
    const Winners chosen =
        ChooseWinners(Context(quiet), plan, index.TableFor(count), std::move(tied), true);
    changes.winners.rows.AddAll(chosen.rows);
    changes.winners.by_position = chosen.by_position;
  }
  // If no row was removed, an old row that wins has won before.
  if (changed.only_new_files) {
    RowSet old_rows(table.size());
    for (std::size_t i = 0; i < table.files().size(); ++i) {
      const types::SourceFile& file = table.files()[i];
      if (before.Contains(*table.data_files()[i])) {
        old_rows.AddRange(file.first, file.first + file.rows);
      }
    }
    changes.winners.rows.RemoveAll(old_rows);
  }
  if (null_keys.Count() > 0) changes.winners.null_key_rows = changed.count_gain(null_keys);
  changes.changed = std::move(changed);
  return changes;
}

}  // namespace

std::optional<Changes> FindChanges(const Context& context, const Plan& plan, const Record& last,
                                   const table::SnapshotPtr& known, index::KeyIndex& index) {
  const table::Snapshot& after = *index.snapshot();
  std::string reason;
  try {
    const table::SnapshotPtr before = known && known->version().number() == last.version
                                          ? known
                                          : catalog::OpenTable(context, after.path(), last.version);
    table::MemoryPositions synced = last.cursor;
    if (!table::TableCursor(context, synced, before, {}).discontinuity().empty() ||
        !HasFilesOfFormat1(last, *before)) {
      reason = "that version is not the one that was synced";
    } else if (!KeepsValues(plan, last, *before->definition(), *after.definition())) {
      reason = "the columns have changed";
    } else {
      try {
        if (auto feed =
                last.by_position ? std::nullopt : ChangedRowsFromCommits(context, *before, after)) {
          return Follow(context, plan, *before, *std::move(feed), index);
        }
      } catch (const Error& error) {
        // The files of the two versions may be there though those in between are not.
        if (error.kind() != ErrorKind::kNotFound && error.kind() != ErrorKind::kUnsupported &&
            error.kind() != ErrorKind::kBadInput) {
          throw;
        }
      }
      return Follow(context, plan, *before,
                    ChangedRowsFromFiles(context, *before, after, last.by_position), index);
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
    reason = error.what();
  }
  context.Warn(Str("comparing every row, since the changes after version {} cannot be told: {}",
                   *last.version, reason));
  return std::nullopt;
}

}  // namespace lakekey::sync
