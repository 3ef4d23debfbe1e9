#pragma once

// When a full refresh may replace a dataset's rows, and what that means for the streams that read
// it.

#include <string>
#include <vector>

#include "apps/pipeline/workspace.h"
#include "table/cursor/file_cursor.h"

namespace lakekey::pipeline {

/// The flags that refresh the job's dataset alone, for a hint.
Message RefreshFlags(const Job& job);

/// Refuses to compute the job's dataset anew without these files of one of its flows.
void RequireNoneMissing(const Job& job, const Flow& flow, const table::MissingFiles& missing);

/// Whether this run makes the job's existing dataset anew. A dataset with
/// `pipelines.reset.allowed = false` keeps its rows, and throws if it then could not go on. Unless
/// the refresh is forced, it also throws if files that the dataset has read are gone.
bool StartRefresh(const Job& job, const Create& create);

/// Warns of each streaming table that is not selected and reads a table that is refreshed.
void WarnOfUnselectedStreams(Workspace& workspace, const std::vector<Step>& all_steps);

}  // namespace lakekey::pipeline
