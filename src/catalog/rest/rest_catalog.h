#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "catalog/catalog.h"

namespace lakekey::catalog::rest {

inline constexpr std::string_view kScheme = "iceberg://";

/// A server reads all of a table's metadata even to say whether it exists.
class IcebergCatalog : public NamedCatalog {
 public:
  /// The latest version, or null if there is no such table, in one request.
  virtual table::SnapshotPtr Find(const std::string& name) = 0;
};

/// The catalog of iceberg:// names, whose first part names a server in pyiceberg's configuration.
std::unique_ptr<NamedCatalog> NewCatalog();

/// The same for uc:// names, through Unity Catalog's Iceberg API. It is not to be registered.
std::unique_ptr<NamedCatalog> NewUnityCatalog();

}  // namespace lakekey::catalog::rest
