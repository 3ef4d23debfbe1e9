// A change feed gives rows, not keys. Where a key has several, this works out from the source's
// files which of them wins after each commit, and gives the changes of that winner.

#pragma once

#include "apply/cdc/feed_source.h"

namespace lakekey::apply {

struct WinnerChanges {
  /// A feed. A `delete` takes a key's last row. An `update_preimage` is a retraction: a winner that
  /// is gone, and whose place the `update_postimage` of that key takes, even if it is older.
  io::Input feed;
  /// Whether an update lowered the sequence of a key's only row, which makes it a late event.
  bool has_late_update = false;
};

/// `feed` has the source's changes after `since`, of which `taken` are those to apply.
/// Throws kNotFound if that version, or a file that has been removed since, is gone, and
/// kUnsupported if a restore has brought back keys that a sequence of the data could call late.
WinnerChanges FindWinnerChanges(const Context& context, const CdcDeclaration& declaration,
                                const FeedSource& source, table::SnapshotId since,
                                const types::RowSource& feed, const RowSet& taken);

}  // namespace lakekey::apply
