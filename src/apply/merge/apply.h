#pragma once

#include "apply/merge/match.h"
#include "lakekey/merge.h"
#include "table/transaction.h"

namespace lakekey::apply {

/// Takes out of `rows` those that equal their stored row in every column given, and returns them.
RowSet TakeUnchanged(const Context& context, const Batch& batch, const Matching& matching,
                     index::KeyIndex& index, RowSet& rows);

/// Writes `rows` of a batch: the matched ones as updates, which keep what the batch does not give,
/// and the others as inserts. A row that breaks a constraint is refused with its key. A dry run
/// only tests them.
void WriteRows(const Context& context, const Batch& batch, const Matching& matching,
               index::KeyIndex& index, const RowSet& rows, table::Transaction& transaction,
               bool dry_run);

/// The stored rows of some matched source rows.
RowSet TargetsOf(const Matching& matching, const RowSet& rows, const index::KeyIndex& index);

/// What the table's history is to say, with the metrics that Spark gives a merge.
table::Operation DescribeMerge(const MergeReport& report, const Rule& rule,
                               std::int64_t started_ms);

}  // namespace lakekey::apply
