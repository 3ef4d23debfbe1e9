#pragma once

// Definitions made from others, each with the lowest protocol that serves it.

#include <optional>
#include <string>
#include <vector>

#include "delta/definition.h"

namespace lakekey::delta {

DefinitionPtr NewDefinition(const LogPtr& log, const table::NewTable& table);

inline constexpr std::string_view kTimestampsSinceVersion =
    "delta.inCommitTimestampEnablementVersion";
inline constexpr std::string_view kTimestampsSinceTime =
    "delta.inCommitTimestampEnablementTimestamp";

}  // namespace lakekey::delta
