#pragma once

#include <string>

#include "apps/pipeline/workspace.h"
#include "index/declarations.h"

namespace lakekey::pipeline {

/// Declares a constraint under its name, and returns the property that holds it. Keys are proven
/// when the transaction commits.
std::string Declare(const Job& job, const Constraint& constraint, table::Transaction& transaction);
void Undeclare(const std::string& property, table::Transaction& transaction);
void DropConstraints(table::Transaction& transaction);
/// Before a table gets other columns: drops the constraints that cannot stay.
void DropStaleConstraints(const Job& job, const SchemaPtr& columns,
                          table::Transaction& transaction);
/// Makes a column NOT NULL. Unless `is_empty`, the rows that stay are looked at first.
void ForbidNulls(const Job& job, const std::string& column, bool is_empty,
                 table::Transaction& transaction);
/// TBLPROPERTIES as the table keeps them. Those that hold lakekey's own records are refused.
Parameters AsStoredProperties(const Parameters& properties);

}  // namespace lakekey::pipeline
