#pragma once

#include "query/guard/measure.h"

// Window frames, within which a value that repeats in its partition may still count once.
namespace lakekey::query {

/// Whether the aggregate is a rolling window that never has two rows which repeat the measure.
bool AreFramesClear(Prober& prober, const Aggregate& aggregate, const Measure& measure);
/// Whether the rolling totals that a group adds up, which `window` makes, share no value.
bool AreRunningTotalsDisjoint(Prober& prober, const Grouping& grouping, const Measure& measure,
                              const Aggregate& window);

}  // namespace lakekey::query
