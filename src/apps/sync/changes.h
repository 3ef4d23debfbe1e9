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

/// Rows that came or went between two versions. Only their keys can have another winner.
struct Touched {
  std::shared_ptr<const types::RowSource> source;
  RowSet rows;
  SyncMethod method = SyncMethod::kLog;
  bool only_new_files = false;
  /// Of some of `rows`: how many came, less how many went.
  std::function<std::int64_t(const RowSet&)> count_gain;
};

/// From the commits in between. It leaves out rows that were only moved to other files. There is
/// no answer where comparing the two versions' files is cheaper, or the commits are gone.
std::optional<Touched> TouchedByCommits(const Context& context, const table::Snapshot& before,
                                        const table::Snapshot& after);

/// From the files of the two versions. Rows that were only moved count if `with_moved`.
Touched TouchedByFiles(const Context& context, const table::Snapshot& before,
                       const table::Snapshot& after, bool with_moved);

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
