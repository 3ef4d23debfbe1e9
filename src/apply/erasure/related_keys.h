// From the rows that are to be erased to the other keys that they have: their own primary key, and
// whatever their children refer to.
#pragma once

#include <string>
#include <vector>

#include "apply/erasure/row_filter.h"
#include "lakekey/check.h"
#include "table/snapshot.h"

namespace lakekey::apply {

/// The values of `columns`, which may be expressions, in the rows that match, in any version of the
/// table or of its hidden state. A value that a live row has which does not match is that row's
/// now, and is left out.
table::KeySet FindRelatedKeys(const Context& context, const table::SnapshotPtr& table,
                              const RowFilter& filter, const std::vector<std::string>& columns);

/// The business keys of an SCD 2 table that have a row that matches. If a key still has versions,
/// the last one must match, since the value of an earlier one may be somebody else's now.
table::KeySet FindBusinessKeys(const Context& context, const table::SnapshotPtr& table,
                               const RowFilter& filter, const HistoryKey& history);

/// The keys of a table that cdc keeps, for `--purge`: those with a row or hidden state for which
/// the condition is true, and those that only its history still has, with such a row.
table::KeySet FindPurgedKeys(const Context& context, const table::SnapshotPtr& table,
                             const std::vector<std::string>& key, const std::string& condition);

}  // namespace lakekey::apply
