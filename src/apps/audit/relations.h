#pragma once

#include <vector>

#include "apps/audit/join.h"
#include "apps/audit/names.h"

namespace lakekey::audit {

struct Relation {
  Link link;  ///< `link.parent` is null if a declared parent is missing.
  AuditRelation report;
};

/// Adds the declared parents that lie outside the lake.
void AddOutsideParents(const Job& job, Tables& tables);

/// Measures the declared foreign keys, and the inferred ones that the data confirms, by child.
std::vector<Relation> FindRelations(const Tables& tables, const Names& names);

}  // namespace lakekey::audit
