#pragma once

#include <optional>

#include "base/context.h"
#include "base/row_set.h"
#include "keys/hash_filter.h"
#include "keys/key_sample.h"
#include "keys/projection.h"

namespace lakekey::keys {

/// Whether the sampled keys lie so close together that a bit for each value takes little memory.
bool LooksDense(const Context& context, const KeySample& sample, std::int64_t rows);

/// Finds repeats with a bitmap of the values around the sample's, for a key that fits a word. Keys
/// outside it become candidates, and NULL keys do not. Repeats cost a second reading, so unless
/// `is_forced` it gives up once many keys repeat or lie outside.
std::optional<DuplicateCandidates> FilterByBitmap(const Context& context, const Projection& key,
                                                  const RowSet& rows, const KeySample& sample,
                                                  bool is_forced);

}  // namespace lakekey::keys
