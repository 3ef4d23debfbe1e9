#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "apply/erasure/row_filter.h"
#include "base/row_set.h"
#include "table/row_bitmap.h"
#include "table/snapshot.h"
#include "table/table_source.h"

namespace lakekey::apply {

struct SearchedFile {
  std::string path;
  table::FilePtr record;  ///< If there is one.
  bool is_live = false;   ///< Then it must be readable.
};

struct FileMatch {
  table::RowBitmap rows;       ///< By physical position, so deleted ones too.
  bool has_stray_key = false;  ///< In a dictionary, or in bytes that are no rows.
  /// It is damaged, or has some of the table's columns but not those of the key.
  bool is_unsearchable = false;

  bool holds() const { return has_stray_key || !rows.empty(); }
};

/// Reads the key of every row of Parquet files, whether or not a table still has them. It trusts
/// neither statistics nor the index, which may speak only of live rows. A file is read once, since
/// none changes. It borrows its arguments.
class FileSearch {
 public:
  FileSearch(const Context& context, const RowFilter& filter)
      : context_(context), filter_(filter) {}

  const RowFilter& filter() const { return filter_; }

  std::vector<FileMatch> Search(const table::Definition& table,
                                std::span<const SearchedFile> files);
  /// For each of some live files.
  std::vector<FileMatch> Search(const table::Definition& table,
                                std::span<const table::FilePtr> files);
  /// The live rows of a source that match.
  RowSet FindLiveRows(const table::TableSource& source);

 private:
  FileMatch Read(const table::Definition& table, const SearchedFile& file) const;

  const Context& context_;
  const RowFilter& filter_;
  std::map<std::string, FileMatch> known_;
};

}  // namespace lakekey::apply
