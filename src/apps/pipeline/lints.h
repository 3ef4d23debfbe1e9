#pragma once

// Lints: warnings about SQL that runs, but seldom does what its author meant.

#include <vector>

#include "apps/pipeline/workspace.h"

namespace lakekey::pipeline {

/// Warns of RANK used to keep one row or as a count, and of windows that may tie.
void WarnOfWindows(Workspace& workspace, const std::vector<Statement>& statements);
/// Warns of a MERGE that lets an older row win. `source` has the columns of its source.
void WarnOfOlderWinners(const Job& job, const MergeInto& merge, const SchemaPtr& source);

}  // namespace lakekey::pipeline
