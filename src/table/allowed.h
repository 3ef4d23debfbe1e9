#pragma once

#include "table/definition.h"

namespace lakekey::table {

/// Refuses, by name, maintenance that the table's catalog does not allow.
void RequireAllowed(const Definition& table, Maintenance work);

}  // namespace lakekey::table
