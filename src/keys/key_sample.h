#pragma once

#include <cstdint>

#include "base/row_set.h"
#include "keys/packed_keys.h"
#include "keys/projection.h"

namespace lakekey::keys {

/// What two runs of rows, far apart in the source, suggest about all keys. It only chooses a path:
/// no result depends on it.
struct KeySample {
  /// An estimate, which errs low where a few keys have most of the rows.
  std::int64_t distinct_keys = 0;
  /// For a key of one text, the way in which more of them pack.
  Packing text_packing = Packing::kNone;
  bool all_texts_pack = false;
  /// A row of the most frequent key, and that key's share of the sample.
  RowId commonest = 0;
  double commonest_share = 0;
  // The rest is set only for keys that fit a word.
  bool ascends = false;
  std::int64_t least = 0;
  std::int64_t greatest = -1;
};

/// Reads a few times the square root of the rows. If that fails, the sample suggests distinct keys
/// in no order, and the error is left to the pass that reads them all.
KeySample SampleKeys(const Projection& key, const RowSet& rows);

}  // namespace lakekey::keys
