#pragma once

// One try at each kind of step. kNoChange means that there was nothing to do.

#include "apps/pipeline/evaluator.h"
#include "apps/pipeline/record.h"
#include "apps/pipeline/workspace.h"

namespace lakekey::pipeline {

/// A plain table or a materialized view.
table::CommitResult Materialize(const Job& job, const Create& create);
table::CommitResult RefreshStreamingTable(const Job& job, const Create& create);
table::CommitResult Execute(const Job& job, const Insert& insert);
table::CommitResult Execute(const Job& job, const MergeInto& merge);
table::CommitResult Execute(const Job& job, const Alter& alter);

/// A query's rows, once it is certain that no two of its columns have one name.
Rows EvaluateForTable(Evaluator& evaluator, const Query& query);

}  // namespace lakekey::pipeline
