#pragma once

#include <span>
#include <string>
#include <string_view>

#include "apps/server/pgwire/catalog/objects.h"

namespace lakekey::serve {

/// A plain table over which the catalog's relations are defined.
struct BaseTable {
  std::string_view name;
  Detail detail;  ///< What must be loaded. With more, it may have more rows and values.
  /// A query for its rows, in DuckDB's SQL.
  std::string (*rows)(const LakeObjects& objects);
};

std::span<const BaseTable> BaseTables();

}  // namespace lakekey::serve
