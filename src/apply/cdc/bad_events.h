#pragma once

// Finds the change events that a table cannot take, for `--quarantine`. These functions are for the
// steps of a types::RejectCollector.

#include <string>
#include <vector>

#include "apply/cdc/appliers.h"
#include "apply/merge/match.h"

namespace lakekey::apply {

/// After JSON events could not be paired with the columns of `table`: rejects those that lack the
/// key or the sequence, whose other fields may be anything. Events that all lack it are left,
/// unless the table has a declaration and they look like its events.
void RejectIncompleteEvents(const Context& context, const CdcOptions& options,
                            const table::Definition& table, const io::Input& source);

/// Rejects the events with a NULL key or sequence, which then are records and no longer rows.
void RejectEventsWithNulls(const CdcDeclaration& declaration, const Events& events);
/// Where the events decide the table's columns: keeps those with a NULL key or sequence from doing
/// so, if there are no others, or if they lack both and so may be any kind of message.
void RejectStrayEvents(Targets& targets, const Events& events);

/// Whether a NULL in an event may stand for the key's earlier value.
bool HasGaps(const CdcDeclaration& declaration, const Events& events);

/// Rejects the upserts that the table cannot store, also those that a later event supersedes.
/// Deletes store no values, so theirs may be anything. Reads nothing if the table has no rules, the
/// source has its types or is text, and nothing has been rejected yet.
void RejectUnstorableEvents(Targets& targets, const Events& events, const io::Input& source);

/// In a change feed, an update removes a row and adds another. If that other is rejected, the
/// removal must not delete the key.
void KeepRowsOfRejectedUpdates(Targets& targets, Events& events);

/// WriteRows for rows that are each made of several events. If one breaks a constraint, it rejects
/// the events among `event_rows` that are to blame.
void WriteRowsOfEvents(Targets& targets, const Batch& made, const Matching& matching,
                       const RowSet& rows, const types::RowSource& events,
                       const RowSet& event_rows);

/// The stored rows among `missing` that a snapshot lacks for certain, although some of its records
/// were rejected. None, if the key of such a record is unknown. `events` may be null.
RowSet WithoutKeysOfRejects(Targets& targets, const types::RowSource& table, RowSet missing,
                            const types::RowSource& snapshot, const Events* events);

}  // namespace lakekey::apply
