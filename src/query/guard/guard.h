#pragma once

#include <string>
#include <vector>

#include "lakekey/sql.h"
#include "query/guard/findings.h"

namespace lakekey::query {

/// The join guard. Checks a query, and returns the warnings or throws kViolation, as the options
/// say. With OnFanout::kFix, it first leaves out the duplicates of the tables that offend. Without
/// a model, `unclear` says what the query uses that stood in its way.
std::vector<std::string> GuardQuery(Workspace& workspace, Expansion& query, const Model* model,
                                    const std::string& bind_failure, const QueryOptions& options);

}  // namespace lakekey::query
