#pragma once

#include <cstdint>
#include <optional>

#include "base/context.h"
#include "base/row_set.h"
#include "keys/packed_keys.h"
#include "keys/projection.h"
#include "keys/word_counter.h"
#include "keys/worst_keys.h"

namespace lakekey::keys {

/// Whether a table of that many keys for each thread takes less memory than CountWords would.
bool TalliesFit(const Context& context, Packing packing, std::int64_t keys, std::int64_t rows);

/// CountWords for keys that mostly repeat. Each thread counts in a hash table of its own, and
/// nothing is kept for a row. Gives up, with nothing offered, if the keys outgrow the tables.
std::optional<WordCounts> TallyWords(const Context& context, const Projection& key, Packing packing,
                                     const RowSet& rows, std::int64_t expected_keys,
                                     WorstKeys& worst);

}  // namespace lakekey::keys
