#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "query/table_subset.h"
#include "sql/duckdb/tree.h"

namespace lakekey::query {

using sql::Node;
using sql::NodeKind;
using sql::Part;

/// A table as one query reads it, under one name.
struct TableRef {
  std::shared_ptr<LakeTable> table;
  std::shared_ptr<TableSubset> subset;  ///< Null until its files have been chosen.
  std::optional<std::int64_t> version;  ///< If the query asks for one.
};

/// A query in which every name stands for a WITH clause or a view of one table.
struct Expansion {
  Node node;
  bool is_changed = false;               ///< If not, the text that was parsed can run as it is.
  std::map<std::string, TableRef> refs;  ///< By the view's name, in lower case.
};

struct ViewDefinition {
  Node node;
  std::vector<std::string> columns;
};

struct Resolver {
  std::function<std::optional<ViewDefinition>(const TableName&)> view;
  std::function<std::shared_ptr<LakeTable>(const TableName&, std::optional<std::int64_t> version)>
      table;
};

/// Puts the definitions of views in their place and opens the tables. Refuses every other way
/// to reach data, such as DuckDB's own table functions.
Expansion Expand(Node node, const Workspace& workspace, const Resolver& resolver);

}  // namespace lakekey::query
