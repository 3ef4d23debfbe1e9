#pragma once

#include "base/context.h"
#include "base/row_set.h"
#include "keys/projection.h"

namespace lakekey::keys {

class HotKey;

struct DuplicateCandidates {
  /// Every row whose key repeats, and a few false positives from hash collisions.
  RowSet candidates;
  /// The rows with a NULL in their key.
  RowSet null_keys;
};

/// The kernel's first pass, a hash filter. Each row costs eight bytes whatever its key, and only
/// the candidates go on to the Grouper. Rows with a NULL take part only if `with_nulls`.
DuplicateCandidates FilterByHash(const Context& context, const Projection& key, const RowSet& rows,
                                 bool with_nulls);
/// The same, but the rows of `hot`, unless that is null, go to it and are no candidates.
DuplicateCandidates FilterByHash(const Context& context, const Projection& key, const RowSet& rows,
                                 bool with_nulls, HotKey* hot);

}  // namespace lakekey::keys
