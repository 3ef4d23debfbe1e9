#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "apply/debezium/position.h"

namespace lakekey::apply::debezium {

// The columns that an envelope adds to its row, under the names that Debezium gives them when it
// flattens one itself.
inline constexpr const char* kOperationColumn = "__op";
inline constexpr const char* kTimeColumn = "__ts_ms";
inline constexpr std::string_view kSourcePrefix = "__source_";
/// The columns whose values the connector left out, with kNameSeparator after each name.
inline constexpr const char* kUnavailableColumn = "__unavailable";

bool IsEnvelopeColumn(const std::string& name);

/// The flat column for a field of the envelope such as "source.lsn"; any other text as it is.
std::string FlatColumn(const std::string& field, const std::vector<std::string>& columns);

/// The columns that a table which follows this log shows as its sequence.
std::vector<std::string> DefaultSequence(Log log);

}  // namespace lakekey::apply::debezium
