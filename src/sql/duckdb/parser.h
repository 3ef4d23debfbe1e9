#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "sql/duckdb/duckdb.h"
#include "sql/duckdb/tree.h"

/// DuckDB's own parser and printer, so that lakekey reads a query just as DuckDB will.
namespace lakekey::sql {

struct ParsedSql {
  std::vector<Node> queries;
  bool has_infinite_number = false;     ///< The text has one beyond the range of DOUBLE.
  std::string error;                    ///< In DuckDB's words.
  std::optional<std::size_t> position;  ///< Of that error.
};

ParsedSql TryParse(Connection& connection, const std::string& sql);
/// One SELECT. Anything else is an SqlError.
Node ParseQuery(Connection& connection, const std::string& sql);
Node ParseExpression(Connection& connection, const std::string& sql);
/// The expression or the query `pattern`, with the arguments in the place of the columns, or the
/// tables, named _1, _2 and so on.
Node Fill(Connection& connection, const std::string& pattern, const std::vector<Node>& arguments);

/// The SQL of a query, or of an expression without its alias.
std::string Print(Connection& connection, const Node& node);

}  // namespace lakekey::sql
