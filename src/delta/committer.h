// What every way of committing to a Delta log shares.

#pragma once

#include <string>

#include "base/context.h"
#include "delta/snapshot.h"
#include "table/committer.h"

namespace lakekey::delta {

inline constexpr const char* kRowTrackingDomain = "delta.rowTracking";

/// A proposal as the version after its base. Nothing of it has been written.
struct Draft {
  std::string text;
  Commit commit;  ///< As it is read back from the text.
  SnapshotPtr snapshot;

  table::Committed AsCommitted() const { return {snapshot, std::ssize(text)}; }
};

/// `base` is null for a table yet to be made.
Draft DraftCommit(const Context& context, const LogPtr& log, const table::SnapshotPtr& base,
                  const table::Proposal& proposal);

/// See table::Committer::Preview.
SnapshotPtr PreviewCommit(const LogPtr& log, const table::SnapshotPtr& base,
                          const table::Proposal& proposal);

}  // namespace lakekey::delta
