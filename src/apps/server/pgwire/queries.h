#pragma once

#include <memory>
#include <string>
#include <vector>

#include "apps/server/pgwire/query_watchdog.h"
#include "apps/server/pgwire/rows.h"
#include "apps/server/pgwire/settings.h"
#include "apps/server/pgwire/tokens.h"
#include "lakekey/serve.h"

namespace lakekey::serve {

/// Runs one connection's queries under its watchdog: through the guard, or on the catalog if they
/// ask about the server. It borrows its arguments, and starts DuckDB at the first query.
class Queries {
 public:
  Queries(const ServeOptions& options, Resources resources, const Settings& settings,
          QueryWatchdog& watchdog);
  ~Queries();

  std::shared_ptr<Rows> Run(const Tokens& query);
  std::vector<Column> Describe(const Tokens& query);
  /// The warnings since the last call.
  std::vector<std::string> TakeWarnings();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace lakekey::serve
