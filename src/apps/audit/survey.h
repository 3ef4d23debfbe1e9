#pragma once

#include <cstdint>

#include "apps/audit/table.h"

namespace lakekey::audit {

/// Profiles a listed table: sets its stamp, and its report's rows and columns. If a Delta table has
/// only gained files since the last audit, only those are read. Returns the number of rows read.
std::int64_t Survey(Table& table);

}  // namespace lakekey::audit
