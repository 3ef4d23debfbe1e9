#pragma once

#include <cstdint>

#include "table/snapshot.h"

namespace lakekey::apply {

struct ReplacedDeletes {
  table::SnapshotPtr snapshot;  ///< The version that results.
  std::int64_t files = 0;       ///< Of equality deletes.
  std::int64_t bytes_written = 0;
};

/// Restates a table's equality deletes by position, which every reader implements. No row changes.
ReplacedDeletes ReplaceEqualityDeletes(const Context& context, const table::SnapshotPtr& table,
                                       bool dry_run);

}  // namespace lakekey::apply
