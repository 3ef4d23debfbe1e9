#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "apps/watch/results.h"

namespace lakekey::watch {

struct LookCounts {
  std::int64_t looks = 0;
  std::int64_t failed_looks = 0;
  std::int64_t last_ms = 0;  ///< When the last one ended that did not fail.
  std::int64_t duration_ms = 0;
};

/// In Prometheus's text format. `total` is of the whole call.
std::string FormatMetrics(const WatchReport& total, const LookCounts& looks);
/// The same for the last result of each declaration.
std::string FormatKeyMetrics(const std::vector<const Row*>& keys);

}  // namespace lakekey::watch
