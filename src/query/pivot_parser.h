#pragma once

#include <functional>
#include <string>
#include <utility>

#include "sql/duckdb/duckdb.h"
#include "sql/duckdb/tree.h"

namespace lakekey::query {

/// Parses a query. Where a PIVOT does not list its values, it reads them and lists them. DuckDB
/// would do that in a statement of its own, which no guard sees.
class PivotParser {
 public:
  /// Makes a query that has the user's names ready to run. It may call Parse for a view.
  using Prepare = std::function<sql::Statement(sql::Node)>;

  PivotParser(sql::Connection& connection, Prepare prepare)
      : connection_(connection), prepare_(std::move(prepare)) {}

  sql::Node Parse(std::string sql);
  bool has_listed_values() const { return lists_made_ > 0; }

 private:
  std::string ListValues(const sql::Node& query);

  sql::Connection& connection_;
  Prepare prepare_;
  int lists_made_ = 0;
};

}  // namespace lakekey::query
