#pragma once

#include <cstdint>

#include "base/context.h"
#include "base/row_set.h"
#include "keys/hot_key.h"
#include "keys/packed_keys.h"
#include "keys/projection.h"
#include "keys/worst_keys.h"

namespace lakekey::keys {

struct WordCounts {
  std::int64_t repeated_keys = 0;
  std::int64_t surplus_rows = 0;
  UnpackedRows unpacked;  ///< They are not counted.
};

/// Counts the repeats of a key that packs. Each row becomes 12 or 20 bytes, which are the whole key
/// and the row's number, so `rows` must be numbered below 2^32. `hot` may be null.
WordCounts CountWords(const Context& context, const Projection& key, Packing packing,
                      const RowSet& rows, HotKey* hot, WorstKeys& worst);

}  // namespace lakekey::keys
