#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "table/constraints.h"
#include "table/staging.h"
#include "table/transaction.h"

namespace lakekey::table {

struct NewRows {
  FilePtr file;
  RowBitmap updated;  ///< The positions of the rows that are the new image of an update.
};

struct WriterResult {
  std::vector<NewRows> files;
  bool lost_row_ids = false;  ///< An updated row came without its id.
};

/// `on_close` receives what the writer wrote.
std::unique_ptr<RowWriter> MakeRowWriter(Staging& staging, const Constraints& constraints,
                                         std::function<void(WriterResult)> on_close);

}  // namespace lakekey::table
