#pragma once

#include <chrono>
#include <cstdint>

#include "base/context.h"

namespace lakekey {

/// Milliseconds since the Unix epoch.
std::int64_t NowMs();

/// Sleeps, unless the call is cancelled.
void Pause(const Context& context, std::chrono::steady_clock::duration span);

}  // namespace lakekey
