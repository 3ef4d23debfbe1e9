#pragma once

#include "apps/sync/target.h"
#include "io/input.h"
#include "lakekey/sync.h"
#include "table/snapshot.h"

namespace lakekey::sync {

/// Takes a claimed table to the input's version, in at most one transaction. `known` is an earlier
/// version that is open already, or null.
SyncReport SyncOnce(const Context& context, const SyncOptions& options, const io::Input& input,
                    const table::SnapshotPtr& known, Target& target);

}  // namespace lakekey::sync
