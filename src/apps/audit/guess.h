#pragma once

#include "apps/audit/names.h"
#include "apps/audit/table.h"

namespace lakekey::audit {

/// Primary key inference: checks each table's declared key, or else guesses its keys. A column with
/// duplicates counts as a key only if its name or its use says so, and a foreign key never does.
void FindKeys(const Tables& tables, const Names& names);

}  // namespace lakekey::audit
