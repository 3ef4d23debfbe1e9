#pragma once

#include <vector>

#include "apps/audit/relations.h"

namespace lakekey::audit {

/// Describes what is wrong with the tables and relations, the most severe first.
std::vector<AuditFinding> ListFindings(const Tables& tables,
                                       const std::vector<Relation>& relations);

}  // namespace lakekey::audit
