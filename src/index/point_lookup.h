#pragma once

#include <cstdint>
#include <functional>

#include "index/key_index.h"

namespace lakekey::index {

struct FoundKeys {
  /// The live rows of KeyIndex::table() that have one of the keys. A Projection of that table
  /// reads few rows by fetching only their pages.
  RowSet stored;
  /// The rows of the source whose key is in no live row.
  RowSet missing;
  /// Of distinct keys.
  std::int64_t found_keys = 0;
  std::int64_t missing_keys = 0;
};

/// Gets each stored row that was found, with the first row of the source that has its key. The
/// calls come one at a time.
using MatchVisitor = std::function<void(RowId stored, RowId sought)>;

/// Looks up the keys of `rows`, for a command that only reads. `key` gives them in the order and
/// the types of the index's columns. NULL equals NULL. It writes nothing, and scans the key of a
/// file that has no run only if the file's statistics allow a match.
///
/// Within a minute of a handle's looking up every data file, it looks up only new files and those
/// in which it finds a row. `index` is not for writing afterwards.
FoundKeys LookUpKeys(const Context& context, KeyIndex& index, const keys::Projection& key,
                     const RowSet& rows, const MatchVisitor& visit = nullptr);

/// The same without an index, among `stored_rows` of any source. Both keys have the same types.
FoundKeys ScanForKeys(const Context& context, const keys::Projection& stored,
                      const RowSet& stored_rows, const keys::Projection& key, const RowSet& rows,
                      const MatchVisitor& visit = nullptr);

}  // namespace lakekey::index
