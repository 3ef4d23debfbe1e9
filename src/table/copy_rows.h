#pragma once

// Copies of rows that are already in data files: survivors of a deletion, and the change feed.

#include <functional>
#include <string_view>
#include <vector>

#include "table/staging.h"

namespace lakekey::table {

/// Files of one partition, to be copied without their deleted rows.
struct Rewrite {
  std::vector<FilePtr> files;
  RowBitmap dropped;                 ///< Further rows to leave out, if there is just one file.
  std::function<Placement()> place;  ///< Where the copy stands in the input order.
};

/// Runs the rewrites in parallel. Rows keep their ids if the table tracks rows.
std::vector<FilePtr> RewriteFiles(Staging& staging, const std::vector<Rewrite>& rewrites,
                                  FileSeries::Kind kind);

struct ChangedRows {
  FilePtr file;
  RowBitmap rows;
  std::string_view type;  ///< The value of _change_type.
};

/// Change files that hold these rows.
std::vector<FilePtr> WriteChangeFiles(Staging& staging, std::vector<ChangedRows> changes);

}  // namespace lakekey::table
