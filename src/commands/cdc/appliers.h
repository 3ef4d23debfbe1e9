#pragma once

#include "commands/cdc/events.h"
#include "commands/cdc/state.h"
#include "index/declarations.h"

namespace lakekey::cdc {

/// The two tables that one run changes, and its account of that.
struct Targets {
  const Context& context;
  const apply::CdcDeclaration& declaration;
  const index::Declarations& declared;
  table::Transaction& transaction;
  index::KeyIndex& index;
  HiddenState& state;
  MergeReport& report;
  bool dry_run = false;
  /// Rows of the table that go, and that are replaced by an update.
  RowSet deleted;
  RowSet replaced;
  /// Rows of the state that go.
  RowSet forgotten;
};

/// For a table that keeps only sequences: each key's latest event decides. `truncated` says that
/// this run has moved the state's truncate.
void ApplyLatest(Targets& targets, const Events& events, bool truncated);

/// For a table that keeps events: the rows of each key are worked out anew from all of its events.
void ApplyHistory(Targets& targets, const Events& events, bool truncated);

/// Those of `rows` whose `sequence` columns encode below `bound`.
RowSet RowsBelow(const Context& context, const types::RowSource& source, const RowSet& rows,
                 const std::vector<std::string>& sequence, std::string_view bound);

/// Those of `rows` of a table whose key is in none of `other_rows`.
RowSet RowsWithoutKey(const Context& context, const std::vector<std::string>& key,
                      const types::RowSource& source, const RowSet& rows,
                      const types::RowSource& other, const RowSet& other_rows);

}  // namespace lakekey::cdc
