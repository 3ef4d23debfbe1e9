#pragma once

#include <optional>
#include <string>

#include "apps/sync/plan.h"
#include "apps/sync/touched.h"
#include "index/key_index.h"
#include "table/snapshot.h"

namespace lakekey::sync {

/// What takes the table from one version to another.
struct Changes {
  Touched touched;
  RowSet removals;  ///< Of the touched rows: one for each key that has no row left.
  Winners winners;  ///< Of the new version. Its null_key_rows is the gain.
};

/// A hash of a version's files and deletion vectors.
std::string HashFiles(const table::Snapshot& snapshot);

/// The changes from the recorded version to the index's. There are none to give, after a warning,
/// if the table no longer shows them. `known` spares opening that version again, if it is that.
std::optional<Changes> FindChanges(const Context& context, const Plan& plan, const Record& last,
                                   const table::SnapshotPtr& known, index::KeyIndex& index);

}  // namespace lakekey::sync
