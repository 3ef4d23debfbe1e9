#pragma once

#include <map>
#include <set>
#include <string>

#include "apps/server/pgwire/catalog_data.h"
#include "apps/server/pgwire/tokens.h"
#include "sql/duckdb/duckdb.h"
#include "sql/duckdb/tree.h"

namespace lakekey::serve {

/// A quick first test. IsAboutCatalog decides.
bool MentionsCatalog(const Tokens& query);
/// Whether a query names no table but the catalog's. No other may be given to a Catalog.
bool IsAboutCatalog(sql::Node query, const query::Lake& lake);
/// Refuses a query for the catalog that would reach DuckDB's own account of itself.
void RequireOwnFunctions(const sql::Node& query);

/// pg_catalog and information_schema, in a database of their own that can reach no file.
class Catalog {
 public:
  Catalog(const Context& context, const query::Lake& lake, const Settings& settings,
          OpenLatest open);

  SchemaPtr Describe(const std::string& sql);
  io::Input Query(const std::string& sql);

 private:
  /// Defines just what the query uses, from the lake as it is now.
  sql::Statement Prepare(const std::string& sql);

  const Context& context_;
  const Settings& settings_;
  CatalogData data_;
  sql::Connection connection_;
  std::map<std::string, std::string> loaded_;  // The query behind each of the tables lake_*.
  std::set<std::string_view> defined_;
};

}  // namespace lakekey::serve
