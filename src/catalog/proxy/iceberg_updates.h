#pragma once

#include <nlohmann/json_fwd.hpp>

#include "iceberg/metadata.h"

namespace lakekey::catalog::proxy {

/// What a REST catalog makes of the metadata, as far as that decides the rows of the main branch
/// and the declarations. Refuses an update that it does not know.
iceberg::Metadata ApplyUpdates(iceberg::Metadata metadata, const nlohmann::json& updates);

}  // namespace lakekey::catalog::proxy
