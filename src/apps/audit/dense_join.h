#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "apps/audit/join.h"
#include "keys/projection.h"

namespace lakekey::audit {

struct DenseMatches {
  std::vector<std::uint32_t> children;  ///< The child count of each parent row.
  RowSet orphans;                       ///< The child rows with a non-NULL key and no parent.
};

/// A perfect hash join to a unique parent key, through an array indexed by the key's value. Returns
/// nothing unless the keys are integers in a dense range.
std::optional<DenseMatches> MatchDenseKeys(const Link& link, const keys::Projection& child_key,
                                           const keys::Projection& parent_key);

}  // namespace lakekey::audit
