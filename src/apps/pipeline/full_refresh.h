#pragma once

// When a full refresh may replace a dataset's rows, and what that means for the streams that read
// it.

#include <string>
#include <vector>

#include "apps/pipeline/workspace.h"

namespace lakekey::pipeline {

/// The flags that refresh the job's dataset alone, for a hint.
Message RefreshFlags(const Job& job);

/// Whether this run makes the job's existing dataset anew. A dataset with
/// `pipelines.reset.allowed = false` keeps its rows. Unless the refresh is forced, throws if it
/// would lose rows whose files are gone, or leave a stream that keeps its rows unable to go on.
bool StartRefresh(const Job& job, const Create& create);

/// Warns of each streaming table that is not selected and reads a table that is refreshed.
void WarnOfUnselectedStreams(Workspace& workspace, const std::vector<Step>& all_steps);

}  // namespace lakekey::pipeline
