#pragma once

// The catalog's views and functions, in DuckDB's SQL, over the tables that CatalogData gathers.
// Those have prefixed columns, so that a macro's subquery cannot capture a name in its argument.

#include <span>
#include <string_view>

#include "apps/server/pgwire/catalog_data.h"

namespace lakekey::serve {

struct Definition {
  std::string_view sql;  ///< What follows CREATE: a word, the name, and a space or a bracket.
  CatalogDetail detail = CatalogDetail::kNothing;

  std::string_view name() const {
    const std::string_view rest = sql.substr(sql.find(' ') + 1);
    return rest.substr(0, rest.find_first_of(" ("));
  }
};

std::span<const Definition> PgCatalog();
std::span<const Definition> InformationSchema();
std::span<const Definition> CatalogFunctions();

}  // namespace lakekey::serve
