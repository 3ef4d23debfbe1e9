#pragma once

#include "base/context.h"
#include "base/row_set.h"
#include "keys/projection.h"

namespace lakekey::keys {

struct Sifted {
  /// Every row whose key repeats, and a few false positives from hash collisions.
  RowSet suspects;
  /// The rows with a NULL in their key.
  RowSet null_keys;
};

/// The kernel's first pass, a hash filter. Each row costs eight bytes whatever its key, and only
/// the candidates go on to the Grouper. Rows with a NULL take part only if `with_nulls`.
Sifted Sift(const Context& context, const Projection& key, const RowSet& rows, bool with_nulls);

/// Whether any of the columns is NULL at that position.
bool HasNull(std::span<const ArrayPtr> columns, std::int64_t position);
bool MayHaveNulls(std::span<const ArrayPtr> columns);

/// Removes from `rows`, and returns, the rows with a NULL in any column (or with `all`, in all).
RowSet TakeNulls(const Projection& columns, RowSet& rows, bool all);

}  // namespace lakekey::keys
