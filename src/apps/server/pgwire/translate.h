#pragma once

#include <string>

#include "apps/server/pgwire/tokens.h"

namespace lakekey::serve {

/// The schema of the catalog's database that stands for information_schema, which DuckDB has too.
inline constexpr const char* kInformationSchema = "information_schema_";

/// A query in DuckDB's SQL, which is Postgres's for the most part. This changes the words that
/// DuckDB would misread, and ApplyPostgresSemantics does the rest. With `is_for_catalog`, also the
/// catalog's own.
std::string Translate(const Tokens& query, bool is_for_catalog);

}  // namespace lakekey::serve
