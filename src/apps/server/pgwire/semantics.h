#pragma once

// The half of the translation from Postgres's SQL that needs a parse tree.

#include <functional>
#include <string>
#include <vector>

#include "apps/server/pgwire/types.h"
#include "sql/duckdb/parser.h"

namespace lakekey::serve {

/// Changes what DuckDB would compute otherwise than Postgres, and says whether there was any.
/// `binds` tells whether DuckDB finds the names and types of some SQL in order.
bool ApplyPostgresSemantics(sql::Node& query, sql::Connection& connection,
                            const std::function<bool(const std::string&)>& binds);

/// Gives computed columns without an alias the names that Postgres does, such as "count".
void NameAsPostgres(const sql::Node& query, std::vector<Column>& columns);

}  // namespace lakekey::serve
