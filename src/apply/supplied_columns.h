// Columns that a source, or some of its records, leave to the table.

#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "apply/merge/batch.h"

namespace lakekey::apply {

struct Matching;

using RowsByColumn = std::map<std::string, RowSet>;

/// For each of `columns` that some records or files lack, their rows.
RowsByColumn FindLacking(const types::RowSource& source, const std::vector<std::string>& columns);

/// Those of `columns` that have a default, as the table spells them.
std::vector<std::string> ColumnsWithDefaults(const table::Definition& table,
                                             const std::vector<std::string>& columns);

/// The source with the table's default wherever only some of its records lack that column.
io::Input WithDefaults(const Context& context, io::Input source, const table::DefinitionPtr& table);
/// The same, if `output` is a table that takes the rows under its own definition.
io::Input WithDefaults(const Context& context, io::Input source, const Output& output);

/// Divides `rows` by the columns with defaults that they lack. Each part's batch keeps those.
std::vector<std::pair<Batch, RowSet>> ByLackingDefaults(const table::Definition& table,
                                                        const Batch& batch,
                                                        const RowsByColumn& lacking,
                                                        const RowSet& rows);
/// The batch that gives none of those columns.
Batch WithoutLackingDefaults(const table::Definition& table, Batch batch,
                             const RowsByColumn& lacking);

/// For a merge under `--absent null`: the source with NULL in the table's columns that it lacks,
/// but for generated columns, identities and those that `roles` name.
io::Input WithNullColumns(const Context& context, io::Input source, const table::Definition& table,
                          const ColumnRoles& roles);

/// The batch in which those of `rows` that lack a field without a default have the value of the
/// stored row that they match. If `keeps` is false, a value other than NULL is refused.
Batch WithStoredValues(const Context& context, Batch batch, const Matching& matching,
                       const RowSet& rows, bool keeps);

/// The source with the generated columns that it lacks and `roles` name, if it has their inputs.
io::Input WithGeneratedColumns(const Context& context, io::Input source,
                               const table::DefinitionPtr& table, const ColumnRoles& roles);

}  // namespace lakekey::apply
