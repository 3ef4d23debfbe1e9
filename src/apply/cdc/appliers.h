#pragma once

#include <optional>

#include "apply/cdc/events.h"
#include "apply/cdc/sequence_value.h"
#include "apply/cdc/state.h"
#include "index/declarations.h"

namespace lakekey::apply {

/// The table and the hidden state that one run changes, and the run's report.
struct Targets {
  const Context& context;
  const CdcDeclaration& declaration;
  const index::Declarations& declared;
  table::Transaction& transaction;
  index::KeyIndex& index;
  HiddenState& state;
  MergeReport& report;
  bool dry_run = false;
  /// Rows of the table to delete, and rows that an update replaces.
  RowSet deleted;
  RowSet replaced;
  /// Rows of the hidden state to delete.
  RowSet state_deletes;

  /// The stored events may not give the table's rows, and are then replaced with some that do.
  bool rebuilds_state = false;
  /// Set in a resynchronisation: where events go that do not follow the stored ones of their key.
  std::optional<SequenceValue> resync_at;
  /// The keys that have gained a current row, less those that have lost it.
  std::int64_t gained_keys = 0;
  /// The rows of the state, and while that is rebuilt of the table, whose keys have been replayed.
  RowSet replayed_events;
  RowSet replayed_rows;
};

/// SCD 1, where the state holds only sequences and tombstones: each key's latest event wins.
/// `truncated` says that this run has advanced the state's truncate.
void ApplyLatest(Targets& targets, const Events& events, bool truncated);

/// SCD 2 and partial updates: each key's rows are recomputed from all of its events.
void ApplyHistory(Targets& targets, const Events& events, bool truncated);

/// Rebuilds the stored events of the keys that no call of ApplyHistory has reached.
void RebuildOtherKeys(Targets& targets);

/// The live rows of the table, and under SCD 2 only those without an end.
RowSet CurrentRows(const Context& context, const CdcDeclaration& declaration,
                   const types::RowSource& table);

/// The rows among `rows` whose `sequence` columns encode below `bound`.
RowSet RowsBelow(const Context& context, const types::RowSource& source, const RowSet& rows,
                 const std::vector<std::string>& sequence, std::string_view bound);

/// An anti join: the rows among `rows` whose key is in none of `other_rows`.
RowSet RowsWithoutKey(const Context& context, const std::vector<std::string>& key,
                      const types::RowSource& source, const RowSet& rows,
                      const types::RowSource& other, const RowSet& other_rows);

}  // namespace lakekey::apply
