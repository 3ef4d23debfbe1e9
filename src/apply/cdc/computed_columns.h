// Columns whose values the table supplies, where rows are replayed from events.

#pragma once

#include <span>
#include <utility>
#include <vector>

#include "apply/cdc/appliers.h"
#include "apply/cdc/replay.h"

namespace lakekey::apply {

/// The table's columns that events decide, which are not the generated ones and the identities
/// that no event gives. So those start no version, and no version inherits them. `events` may be
/// null.
SchemaPtr ReplayedColumns(const Targets& targets, const Events* events);

/// Throws kViolation, or rejects the event, for a value that ReplayedColumns must not ignore.
void CheckComputedValues(const Targets& targets, const Events& events);

/// Once all rows are written: throws kViolation if a value that the table has supplied breaks
/// one of its references.
void CheckComputedReferences(const Targets& targets, const Events& events);

/// Divides `rows`, the results' rows end to end, by the columns with defaults that no event has
/// given them. Each part's batch keeps those, and all that `replayed` lacks.
std::vector<std::pair<Batch, RowSet>> ByGivenColumns(const table::Definition& table,
                                                     const Batch& replayed,
                                                     std::span<const Replayed> results,
                                                     const RowSet& rows);

}  // namespace lakekey::apply
