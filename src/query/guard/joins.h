#pragma once

#include <string>
#include <vector>

#include "lakekey/sql.h"
#include "query/guard/probe.h"

namespace lakekey::query {

/// How one source of a SELECT is joined to some that come before it.
struct JoinStep {
  const Relation* source = nullptr;
  Relations partners;
  std::vector<Node> conditions;
  /// The two sides of those conditions that are equalities.
  std::vector<Node> keys;
  std::vector<Node> partner_keys;
};

/// The other sources of `start`'s block, each after one that it is joined to if there is any.
std::vector<JoinStep> StepsFrom(const Model& model, const Relation& start);

/// "sales s JOIN country c ON s.country_id = c.id".
std::string Describe(const Prober& prober, const JoinStep& step);

/// Every join of the query, with its cardinality in the data.
std::vector<JoinReport> ExplainJoins(Prober& prober);

}  // namespace lakekey::query
