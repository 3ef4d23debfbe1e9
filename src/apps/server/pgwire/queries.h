#pragma once

#include <memory>
#include <string>
#include <vector>

#include "apps/server/pgwire/catalog.h"
#include "apps/server/pgwire/query_watchdog.h"
#include "apps/server/pgwire/rows.h"
#include "lakekey/serve.h"
#include "query/redactor.h"

namespace lakekey::serve {

/// Runs one connection's queries under its watchdog: through the guard, or on the catalog if they
/// ask about the server. It borrows its arguments, and starts DuckDB at the first query.
class Queries {
 public:
  Queries(const ServeOptions& options, Resources resources, const Settings& settings,
          QueryWatchdog& watchdog);

  std::shared_ptr<Rows> Run(const Tokens& query);
  std::vector<Column> Describe(const Tokens& query);
  /// The warnings since the last call.
  std::vector<std::string> TakeWarnings() { return std::exchange(warnings_, {}); }

 private:
  struct Plan {
    bool is_for_catalog = false;
    std::string sql;
    sql::Node tree;  // As the client wrote it.
  };

  Resources WithHooks(Resources resources);
  void AddWarning(std::string warning);
  void Watch(const Tokens& query, const std::function<void(const Plan&)>& work);
  SchemaPtr ResultSchema(const std::string& sql, bool is_for_catalog);
  Plan MakePlan(const Tokens& query);
  io::Input Guarded(const std::string& sql);

  QueryOptions options_;
  const Settings& settings_;
  QueryWatchdog& watchdog_;
  std::vector<std::string> warnings_;
  Context context_;
  query::Lake lake_;
  query::Redactor redactor_;
  std::unique_ptr<query::Engine> engine_;
  std::unique_ptr<Catalog> catalog_;
};

}  // namespace lakekey::serve
