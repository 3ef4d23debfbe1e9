#pragma once

#include <map>
#include <set>
#include <string>

#include "apps/server/pgwire/lake_tables.h"
#include "apps/server/pgwire/settings.h"
#include "apps/server/pgwire/tokens.h"
#include "query/engine.h"
#include "sql/duckdb/tree.h"

namespace lakekey::serve {

/// How much must be known of the lake. Each level costs more than the last, and includes it.
enum class CatalogDetail : std::uint8_t { kNothing, kNames, kColumns, kKeys };

/// A view, table or function of the catalog.
struct Definition {
  std::string_view sql;  ///< What follows CREATE: a word, the name, and a space or a bracket.
  CatalogDetail detail = CatalogDetail::kNothing;

  std::string_view name() const {
    const std::string_view rest = sql.substr(sql.find(' ') + 1);
    return rest.substr(0, rest.find_first_of(" ("));
  }
};

/// Null if the catalog has none of that name.
const Definition* FindDefinition(const std::string& name);

/// A quick first test of a query. IsAboutCatalog decides.
bool MentionsCatalog(const Tokens& query);
/// Whether a query names no table but the catalog's. No other may be given to a Catalog.
bool IsAboutCatalog(sql::Node query, const query::Lake& lake);
/// Refuses a query for the catalog that would reach DuckDB's own account of itself.
void RequireOwnFunctions(const sql::Node& query);

/// pg_catalog and information_schema, in a database of their own that can reach no file.
/// Borrows its arguments.
class Catalog {
 public:
  Catalog(const Context& context, const query::Lake& lake, const Settings& settings,
          query::Engine& engine);

  SchemaPtr Describe(const std::string& sql);
  io::Input Query(const std::string& sql);

 private:
  /// Defines just what the query uses, from the lake as it is now.
  sql::Statement Prepare(const std::string& sql);
  /// A query for each of the plain tables lake_*, by name. Those beyond `detail` are left empty.
  std::map<std::string, std::string> TableQueries(CatalogDetail detail);

  const Context& context_;
  const Settings& settings_;
  const query::Lake& lake_;
  query::Engine& engine_;
  sql::Connection connection_;
  std::map<std::string, std::string> loaded_;  // The query behind each of the tables lake_*.
  std::set<std::string_view> defined_;
  // The keys are proven again only when a table has changed.
  std::vector<std::shared_ptr<query::LakeTable>> proven_;
  std::string keys_;
};

}  // namespace lakekey::serve
