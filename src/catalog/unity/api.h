#pragma once

// What Unity Catalog's REST API tells of schemas and tables. Each call asks anew.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "delta/log.h"
#include "storage/object/vended_credentials.h"

namespace lakekey::catalog::unity {

inline constexpr std::string_view kScheme = "uc://";

struct Table {
  Name name;  ///< As the catalog spells it.
  std::string id;
  std::string location;  ///< A local path or a store's URL.
  /// Why lakekey cannot, as in "it is a view". Empty if it can.
  std::string why_unreadable;
  std::string why_unwritable;
  /// Whether the catalog, and not the log's folder, says which commits count.
  bool is_catalog_managed = false;
  std::vector<Constraint> constraints;
};

bool HasSchema(const Name& schema);
std::optional<Table> GetTable(const Name& name);
/// The tables that can be read, without their constraints or `is_catalog_managed`.
std::vector<Table> ListTables(const Name& schema);
storage::Credentials GetCredentials(const Table& table, storage::Access access);
delta::RatifiedCommits GetCommits(const Table& table);

}  // namespace lakekey::catalog::unity
