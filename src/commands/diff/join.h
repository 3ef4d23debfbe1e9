#pragma once

#include "commands/diff/comparison.h"

namespace lakekey::diff {

/// The full outer join of rows among which no key repeats, within the memory limit. Rows in the
/// same order meet as they are read. The others meet in a hash join, which spills by partitions.
void JoinRows(const Comparison& comparison, Both<RowSet> rows, Changes& changes);

}  // namespace lakekey::diff
