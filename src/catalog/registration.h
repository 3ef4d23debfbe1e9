#pragma once

#include <string>

#include "table/snapshot.h"

namespace lakekey::catalog {

/// Gives the table at a path a name in a catalog. False if it has that name already.
bool RegisterTable(const std::string& name, const table::Snapshot& table);

}  // namespace lakekey::catalog
