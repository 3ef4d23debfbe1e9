#pragma once

#include <memory>
#include <set>
#include <vector>

#include "table/table_source.h"

namespace lakekey::table {

/// Which rows of which files were live in each version from `since` to `last`. Step 0 is `since`,
/// and each commit is a further step. Unlike a change feed, it shows the rows that only moved.
class FileHistory {
 public:
  /// Throws kNotFound if `since`, or a file that has been removed after it, is gone. It borrows the
  /// context.
  FileHistory(const Context& context, const Snapshot& last, SnapshotId since);

  /// Every file of those versions. The files of `last` come first, so their rows keep their
  /// numbers.
  const std::shared_ptr<const TableSource>& rows() const { return rows_; }
  /// The rows that came, went, or changed their place in the input order.
  const RowSet& changed_rows() const { return changed_rows_; }

  /// The row's file as that step records it, or null if the row is not live then. The row is one of
  /// changed_rows(), or live in `last`.
  FilePtr FileOfLiveRow(RowId row, std::size_t step) const;
  std::int64_t PositionOf(RowId row) const;
  /// Adds the steps that change the row's file.
  void AddStepsOf(RowId row, std::set<std::size_t>& steps) const;

 private:
  /// A file from one step on.
  struct FileState {
    std::size_t step = 0;
    FilePtr file;  ///< Null while it is not in the table.
    RowBitmap live;
  };

  std::size_t FileOf(RowId row) const { return rows_->parts()[rows_->PartOf(row)].file; }
  void ReadLiveRows(std::size_t file);

  std::shared_ptr<const TableSource> rows_;
  std::vector<std::vector<FileState>> states_;  // By file.
  RowSet changed_rows_;
};

/// Whether every commit after `since` only added new files. A compaction or a restore does more.
bool OnlyAppends(const Snapshot& last, SnapshotId since);

}  // namespace lakekey::table
