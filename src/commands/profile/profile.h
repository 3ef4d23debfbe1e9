#pragma once

#include "base/context.h"
#include "io/input.h"
#include "lakekey/profile.h"

namespace lakekey::profile {

/// Profiles a source that is already open. The options' source, output and resources are unused.
ProfileReport ProfileInput(const Context& context, const ProfileOptions& options,
                           const io::Input& input);

}  // namespace lakekey::profile
