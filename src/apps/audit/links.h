#pragma once

#include <string>
#include <vector>

#include "apps/audit/join.h"
#include "apps/audit/names.h"

// Foreign key inference, from column names and from samples of values.
namespace lakekey::audit {

struct CandidateLink {
  Link link;
  std::string reason;
  /// The share of the child's non-NULL rows that must have a parent, or the candidate is dropped.
  double min_matched = 0;
};

/// Pairs a child's columns with the likeliest table whose key has their names.
std::vector<CandidateLink> InferForeignKeysByName(const Tables& tables, const Names& names);

/// Pairs a text column outside `known` with a key that holds most of its values (an approximate
/// inclusion dependency). Numbers are left out, because their ranges overlap by chance.
std::vector<CandidateLink> InferForeignKeysByValue(const Tables& tables,
                                                   const std::vector<Link>& known);

/// The columns by which other tables refer to a key: for an SCD 2 table, the business key.
Columns ReferredColumns(const AuditKey& key);

}  // namespace lakekey::audit
