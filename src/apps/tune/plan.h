#pragma once

#include "apps/tune/application.h"
#include "apps/tune/event_log.h"

namespace lakekey::tune {

/// The shuffles and shuffled joins of an event's `sparkPlanInfo`.
QueryPlan ReadPlan(const Field& root);

}  // namespace lakekey::tune
