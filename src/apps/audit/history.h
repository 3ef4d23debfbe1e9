#pragma once

#include <optional>

#include "apps/audit/names.h"
#include "apps/audit/table.h"

// The history (SCD 2) that a table declares, or seems to keep.
namespace lakekey::audit {

/// Sets the table's `report.history` and `versions`, if it has a history key. An undeclared one is
/// recognised by the names of its period, and by versions that follow each other up to an open one.
void FindHistory(Table& table, const NameIndex& names);

/// That history as one of the table's keys: the business key and the start of the period.
AuditKey KeyOfHistory(const Table& table);

}  // namespace lakekey::audit
