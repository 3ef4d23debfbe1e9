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

std::unique_ptr<types::Scan> PrepareScan(const TableSource& source,
                                         std::span<const std::string> names) {
  std::vector<types::Column> columns;
  for (const std::string& name : names) columns.push_back({.name = name});
  return source.Prepare(columns);
}

// Visits the wanted rows of a source in order, with their numbers.
template <typename Visit>
void ReadRows(const TableSource& source, const types::Scan& scan, const RowBitmap& wanted,
              const Visit& visit) {
  // Up to here the rows make one batch, and only their pages are read.
  constexpr std::size_t kFewRows = 4096;
  for (std::size_t i = 0; i < source.parts().size(); ++i) {
    const types::Part& part = source.parts()[i];
    const std::vector<RowId> rows = wanted.Between(part.first, part.first + part.rows);
    if (rows.empty()) continue;
    if (rows.size() <= kFewRows) {
      visit(scan.Take(i, rows), rows);
      continue;
    }
    std::span<const RowId> left = rows;
    scan.Read(i, [&](const BatchPtr& batch, RowId first) {
      std::vector<std::int32_t> positions;
      for (std::size_t n = 0; n < left.size() && left[n] < first + batch->num_rows(); ++n) {
        positions.push_back(static_cast<std::int32_t>(left[n] - first));
      }
      const bool whole = std::ssize(positions) == batch->num_rows();
      visit(whole ? batch : types::TakeRows(batch, positions), left.first(positions.size()));
      left = left.subspan(positions.size());
    });
  }
}

// For a task that already has a thread to itself.
Context OneThread(const Context& call) {
  return Context({.threads = 1, .memory_limit_bytes = call.memory_limit_bytes()});
}

std::vector<WrittenFile> RewriteOne(Staging& staging, const Context& context,
                                    const Rewrite& rewrite, FileSeries& series) {
  const TableSource source(context, staging.table(), Sorted(rewrite.files));
  RowBitmap kept = RowBitmap::Range(0, source.size());
  kept.RemoveAll(rewrite.dropped);
  for (std::size_t file = 0; file < source.files().size(); ++file) {
    RowBitmap deleted;
    source.DeletedRows(file).ForEachBlock([&](std::span<const std::int64_t> block) {
      std::vector<RowId> rows(block.begin(), block.end());
      for (RowId& row : rows) row += source.files()[file].first;
      deleted.Add(rows);
    });
    kept.RemoveAll(deleted);
  }
  const Partition partition = staging.table()->codec().PartitionOf(*rewrite.files.front());
  ReadRows(source, *PrepareScan(source, series.column_names()), kept,
           [&](const BatchPtr& batch, std::span<const RowId> rows) {
             series.Write(partition, batch, rows);
           });
  std::vector<WrittenFile> written = series.Close();
  for (WrittenFile& file : written) file.sources = source.data_files();
  return written;
}

void CopyChanges(Staging& staging, const Context& context, const ChangedRows& change,
                 FileSeries& series) {
  const TableSource source(context, staging.table(), {change.file});
  const Partition partition = staging.table()->codec().PartitionOf(*change.file);
  const arrow::StringScalar type{std::string(change.type)};
  ReadRows(source, *PrepareScan(source, source.column_names()), change.rows,
           [&](const BatchPtr& batch, std::span<const RowId> /*rows*/) {
             const ArrayPtr types = Ok(arrow::MakeArrayFromScalar(type, batch->num_rows()));
             series.Write(partition,
                          Ok(batch->AddColumn(batch->num_columns(), kChangeTypeColumn, types)), {});
           });
}

}  // namespace

std::vector<WrittenFile> RewriteFiles(Staging& staging, const std::vector<Rewrite>& rewrites,
                                      FileSeries::Kind kind) {
  if (rewrites.empty()) return {};
  const Context context = OneThread(staging.context());
  const std::size_t first_series = staging.ReserveSeries(rewrites.size());
  std::vector<std::vector<WrittenFile>> results(rewrites.size());
  Progress progress(staging.context(), "rewriting files", std::ssize(rewrites));
  ParallelFor(staging.context(), rewrites.size(), [&](std::size_t i, std::size_t /*worker*/) {
    FileSeries series(staging, first_series + i, kind);
    results[i] = RewriteOne(staging, context, rewrites[i], series);
    progress.Add(1);
  });
  std::vector<WrittenFile> written;
  for (auto& result : results) std::ranges::move(result, std::back_inserter(written));
  return written;
}

std::vector<FilePtr> WriteChangeFiles(Staging& staging, std::vector<ChangedRows> changes) {
  std::erase_if(changes, [](const ChangedRows& change) { return change.rows.empty(); });
  std::ranges::stable_sort(changes, {}, [](const ChangedRows& change) -> const Partition& {
    return change.file->partition_values;
  });
  // Each thread takes a run of the changes, so that a partition gets few files.
  const Context context = OneThread(staging.context());
  const std::size_t runs = std::min<std::size_t>(staging.context().threads(), changes.size());
  const std::size_t first_series = staging.ReserveSeries(runs);
  std::vector<std::vector<WrittenFile>> results(runs);
  Progress progress(staging.context(), "writing the change feed", std::ssize(changes));
  ParallelFor(staging.context(), runs, [&](std::size_t run, std::size_t /*worker*/) {
    FileSeries series(staging, first_series + run, FileSeries::Kind::kChanges);
    for (std::size_t i = changes.size() * run / runs; i < changes.size() * (run + 1) / runs; ++i) {
      CopyChanges(staging, context, changes[i], series);
      progress.Add(1);
    }
    results[run] = series.Close();
  });
  std::vector<FilePtr> files;
  for (const auto& result : results) {
    for (const WrittenFile& written : result) files.push_back(written.file);
  }
  return files;
}

}  // namespace lakekey::table
