#pragma once

#include <vector>

#include "apply/merge/batch.h"
#include "index/key_index.h"

namespace lakekey::apply {

/// A source row and the stored row with its key.
struct Pair {
  RowId source = 0;
  RowId target = 0;
};

/// How the rows of a batch, one for each key, stand against a table's.
struct Matching {
  RowSet matched;                    ///< Source rows whose key is in the table.
  RowSet beaten;                     ///< Those of them that lose under the rule.
  RowSet tied;                       ///< Those whose order equals the stored row's.
  std::vector<Pair> pairs;           ///< For each matched row, ascending by source.
  index::KeyIndex* index = nullptr;  ///< Of the table. It may be null if there are no pairs.

  /// The stored rows that pair with some source rows.
  RowSet StoredRows(const RowSet& rows) const;
};

/// `rule` may be empty, and then every match is a tie.
/// A key that the table repeats is refused.
Matching Match(const Context& context, const Batch& batch, const RowSet& rows,
               index::KeyIndex& index, const Rule& rule);

/// Refuses a table that repeats a key, with the command that fixes it. Returns whether any of its
/// keys holds a NULL.
bool RequireUniqueKey(const Context& context, index::KeyIndex& index, const Rule& rule,
                      bool remember);

}  // namespace lakekey::apply
