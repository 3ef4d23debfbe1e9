#pragma once

#include <memory>

#include "catalog/catalog.h"

namespace lakekey::catalog::unity {

/// The catalog of uc:// names, on the server that DATABRICKS_HOST gives.
std::unique_ptr<NamedCatalog> NewCatalog();

}  // namespace lakekey::catalog::unity
