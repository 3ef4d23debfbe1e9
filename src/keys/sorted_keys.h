#pragma once

#include <optional>

#include "base/row_set.h"
#include "keys/hash_filter.h"
#include "keys/projection.h"
#include "keys/worst_keys.h"

namespace lakekey::keys {

/// The repeats among sorted keys. The rows of one key are consecutive members of `candidates`.
struct SortedRuns {
  DuplicateCandidates found;  ///< With no false positives, and no NULL key among the candidates.
  RowSet surplus;             ///< Each key's rows but the first.
};

/// Finds repeats by comparing neighbours, for a key that fits a word. Files may come in any order.
/// Gives up as soon as keys descend within a batch, or two batches overlap.
std::optional<SortedRuns> CompareNeighbours(const Projection& key, const RowSet& rows);

void OfferRuns(const SortedRuns& runs, bool last_wins, WorstKeys& worst);

}  // namespace lakekey::keys
