#include "table/copy_rows.h"

#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>

#include "base/arrow_status.h"
#include "base/tasks.h"
#include "table/table_source.h"
#include "types/batch.h"

namespace lakekey::table {
namespace {

// Visits in order the rows of `files` whose positions `wanted_in` gives for each file.
void ReadRows(const Staging& staging, std::vector<FilePtr> files,
              std::span<const std::string> names,
              const std::function<RowBitmap(const TableSource&, std::size_t file)>& wanted_in,
              const std::function<void(const BatchPtr&)>& visit) {
  // Up to here the rows make one batch, and only their pages are read.
  constexpr std::size_t kFewRows = 4096;
  // The caller already has a thread to itself.
  const Context context(
      {.threads = 1, .memory_limit_bytes = staging.context().memory_limit_bytes()});
  const TableSource source(context, staging.table(), std::move(files));
  std::vector<types::Column> columns;
  for (const std::string& name : names) columns.push_back({.name = name});
  const auto scan = source.Prepare(columns);
  RowBitmap wanted;
  for (std::size_t i = 0; i < source.parts().size(); ++i) {
    const types::Part& part = source.parts()[i];
    const RowId base = source.files()[part.file].first;
    if (part.first == base) wanted = wanted_in(source, part.file);
    std::vector<RowId> rows = wanted.Between(part.first - base, part.first - base + part.rows);
    for (RowId& row : rows) row += base;
    if (rows.size() <= kFewRows) {
      if (!rows.empty()) visit(scan->Take(i, rows));
      continue;
    }
    auto next = rows.begin();
    scan->Read(i, [&](const BatchPtr& batch, RowId first) {
      std::vector<std::int32_t> positions;
      for (; next != rows.end() && *next < first + batch->num_rows(); ++next)
        positions.push_back(static_cast<std::int32_t>(*next - first));
      visit(std::ssize(positions) == batch->num_rows() ? batch : types::TakeRows(batch, positions));
    });
  }
}

// Fills `count` series of files in parallel.
std::vector<FilePtr> WriteSeries(Staging& staging, std::size_t count, FileSeries::Kind kind,
                                 const std::function<void(std::size_t index, FileSeries&)>& fill) {
  const std::size_t first_series = staging.ReserveSeries(count);
  std::vector<std::vector<WrittenFile>> results(count);
  ParallelFor(staging.context(), count, [&](std::size_t i, std::size_t /*worker*/) {
    FileSeries series(staging, first_series + i, kind);
    fill(i, series);
    results[i] = series.Close();
  });
  std::vector<FilePtr> files;
  for (const auto& result : results) {
    for (const WrittenFile& written : result) files.push_back(written.file);
  }
  return files;
}

void CopyChanges(const Staging& staging, const ChangedRows& change, FileSeries& series) {
  const Partition partition = staging.table()->codec().PartitionOf(*change.file);
  const arrow::StringScalar type{std::string(change.type)};
  const auto changed = [&](const TableSource& /*source*/, std::size_t /*file*/) {
    return change.rows;
  };
  ReadRows(staging, {change.file}, staging.table()->column_names(), changed,
           [&](const BatchPtr& batch) {
             const ArrayPtr types = Ok(arrow::MakeArrayFromScalar(type, batch->num_rows()));
             series.Write(partition,
                          Ok(batch->AddColumn(batch->num_columns(), kChangeTypeColumn, types)));
           });
}

}  // namespace

std::vector<FilePtr> RewriteFiles(Staging& staging, const std::vector<Rewrite>& rewrites,
                                  FileSeries::Kind kind) {
  if (rewrites.empty()) return {};
  Progress progress(staging.context(), "rewriting files", std::ssize(rewrites));
  return WriteSeries(staging, rewrites.size(), kind, [&](std::size_t i, FileSeries& series) {
    const Rewrite& rewrite = rewrites[i];
    const Partition partition = staging.table()->codec().PartitionOf(*rewrite.files.front());
    const auto kept = [&](const TableSource& source, std::size_t file) {
      return source.data_files()[file]
          ->ReadLiveRows(source.name(), source.files()[file].rows)
          .Without(rewrite.dropped);
    };
    series.SetOriginals(rewrite.files, rewrite.place());
    ReadRows(staging, rewrite.files, series.column_names(), kept,
             [&](const BatchPtr& batch) { series.Write(partition, batch); });
    progress.Add(1);
  });
}

std::vector<FilePtr> WriteChangeFiles(Staging& staging, std::vector<ChangedRows> changes) {
  std::erase_if(changes, [](const ChangedRows& change) { return change.rows.empty(); });
  std::ranges::stable_sort(changes, {}, [](const ChangedRows& change) -> const Partition& {
    return change.file->partition_values;
  });
  // Each thread takes a run of the changes, so that a partition gets few files.
  const std::size_t runs = std::min<std::size_t>(staging.context().threads(), changes.size());
  Progress progress(staging.context(), "writing the change feed", std::ssize(changes));
  return WriteSeries(staging, runs, FileSeries::Kind::kChanges,
                     [&](std::size_t run, FileSeries& series) {
                       for (std::size_t i = changes.size() * run / runs;
                            i < changes.size() * (run + 1) / runs; ++i) {
                         CopyChanges(staging, changes[i], series);
                         progress.Add(1);
                       }
                     });
}

}  // namespace lakekey::table
