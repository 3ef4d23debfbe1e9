#pragma once

#include "io/input.h"
#include "table/cursor/table_cursor.h"

namespace lakekey::apply {

/// The rows that the commits after `since` appended to a table, in their order. Throws kNotFound if
/// a commit or a file is gone.
io::Input OpenAppends(const Context& context, const table::SnapshotPtr& source,
                      table::SnapshotId since, const table::OnChangeCommit& on_change);

}  // namespace lakekey::apply
