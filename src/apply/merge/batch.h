#pragma once

#include <string>
#include <vector>

#include "io/input.h"
#include "keys/projection.h"
#include "lakekey/error.h"
#include "lakekey/merge.h"
#include "table/transaction.h"

namespace lakekey::apply {

/// Source rows on their way into a table.
struct Batch {
  /// Every column that the table has too is read as the table's type.
  io::Input input;
  /// The columns that are written, and those of the table that keep their values, by its names.
  std::vector<std::string> given;
  std::vector<std::string> kept;
  std::vector<std::string> key;
};

/// The columns whose text is read more strictly than that of others, and those read by value.
struct ColumnRoles {
  std::vector<std::string> key;
  std::vector<std::string> order;  ///< Order terms. Only plain columns among them count.

  ColumnRoles(std::vector<std::string> key_columns, const Rule& rule);
  types::View ViewOf(const std::string& column) const;
};

/// The source's columns as a table made for them would have them, without `except`. One that
/// orders the rows of a text file gets the type by which it does, and not text.
SchemaPtr SchemaFor(const io::Input& source, const ColumnRoles& roles,
                    const std::vector<std::string>& except);

/// For --evolve-schema: gives `table` the source's columns that it lacks, but for `except`, and
/// changes the types of its own as far as the source needs. The report gets their names.
void EvolveSchema(const Context& context, const table::SnapshotPtr& table, const io::Input& source,
                  const ColumnRoles& roles, const std::vector<std::string>& except,
                  table::Transaction& transaction, MergeReport& report);

/// The excluded columns as the source spells them, plus any that a quarantine added.
std::vector<std::string> ColumnsToLeaveOut(const io::Input& source,
                                           const std::vector<std::string>& names);

/// The source's columns that some SQL expressions use. Empty ones are skipped.
std::vector<std::string> ColumnsUsedBy(const Context& context, const io::Input& source,
                                       const std::vector<std::string>& expressions);

/// Refuses a source with a column that is neither in the table, nor in `except`, nor in `optional`.
Batch BindBatch(const Context& context, const io::Input& source, const table::Definition& table,
                const ColumnRoles& roles, const std::vector<std::string>& except,
                const std::vector<std::string>& optional);

/// Returns `error` with the key of the source row that it is about.
Error WithKeyOfRow(const Context& context, const io::Input& source,
                   const std::vector<std::string>& key, const Error& error, RowId row);

}  // namespace lakekey::apply
