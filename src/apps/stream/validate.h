#pragma once

#include "lakekey/stream.h"

namespace lakekey::stream {

/// Refuses options that conflict, and places that a stream cannot use. It changes nothing.
void Validate(const StreamOptions& options);

}  // namespace lakekey::stream
