#pragma once

#include <cstddef>
#include <set>
#include <span>
#include <string>

#include "sql/duckdb/duckdb.h"

namespace lakekey::sql {

/// A user's text that DuckDB's parser has shown to be exactly one scalar expression.
struct ScalarExpression {
  std::string sql;               ///< The text in brackets, safe to place in a statement.
  std::set<std::size_t> inputs;  ///< The positions of the columns that it uses.
};

/// Throws SqlError for any other text, and RequireName's error for an unknown column. Types are not
/// known yet, so what a macro expands to is left to the binder.
ScalarExpression ParseScalar(Connection& connection, const std::string& text,
                             std::span<const std::string> columns, const std::string& where);

}  // namespace lakekey::sql
