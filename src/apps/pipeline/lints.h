#pragma once

// SQL that runs, and seldom does what its author meant.

#include <vector>

#include "apps/pipeline/workspace.h"

namespace lakekey::pipeline {

/// RANK used to keep one row or as a count, and windows that may tie.
void WarnOfWindows(Workspace& workspace, const std::vector<Statement>& statements);
/// A MERGE that lets an older row win. `source` are its source's columns.
void WarnOfOlderWinners(const Job& job, const MergeInto& merge, const SchemaPtr& source);

}  // namespace lakekey::pipeline
