#pragma once

// Which Delta table features lakekey implements, and which of them a protocol has.

#include <string_view>

#include "delta/log.h"

namespace lakekey::delta {

/// Refuses, by name, what a reader of the table must implement and lakekey does not.
void RequireReadable(const Protocol& protocol, const Log& log);
/// The same for a writer.
void RequireWritable(const Protocol& protocol, const Log& log);

/// Whether the protocol lists or implies the feature. Most also need a property to be active.
bool Supports(const Protocol& protocol, std::string_view feature);

/// Raises the protocol as little as gives it the feature.
void AddFeature(Protocol& protocol, std::string_view feature);

}  // namespace lakekey::delta
