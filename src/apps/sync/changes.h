#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "apps/sync/plan.h"
#include "base/context.h"
#include "index/key_index.h"
#include "lakekey/sync.h"
#include "table/snapshot.h"
#include "types/row_source.h"

namespace lakekey::sync {

/// The rows added or removed between two versions. Only their keys can have another winner.
struct ChangedRows {
  std::shared_ptr<const types::RowSource> source;
  RowSet rows;
  SyncMethod method = SyncMethod::kLog;
  bool only_new_files = false;
  /// For a subset of `rows`, the number added minus the number removed.
  std::function<std::int64_t(const RowSet&)> count_gain;
};

/// Finds the changed rows from the commits in between, leaving out rows that only moved to other
/// files. Returns nothing if comparing the versions' files is cheaper, or the commits are gone.
std::optional<ChangedRows> ChangedRowsFromCommits(const Context& context,
                                                  const table::Snapshot& before,
                                                  const table::Snapshot& after);

/// Finds the changed rows by comparing files. Rows that only moved count if `with_moved`.
ChangedRows ChangedRowsFromFiles(const Context& context, const table::Snapshot& before,
                                 const table::Snapshot& after, bool with_moved);

/// The upserts and deletes that bring the target from one version to another.
struct Changes {
  ChangedRows changed;
  RowSet removals;  ///< One changed row for each key that has no row left.
  Winners winners;  ///< Rows of the new version. `null_key_rows` is the net change.
};

/// The changes from the recorded version to the index's. There are none to give, after a warning,
/// if the table no longer shows them. `known` spares opening that version again, if it is that.
std::optional<Changes> FindChanges(const Context& context, const Plan& plan, const Record& last,
                                   const table::SnapshotPtr& known, index::KeyIndex& index);

}  // namespace lakekey::sync
