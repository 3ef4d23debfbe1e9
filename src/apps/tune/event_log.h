#pragma once

#include <functional>
#include <string>
#include <vector>

#include "apps/tune/event_fields.h"
#include "base/context.h"

namespace lakekey::tune {

/// Visits each event of a log, which is a file, a folder of rolled files, or a folder above just
/// one log. An event is valid only during its call. Returns warnings about missing events.
std::vector<std::string> ReadEvents(const Context& context, const std::string& log,
                                    const std::function<void(const Field&)>& visit);

}  // namespace lakekey::tune
