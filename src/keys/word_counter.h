#pragma once

#include <cstdint>

#include "base/context.h"
#include "base/row_set.h"
#include "keys/projection.h"
#include "keys/worst_keys.h"

namespace lakekey::keys {

struct WordCounts {
  std::int64_t repeated_keys = 0;
  std::int64_t surplus_rows = 0;
  RowSet null_keys;  ///< They are not counted.
  RowSet others;     ///< Nor are these, whose keys are not of the counted kind.
};

/// Counts the repeats of a key that fits a word, in one reading. Each row becomes twelve bytes,
/// which are the whole key and the row's number, so `rows` must be numbered below 2^32.
WordCounts CountWords(const Context& context, const Projection& key, const RowSet& rows,
                      bool last_wins, WorstKeys& worst);
/// The same for a key of one text, of which it counts the UUIDs, in twenty bytes each.
WordCounts CountUuids(const Context& context, const Projection& key, const RowSet& rows,
                      bool last_wins, WorstKeys& worst);

}  // namespace lakekey::keys
