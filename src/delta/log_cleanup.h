// Deletes the log files that have outlived delta.logRetentionDuration.

#pragma once

#include <cstdint>
#include <string>

#include "delta/snapshot.h"
#include "table/committer.h"

namespace lakekey::delta {

/// For a version that has just got the table's checkpoint of that `ordinal`.
void CleanLog(const Context& context, const Snapshot& snapshot, std::int64_t ordinal);

/// A put also succeeds if its version was made, and cleaned up, while the writer stood still. This
/// gives the true outcome of one that did succeed, and takes back such a commit. It never throws.
table::CommitOutcome ConfirmPut(const Snapshot* base, const table::Committed& committed,
                                const std::string& transaction_id);

}  // namespace lakekey::delta
