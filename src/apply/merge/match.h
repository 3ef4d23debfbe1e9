#pragma once

#include <memory>

#include "apply/merge/batch.h"
#include "apply/merge/pairs.h"
#include "index/key_index.h"

namespace lakekey::apply {

/// The result of matching a batch's rows, one for each key, against a table's rows.
struct Matching {
  RowSet matched;                    ///< Source rows whose key is in the table.
  RowSet stale;                      ///< Matched rows that lose under the rule.
  RowSet tied;                       ///< Matched rows whose order equals the stored row's.
  std::shared_ptr<Pairs> pairs;      ///< For each matched row. It may be null if there is none.
  index::KeyIndex* index = nullptr;  ///< Of the table. It may be null if there are no pairs.

  /// The stored rows that pair with some source rows.
  RowSet StoredRows(const RowSet& rows) const;
};

/// Joins `rows` with the table by key. `rule` may be empty, and then every match is a tie. A key
/// that the table repeats is refused.
Matching Match(const Context& context, const Batch& batch, const RowSet& rows,
               index::KeyIndex& index, const Rule& rule);

/// Refuses a table that repeats a key, with the command that fixes it. Returns whether any of its
/// keys holds a NULL.
bool RequireUniqueKey(const Context& context, index::KeyIndex& index, const Rule& rule,
                      bool remember);

}  // namespace lakekey::apply
