#pragma once

#include <string>
#include <vector>

#include "apps/tune/application.h"
#include "lakekey/tune.h"

namespace lakekey::tune {

/// Compares the runs before and after a change. Reasons to doubt the verdict go to `warnings`.
TuneComparison Compare(const std::vector<Application>& before,
                       const std::vector<Application>& after, std::vector<std::string>& warnings);

/// The run of median time.
const Application& MedianRun(const std::vector<Application>& runs);

}  // namespace lakekey::tune
