// Defaults, generated columns and identities, as a definition lists them.

#pragma once

#include <string>

#include "apps/pipeline/rows.h"
#include "apps/pipeline/workspace.h"

namespace lakekey::pipeline {

/// Gives the table's columns what the definition lists. Unless `is_empty`, only a default changes.
void DeclareOrigins(const Job& job, const Create& create, bool is_empty,
                    table::Transaction& transaction);

/// The rows with all listed columns, in that order: a default, or a NULL for the table to compute.
Rows WithComputedColumns(const Job& job, const Create& create, const Rows& rows);

/// DuckDB SQL for the value of a column that an INSERT leaves out.
std::string DefaultSql(const table::Field& column);

}  // namespace lakekey::pipeline
