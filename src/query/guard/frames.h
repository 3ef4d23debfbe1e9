#pragma once

#include "query/guard/measure.h"

// Window frames, within which a value that repeats in its partition may still count once.
namespace lakekey::query {

/// Whether the aggregate is a rolling window that never has two rows which repeat the measure.
bool AreFramesClear(Prober& prober, const Aggregate& aggregate, const Measure& measure);
/// Whether the measure is a rolling total, and those that a group adds up share no row.
bool AreRunningTotalsDisjoint(Prober& prober, const Grouping& grouping, const Measure& measure);

}  // namespace lakekey::query
