#pragma once

#include <string>

#include "apps/watch/follower.h"

namespace lakekey::watch {

/// Moves the surplus rows of a table's key to a quarantine, unless they are over `max_share` of its
/// rows or the declared rule does not choose among them. `broken` is the key's last result.
Outcome Repair(const Context& context, const Results& results, const Row& broken,
               const std::string& path, double max_share, bool samples);

}  // namespace lakekey::watch
