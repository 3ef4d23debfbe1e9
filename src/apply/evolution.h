#pragma once

#include <string>
#include <vector>

#include "io/input.h"
#include "keys/projection.h"
#include "table/transaction.h"
#include "types/evolve.h"

// Schema evolution: changes a column's type as far as new rows need it, and never loses a value.
namespace lakekey::apply {

/// The least change of `stored` under which every value of a source's column fits, or else
/// `stored`. A key that is read from text only widens as a whole number, since 1.1 and 1.10 are two
/// keys.
FieldPtr EvolveField(const Context& context, const FieldPtr& stored, const types::RowSource& source,
                     const types::Column& incoming, const types::HeldOnlyNull& is_empty);

/// Tests whether `column` has held only NULL, by reading the data files. `table` may be null.
types::HeldOnlyNull EmptinessIn(const Context& context, const table::SnapshotPtr& table,
                                const std::string& column);

/// Gives a column of `table` the type of `field` in a transaction that builds on it, unless a
/// stored value would not keep its digits. Returns whether the type changed.
bool EvolveColumn(const Context& context, const table::SnapshotPtr& table, const FieldPtr& field,
                  table::Transaction& transaction);

/// The column of that name in `table`, or null if there is no such column, or no table.
FieldPtr FindColumn(const table::SnapshotPtr& table, const std::string& name);

/// Evolves the columns of `table`, which may be null, for rows of these types, whatever their
/// values.
void EvolveToSchema(const Context& context, const table::SnapshotPtr& table,
                    const SchemaPtr& schema, types::Evolution level,
                    table::Transaction& transaction);

/// Widens the types that `terms` ask for, where the source's own are wider.
void WidenTerms(const Context& context, const types::RowSource& source,
                std::vector<keys::Term>& terms);

}  // namespace lakekey::apply
