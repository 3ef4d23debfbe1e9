#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/context.h"
#include "base/row_set.h"
#include "keys/projection.h"
#include "keys/worst_keys.h"
#include "lakekey/rule.h"

namespace lakekey::keys {

/// What makes rows duplicates, and which of them wins.
struct DedupSpec {
  std::vector<Term> key;
  /// Whether the key is every column. Rows of one key are then identical, so ties do not matter.
  bool whole_row = false;
  Rule rule;
  /// Whether NULL equals NULL. Otherwise a row with a NULL in its key takes no part.
  bool group_nulls = true;
  bool drop_all = false;
  /// Under Ties::kError, the columns in which tied rows must agree. Default: all, as written.
  std::vector<Term> payload;
  std::size_t examples = 5;
  /// Only count. That leaves Duplicates::losers undefined, and of a group all but `rows` and
  /// `first`.
  bool only_counts = false;
};

struct Duplicates {
  RowSet losers;
  RowSet null_keys;
  std::int64_t repeated_keys = 0;
  std::int64_t surplus_rows = 0;  ///< The rows beyond one a key.
  std::int64_t tied_keys = 0;     ///< The keys whose order leaves several rows in first place.
  std::vector<KeyRows> worst;
  /// Under Ties::kError: the keys whose tied rows differ, and the worst of them.
  std::int64_t conflicts = 0;
  std::vector<KeyRows> worst_conflicts;
};

/// Concatenates two lists of terms, such as a key and an order.
std::vector<Term> ConcatTerms(std::vector<Term> a, const std::vector<Term>& b);

/// Finds the repeated keys among `rows`, and the rows that lose. The result depends only on the
/// data: not on threads, memory or hashes.
Duplicates FindDuplicates(const Context& context, const types::RowSource& source,
                          const RowSet& rows, const DedupSpec& spec);

struct Orphans {
  std::int64_t rows = 0;
  std::int64_t keys = 0;
  RowSet members;
  std::vector<KeyRows> worst;
};

/// The foreign key check, an anti join: finds the child rows whose key has no NULL and is in no
/// parent row. The two keys must have the same types.
Orphans FindOrphans(const Context& context, const Projection& child_key, const RowSet& child_rows,
                    const Projection& parent_key, const RowSet& parent_rows, std::size_t examples);

/// Finds the orphans in a grouper whose parent rows are numbered after the child's.
Orphans CollectOrphans(const Grouper& grouper, RowId child_size, std::size_t examples);

}  // namespace lakekey::keys
