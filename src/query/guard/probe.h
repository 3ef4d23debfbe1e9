#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "query/emit.h"

namespace lakekey::query {

/// Runs SQL that counts the rows that a query joins. The model must outlive it.
class Prober {
 public:
  Prober(Workspace& workspace, const Model& model) : workspace_(workspace), model_(model) {}

  Workspace& workspace() const { return workspace_; }
  const Model& model() const { return model_; }

  /// SQL, of columns that it adds to `rows`, which differs just where these relations' rows do.
  std::string Identify(BlockRows& rows, const Relations& relations) const;

  /// The values of some aggregates over the rows for which `where` holds. The values of a
  /// correlated block are summed over the outer rows.
  std::vector<std::int64_t> Count(const BlockRows& rows, const std::vector<std::string>& aggregates,
                                  const std::string& where = "true");
  /// Runs a query in which the table `probe` is these rows, of a block that is not correlated.
  BatchPtr Query(const BlockRows& rows, const std::string& query);
  /// The type of an expression over a block's joined rows, or null if that cannot be told.
  TypePtr TypeOf(const Relation& block, const Node& expression);
  /// An expression in the user's names.
  std::string Print(Node expression) const;

 private:
  Workspace& workspace_;
  const Model& model_;
  std::map<std::string, std::vector<std::int64_t>> counts_;
  std::map<const Relation*, std::vector<std::pair<Node, TypePtr>>> types_;  // By block.
};

}  // namespace lakekey::query
