#pragma once

#include <memory>
#include <vector>

#include "apps/server/pgwire/queries.h"
#include "apps/server/pgwire/tokens.h"

namespace lakekey::serve {

/// EXPLAIN tells what lakekey makes of a query. DuckDB's plan would show the lake's files.
struct Explain {
  /// Reads the options that follow the first word, and stops at the query.
  static Explain Read(Cursor& words);

  std::vector<Column> columns() const;
  std::shared_ptr<Rows> Run(Queries& queries, const Query& query) const;

  bool runs = false;  ///< ANALYZE.
  bool is_verbose = false;
  bool is_json = false;
};

}  // namespace lakekey::serve
