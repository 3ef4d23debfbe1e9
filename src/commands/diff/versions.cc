#include "commands/diff/versions.h"

#include <algorithm>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/ranges.h"
#include "commands/diff/repeated_keys.h"
#include "index/point_lookup.h"
#include "storage/remote.h"

namespace lakekey::diff {
namespace {

constexpr std::size_t kNoFile = SIZE_MAX;

// For each file of a version, its position in the other one.
std::vector<std::size_t> FindSameFiles(const std::vector<table::FilePtr>& files,
                                       const std::vector<table::FilePtr>& others) {
  std::unordered_map<std::string_view, std::size_t> positions;
  for (std::size_t i = 0; i < others.size(); ++i) positions.emplace(others[i]->path, i);
  return Map(files, [&](const table::FilePtr& file) {
    const auto found = positions.find(file->path);
    if (found == positions.end()) return kNoFile;
    const table::DataFile& other = *others[found->second];
    const bool is_same =
        other.size == file->size && other.partition_values == file->partition_values;
    return is_same ? found->second : kNoFile;
  });
}

// Looks for the keys of some rows of A among all live rows of B.
index::FoundKeys FindKeysAfter(const Comparison& comparison, const io::Input& after,
                               const RowSet& rows) {
  const Context& context = comparison.context();
  const Columns& columns = comparison.columns();
  if (!HasIndexableKey(after, columns, kAfter)) {
    return index::ScanForKeys(context, comparison.key(kAfter), after.rows->LiveRows(),
                              comparison.key(kBefore), rows);
  }
  const std::vector<std::string> names = Map(columns.KeyTerms(kAfter), &keys::Term::text);
  index::KeyIndex index(context, after.snapshot, names);
  const std::vector<keys::Term> terms = Map(index.columns(), [&](const std::string& name) {
    return columns.pairs[std::ranges::find(names, name) - names.begin()].terms[kBefore];
  });
  return index::LookUpKeys(context, index, {context, comparison.source(kBefore), terms}, rows);
}

}  // namespace

Selection SelectChangedRows(const Comparison& comparison, const Both<io::Input>& inputs) {
  const Both<const table::TableSource*> tables = {&inputs[kBefore].table(),
                                                  &inputs[kAfter].table()};
  const Both<std::vector<std::size_t>> same = {
      FindSameFiles(tables[kBefore]->data_files(), tables[kAfter]->data_files()),
      FindSameFiles(tables[kAfter]->data_files(), tables[kBefore]->data_files())};
  Selection chosen;
  std::mutex mutex;
  for (const std::size_t side : kSides) {
    const table::TableSource& table = *tables[side];
    const table::TableSource& other = *tables[1 - side];
    RowSet& rows = chosen.rows[side] = RowSet::Sparse(table.size());
    storage::ParallelRequests(
        comparison.context(), table.name(), same[side].size(), [&](std::size_t i) {
          const std::size_t there = same[side][i];
          if (there != kNoFile &&
              table.data_files()[i]->DeletesId() == other.data_files()[there]->DeletesId())
            return;
          const types::SourceFile& file = table.files()[i];
          const table::RowBitmap own =
              (there == kNoFile ? table::RowBitmap::Range(0, file.rows) : other.DeletedRows(there))
                  .Without(table.DeletedRows(i));
          const std::scoped_lock lock(mutex);
          own.AddTo(rows, file.first);
        });
  }
  const table::TableSource& after = *tables[kAfter];

  // A shared row whose key is in another row changes what that one means.
  chosen.repeats[kAfter] = ProveUnique(comparison, inputs[kAfter], kAfter)
                               ? RowSet::Sparse(after.size())
                               : FindRepeats(comparison, kAfter, after.LiveRows());
  const std::int64_t live = inputs[kAfter].snapshot->CountLiveRows();
  const std::int64_t removed = chosen.rows[kBefore].Count();
  index::FoundKeys found{RowSet::Sparse(after.size())};
  if (removed > 0 && chosen.rows[kAfter].Count() < live)
    found = FindKeysAfter(comparison, inputs[kAfter], chosen.rows[kBefore]);
  RowSet& needed = found.stored;
  needed.AddAll(chosen.repeats[kAfter]);
  needed.RemoveAll(chosen.rows[kAfter]);
  for (RowId row = needed.Next(0); row < needed.size(); row = needed.Next(row + 1)) {
    const std::size_t file = after.parts()[after.PartOf(row)].file;
    chosen.rows[kAfter].Add(row);
    chosen.rows[kBefore].Add(tables[kBefore]->files()[same[kAfter][file]].first + row -
                             after.files()[file].first);
  }
  const bool are_distinct = found.found_keys + found.missing_keys == chosen.rows[kBefore].Count();
  chosen.repeats[kBefore] = are_distinct ? RowSet::Sparse(tables[kBefore]->size())
                                         : FindRepeats(comparison, kBefore, chosen.rows[kBefore]);
  chosen.shared = live - chosen.rows[kAfter].Count();
  return chosen;
}

std::int64_t CountRowsInOtherFiles(const Both<table::SnapshotPtr>& versions) {
  std::int64_t rows = 0;
  for (const std::size_t side : kSides) {
    const std::vector<table::FilePtr>& files = versions[side]->files();
    const std::vector<std::size_t> same = FindSameFiles(files, versions[1 - side]->files());
    for (std::size_t i = 0; i < files.size(); ++i)
      rows += same[i] == kNoFile ? files[i]->RecordedRows().value_or(0) : 0;
  }
  return rows;
}

}  // namespace lakekey::diff
