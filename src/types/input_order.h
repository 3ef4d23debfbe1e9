#pragma once

#include "base/row_set.h"

namespace lakekey::types {

/// The input order of a source whose row numbers do not ascend in it. Threads may share it.
class InputOrder {
 public:
  virtual ~InputOrder() = default;

  /// A row that came later has a higher rank.
  virtual RowId Rank(RowId row) const = 0;
  /// The end of the rows from `row` on whose ranks are known to be consecutive.
  virtual RowId EndOfRun(RowId row) const = 0;
};

}  // namespace lakekey::types
