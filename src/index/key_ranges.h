#pragma once

#include <string>
#include <vector>

#include "keys/projection.h"
#include "table/table_source.h"

namespace lakekey::index {

/// File skipping for a lookup: for each file of `table`, whether its statistics or partition values
/// rule out the keys of all `rows`. `key` has the names and types of the table's columns.
std::vector<bool> FilesWithoutKeys(const table::TableSource& table, const keys::Projection& key,
                                   const RowSet& rows);
/// The same, where the fields of `key` stand for `parts`, which may be expressions.
std::vector<bool> FilesWithoutKeys(const table::TableSource& table,
                                   const std::vector<std::string>& parts,
                                   const keys::Projection& key, const RowSet& rows);

}  // namespace lakekey::index
