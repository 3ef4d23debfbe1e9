#pragma once

#include <memory>
#include <string_view>

#include "catalog/catalog.h"

namespace lakekey::catalog::rest {

inline constexpr std::string_view kScheme = "iceberg://";

/// The catalog of iceberg:// names, whose first part names a server in pyiceberg's configuration.
std::unique_ptr<NamedCatalog> NewCatalog();

/// The same for uc:// names, through Unity Catalog's Iceberg API. It is not to be registered.
std::unique_ptr<NamedCatalog> NewUnityCatalog();

}  // namespace lakekey::catalog::rest
