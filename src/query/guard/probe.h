#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "query/emit.h"

namespace lakekey::query {

/// What to count of some rows. All of it is SQL over their extra columns.
struct Counting {
  std::vector<std::string> aggregates;
  std::string where = "true";
  std::vector<std::string> group_by;  ///< If any, the groups' values are summed.
};

/// Runs SQL that counts the rows that a query joins. The model must outlive it.
class Prober {
 public:
  Prober(Workspace& workspace, const Model& model) : workspace_(workspace), model_(model) {}

  Workspace& workspace() const { return workspace_; }
  sql::Connection& connection() const { return workspace_.connection; }
  const Model& model() const { return model_; }
  /// How many queries have read rows. One whose answer was known does not count.
  std::int64_t queries_run() const { return queries_run_; }
  /// For FunctionalDependencies: its answers about whole subqueries, by the question.
  std::map<std::string, bool>& dependencies_found() { return dependencies_found_; }

  /// SQL, of columns that it adds to `rows`, which differs just where these relations' rows do.
  std::string Identify(BlockRows& rows, const Relations& relations) const;

  /// The values of the aggregates. Those of a correlated block are summed over the outer rows.
  std::vector<std::int64_t> Count(const BlockRows& rows, const Counting& counting);
  /// Runs a query of few rows, in which the table `probe` is these rows, of a block that is not
  /// correlated.
  BatchPtr Query(const BlockRows& rows, const std::string& query);
  /// The type of a column that passes on tables' columns, or constants, of one type. Otherwise
  /// null.
  TypePtr StoredTypeOf(const ColumnUse& use) const;
  /// The type of an expression over a block's joined rows, or null if that cannot be told.
  TypePtr TypeOf(const Relation& block, const Node& expression);
  /// An expression in the user's names.
  std::string Print(Node expression) const;

 private:
  BatchPtr Run(const std::string& sql);

  Workspace& workspace_;
  const Model& model_;
  std::int64_t queries_run_ = 0;
  std::map<std::string, bool> dependencies_found_;
  std::map<const Relation*, std::vector<std::pair<Node, TypePtr>>> types_;  // By block.
};

}  // namespace lakekey::query
