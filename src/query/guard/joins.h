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

inline bool IsRangeStep(const JoinStep& step) { return step.conditions.size() > step.keys.size(); }

/// The other sources of `start`'s block, each after one that it is joined to if there is any.
std::vector<JoinStep> StepsFrom(const Model& model, const Relation& start);
/// The steps from `start` in its own block, and then in each block around it up to `block`.
std::vector<JoinStep> StepsWithin(const Model& model, const Relation& start, const Relation& block);
/// The step by which the joins from `start` reach `goal`. It has no source if no join does.
JoinStep StepTo(const Model& model, const Relation& start, const Relation& goal);

/// The columns of a table that some keys of a join pass on, in ascending order.
std::vector<int> ColumnsAmong(const Model& model, const std::vector<Node>& keys,
                              const Relation& table);
/// Whether one of the columns is named as the table's own identifier.
bool HasOwnIdentifier(const Relation& table, const std::vector<int>& columns);
/// Whether one of the keys passes on such a column, of any table.
bool HasIdentifierOfATable(const Model& model, const std::vector<Node>& keys);
/// Whether a table has several versions of what these columns identify, each with its period.
bool KeepsHistory(const Relation& table, const std::vector<int>& joined);
/// Whether a table is joined, by `keys`, to another's own identifier, as refunds are to orders.
bool IsJoinedAsChild(const Model& model, const Relation& table, const std::vector<Node>& keys,
                     const std::vector<Node>& partner_keys);

/// "sales s JOIN country c ON s.country_id = c.id".
std::string Describe(const Prober& prober, const JoinStep& step);

/// Every join of the query, with its cardinality in the data.
std::vector<JoinReport> ExplainJoins(Prober& prober);

}  // namespace lakekey::query
