#pragma once

#include <vector>

#include "apps/pipeline/graph.h"

namespace lakekey::pipeline {

/// The steps that write the tables of `--select`, in their order, or all if none is selected.
/// Throws for a name that the pipeline does not write.
std::vector<Step> SelectSteps(const std::vector<Step>& steps, const RunOptions& options);

}  // namespace lakekey::pipeline
