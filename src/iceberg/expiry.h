#pragma once

#include <cstdint>

#include "iceberg/snapshot.h"
#include "table/upkeep.h"

namespace lakekey::iceberg {

/// See table::Upkeep::Expire. Every branch and tag keeps its files.
table::Expiry ExpireSnapshots(const Context& context, const Snapshot& table, std::int64_t cutoff_ms,
                              bool dry_run);

/// Follows a commit, if the table asks for it, so a failure is a warning. It deletes no file.
void ExpireIfDue(const Context& context, const Snapshot& committed);

}  // namespace lakekey::iceberg
