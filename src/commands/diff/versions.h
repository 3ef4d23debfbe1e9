#pragma once

#include <cstdint>

#include "commands/diff/comparison.h"

namespace lakekey::diff {

/// The rows that a diff has to read.
struct Selection {
  Both<RowSet> rows;
  Both<RowSet> repeats;     ///< Those whose key is in another row of the same side.
  std::int64_t shared = 0;  ///< The other rows, which both sides have, each with a key of its own.
};

/// For two versions of a table: leaves out the rows that are live in the same place of the same
/// file in both, unless another row has their key.
Selection SelectChangedRows(const Comparison& comparison, const Both<io::Input>& inputs);

/// The rows in the files that only one of two versions has.
std::int64_t CountRowsInOtherFiles(const Both<table::SnapshotPtr>& versions);

}  // namespace lakekey::diff
