// Erases rows from one table, with every copy that it has of them. `forget` and `cdc --purge` share
// this. Each step leaves a table that all engines read, and the search finds what an interrupted
// erasure has left, so it is finished by running it again.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "apply/erasure/survey.h"
#include "table/transaction.h"

namespace lakekey::apply {

struct Erasure {
  std::string table;
  const RowFilter* filter = nullptr;
  /// Sees the transaction that deletes the rows, before any file is written.
  std::function<void(table::Transaction&)> define;
  ErasureRules rules;
};

/// Refuses what Erase would refuse, and changes nothing. Both add to `remaining`.
ErasedTable PlanErasure(const Context& context, const Erasure& erasure,
                        std::vector<Remainder>& remaining);
/// A table that has no copy keeps its history.
ErasedTable Erase(const Context& context, const Erasure& erasure,
                  std::vector<Remainder>& remaining);

/// The hidden state of cdc in or beside a table, at its latest version. Null if there is none.
table::SnapshotPtr FindHiddenState(const Context& context, const table::Snapshot& table);

}  // namespace lakekey::apply
