// PostgreSQL's connector has no placeholder for some types, such as an array of floats. It sends
// NULL for an unchanged large value of those, as it does for one that is set to NULL.

#pragma once

#include <string>

#include "apply/cdc/events.h"

namespace lakekey::apply::debezium {

/// Sets `doubtful` and `heirs`, for events that have an `ordering`.
void FindOmittedValues(const Context& context, const CdcDeclaration& declaration,
                       const table::Definition& table, Events& events);

/// Whether a NULL with a doubtful `mark` may stand for this event's value, which PostgreSQL has
/// stored out of line. `events` has the hidden state's columns.
bool MayBeOmitted(const arrow::RecordBatch& events, const std::string& column, std::int32_t event,
                  char mark);

/// The error for an event whose NULL in `column` follows a value that MayBeOmitted.
Error UndecidedNull(const std::string& event, const std::string& column);

}  // namespace lakekey::apply::debezium
