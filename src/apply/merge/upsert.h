#pragma once

#include "apply/merge/match.h"
#include "lakekey/merge.h"
#include "table/transaction.h"

namespace lakekey::apply {

/// The matched `rows` that equal their stored row in every column that the batch gives.
RowSet FindUnchanged(const Context& context, const Batch& batch, const Matching& matching,
                     const RowSet& rows);

/// Upserts `rows` of a batch: the matched ones as updates, which keep what the batch does not give,
/// and the others as inserts. A row that breaks a constraint is refused with its key. A dry run
/// only tests the rows.
void WriteRows(const Context& context, const Batch& batch, const Matching& matching,
               const RowSet& rows, table::Transaction& transaction, bool dry_run);

/// Removes the stored rows that an update replaces or a delete hits, and counts them in `report`.
void RemoveRows(const table::TableSource& table, RowSet replaced, const RowSet& deleted,
                table::Transaction& transaction, MergeReport& report);

/// The commit's entry in the table's history, with the metrics that Spark gives a merge.
table::Operation DescribeMerge(const MergeReport& report, const Rule& rule,
                               std::int64_t started_ms);

}  // namespace lakekey::apply
