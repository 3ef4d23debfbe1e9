#pragma once

#include <string>
#include <vector>

#include "apply/erasure/row_filter.h"
#include "lakekey/forget.h"
#include "table/snapshot.h"

namespace lakekey::forget {

/// A table whose rows belong to the keys.
struct Reached {
  table::SnapshotPtr table;
  apply::KeyFilter filter;
  std::vector<table::KeySet> blocked;  ///< The keys whose hashes it is to keep.
  int depth = 0;                       ///< 0 for the given table.
};

/// Follows the declared references from `root` through the tables of `lake`. Children come before
/// their parents, whose rows lead to them if the erasure is run again. A reference that is not
/// followed is added to `remaining`.
std::vector<Reached> FindDescendants(const Context& context, const table::SnapshotPtr& root,
                                     const table::KeySet& keys,
                                     const std::vector<table::SnapshotPtr>& lake,
                                     std::vector<Remainder>& remaining);

/// What identifies a row of the table through all its versions. Empty if nothing does.
std::vector<std::string> IdentityOf(const table::Definition& table);

}  // namespace lakekey::forget
