#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "commands/diff/comparison.h"

// Keys that have several rows on either side. Their rows are compared as multisets.
namespace lakekey::diff {

struct RepeatedKey {
  std::size_t side = kBefore;  ///< Of `row`, which is the first with the key.
  RowId row = 0;
  Both<std::int64_t> rows = {};
};

struct RepeatedKeys {
  std::int64_t inserted = 0;
  std::int64_t updated = 0;
  std::int64_t deleted = 0;
  std::int64_t unchanged = 0;
  Both<std::int64_t> counts = {};  ///< The keys that repeat on each side.
  std::vector<RepeatedKey> first;
  RowSet deleted_rows;   ///< One row of A for each deleted key.
  RowSet inserted_rows;  ///< All of B's rows of the inserted keys,
  RowSet updated_rows;   ///< and of the updated ones.
};

/// Whether the side is a table whose index has the key as the comparison reads it.
bool HasIndexableKey(const io::Input& input, const Columns& columns, std::size_t side);

/// Whether the side is a table in which no key repeats. A stored proof spares reading its keys.
bool ProveUnique(const Comparison& comparison, const io::Input& input, std::size_t side);
/// Those of `rows` whose key is in another of them.
RowSet FindRepeats(const Comparison& comparison, std::size_t side, const RowSet& rows);

/// Takes from `rows` every row of either side that has the key of one of `repeats`, and compares
/// them.
RepeatedKeys CompareRepeatedKeys(const Comparison& comparison, Both<RowSet> repeats,
                                 Both<RowSet>& rows, std::size_t examples);

}  // namespace lakekey::diff
