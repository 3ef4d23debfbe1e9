#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "index/cache_dir.h"
#include "table/table_source.h"

namespace lakekey::index {

inline constexpr std::string_view kRowCopyEnding = ".rows";

/// Copies of a local table's larger data files, in blocks of a few rows. Parquet gives one row for
/// the cost of a page of each column, so scattered rows cost as much as the whole table. Like runs,
/// the copies are a cache.
class RowCopies {
 public:
  /// It borrows both arguments.
  RowCopies(const Context& context, const table::Snapshot& snapshot);

  /// Visits, in parallel and with all columns, those of `rows` that a copy gives sooner than their
  /// data file. Returns the others. `table` has the snapshot's files.
  RowSet Read(const table::TableSource& table, const RowSet& rows,
              const types::RowsVisitor& visit) const;

  /// Copies the files that lack a copy, and removes the copies of no file. Returns the bytes
  /// written. A failure is a warning.
  std::int64_t Update() const;

  /// One copy of each live file that has any.
  std::vector<CacheFile> FindLive() const;

 private:
  // By descending number.
  std::vector<CacheFile> ListCopies() const;
  // For each live file, the number in its copy's name, if it is worth a copy.
  std::vector<std::optional<std::int64_t>> CopyIds() const;

  const Context& context_;
  const table::Snapshot& snapshot_;
  IndexCacheDir cache_dir_;
};

}  // namespace lakekey::index
