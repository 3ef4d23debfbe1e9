#pragma once

#include <string>
#include <vector>

// One try at each kind of step. kNoChange means that there was nothing to do.

#include "apps/pipeline/evaluator.h"
#include "apps/pipeline/intake.h"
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

/// A flow, and what it has brought.
struct Delivery {
  const Flow* flow = nullptr;
  Rows rows;
};

/// What the flows into one table must agree on, and cannot change later.
std::string ShapeOf(const AutoCdc& cdc);

/// Applies the events of all flows in one commit, to an empty table if `anew`.
table::CommitResult ApplyChanges(const Job& job, const Create& create,
                                 const std::vector<Delivery>& deliveries, bool anew, Record& record,
                                 const Intake& intake);

}  // namespace lakekey::pipeline
