#pragma once

#include <functional>
#include <string>
#include <vector>

#include "apps/server/pgwire/tokens.h"
#include "apps/server/pgwire/types.h"
#include "sql/duckdb/parser.h"

namespace lakekey::serve {

/// The schema of the catalog's database that stands for information_schema, which DuckDB has too.
inline constexpr const char* kInformationSchema = "information_schema_";

/// A query in DuckDB's SQL, which is Postgres's for the most part. This changes the words that
/// DuckDB would misread, and ApplyPostgresSemantics does the rest, on the parse tree. With
/// `is_for_catalog`, the catalog's own words are changed too.
std::string Translate(const Tokens& query, bool is_for_catalog);

/// Changes what DuckDB would compute otherwise than Postgres, and says whether there was any.
/// `binds` tells whether DuckDB finds the names and types of some SQL in order.
bool ApplyPostgresSemantics(sql::Node& query, sql::Connection& connection,
                            const std::function<bool(const std::string&)>& binds);

/// Gives computed columns without an alias the names that Postgres does, such as "count".
void NameAsPostgres(const sql::Node& query, std::vector<Column>& columns);

}  // namespace lakekey::serve
