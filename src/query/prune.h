#pragma once

#include "query/model.h"

namespace lakekey::query {

/// Predicate pushdown and file skipping. Gives each table the files that can hold a row which the
/// query's filters pass, going by partition values and a Delta table's statistics. Without a model,
/// that is all of them.
void ChooseFiles(Workspace& workspace, Expansion& query, const Model* model);

}  // namespace lakekey::query
