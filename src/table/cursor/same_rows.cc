#include "table/cursor/same_rows.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "base/arrow_status.h"
#include "keys/grouper.h"
#include "keys/projection.h"
#include "storage/storage.h"
#include "table/cursor/file_set.h"
#include "table/table_source.h"

namespace lakekey::table {
namespace {

// The key encoding makes 0 and -0 one value, and readers show the difference.
std::vector<ArrayPtr> WithFloatsAsBits(std::vector<ArrayPtr> columns) {
  for (ArrayPtr& column : columns) {
    if (column->type_id() == arrow::Type::FLOAT) column = Ok(column->View(arrow::int32()));
    if (column->type_id() == arrow::Type::DOUBLE) column = Ok(column->View(arrow::int64()));
  }
  return columns;
}

}  // namespace

void CancelMoves(const Context& context, const types::RowSource& source, const RowSet& candidates,
                 const RowSet& added, RowSet& rows) {
  keys::Grouper grouper(context, candidates.Count());
  keys::Projection(context, source, keys::AllColumns(source))
      .ForEach(candidates, "comparing rewritten files",
               [&](const BatchPtr& batch, RowIds ids, std::size_t worker) {
                 grouper.Add(worker, {WithFloatsAsBits(batch->columns()), batch->num_rows()}, {},
                             ids);
               });
  grouper.Resolve(true, [&](const keys::Groups& groups, std::size_t /*worker*/) {
    std::vector<std::int64_t> gain(groups.all().size());
    groups.ForEachRow(
        [&](std::size_t group, RowId row, bool) { gain[group] += added.Contains(row) ? 1 : -1; });
    groups.ForEachRow([&](std::size_t group, RowId row, bool) {
      if (gain[group] == 0) rows.Remove(row);
    });
  });
}

bool HasSameRows(const Context& context, const Snapshot& table, const PastVersion& past) {
  std::vector<FilePtr> then;
  std::vector<FilePtr> changed;
  const auto was_stored = [&](const DataFile& file) {
    const std::string path = file.Locate(table.path());
    const auto stored = storage::For(path).Stat(path);
    return stored && stored->modified_ms <= past.time_ms;
  };
  // A compaction records for its copy the time of the originals.
  for (const FilePtr& file : table.files())
    (file->modified_ms <= past.newest_file_ms && was_stored(*file) ? then : changed)
        .push_back(file);
  const std::size_t added_files = changed.size();
  for (const auto& [file, deleted_ms] : table.ReadTombstones()) {
    if (deleted_ms <= past.time_ms) continue;
    // A tombstone does not say when its file was written.
    if (!was_stored(*file)) continue;
    then.push_back(file);
    changed.push_back(file);
  }
  if (FileSetHash(then).value() != past.files) return false;

  const TableSource source(context, table.definition(), changed, Parts::kFiles);
  RowSet added(source.size());
  for (std::size_t i = 0; i < added_files; ++i)
    added.AddRange(source.files()[i].first, source.files()[i].first + source.files()[i].rows);
  RowSet differing = source.LiveRows();
  CancelMoves(context, source, source.LiveRows(), added, differing);
  return differing.Count() == 0;
}

}  // namespace lakekey::table
