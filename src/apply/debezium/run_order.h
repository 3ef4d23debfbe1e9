// What a run of cdc adds for Debezium's events, before it replays them.

#pragma once

#include "apply/cdc/appliers.h"

namespace lakekey::apply::debezium {

/// Completes a declaration from the events: the key of the messages, the default sequence, and
/// whether the log orders the table, which one that is older than that record does not say.
void LearnFromEvents(const CdcOptions& options, const types::RowSource& source,
                     CdcDeclaration& declaration);

/// Adds to `rows` the tombstones of which `where` is not false, since they have only their key.
void AdmitTombstones(const Context& context, const types::RowSource& source,
                     const std::string& where, RowSet& rows);

/// Finds the latest truncate under the events' ordering, and records it in the state. Returns
/// whether it is new.
bool AdvanceTruncate(Targets& targets, Events& events);

/// The stored events that the latest truncate removes.
RowSet TruncatedEvents(const Context& context, const Ordering& ordering,
                       const types::RowSource& state);

}  // namespace lakekey::apply::debezium
