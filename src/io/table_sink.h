#pragma once

#include <memory>

#include "io/sink.h"
#include "table/transaction.h"

namespace lakekey::io {

std::unique_ptr<Sink> OpenTableSink(const Context& context, const Output& output, TableRules rules);

/// Writes the rows into new files of a transaction, in parallel.
void WriteFeed(const Context& context, const Feed& feed, table::Transaction& transaction,
               table::Change change = table::Change::kPlain);

/// The table at `path`, or null if one may be made there. A folder of other files is refused,
/// since a vacuum of the new table would delete them.
table::SnapshotPtr OpenTableIfPresent(const Context& context, const std::string& path);

/// What --partition-by, --property and --deletion-vectors ask of a table yet to be made.
table::NewTable DescribeNewTable(const SchemaPtr& schema, const Output& output);
/// Applies those settings to an existing table, whose partitioning must already be as asked.
void ApplySettings(const Output& output, table::Transaction& transaction);

/// The field with the type that its column would have in that table, or else in a Delta table.
FieldPtr AsTableField(const FieldPtr& field, const std::string& table = "");

}  // namespace lakekey::io
