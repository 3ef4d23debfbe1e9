#pragma once

#include <string>
#include <vector>

#include "apps/pipeline/intake.h"

namespace lakekey::pipeline {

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
