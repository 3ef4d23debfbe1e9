#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "apps/sync/target.h"
#include "io/input.h"
#include "keys/projection.h"
#include "lakekey/sync.h"

namespace lakekey::sync {

/// The target table's definition, for one version of the source.
struct Plan : Choices {
  std::vector<keys::Term> terms;  ///< The source's columns.
  TableLayout layout;             ///< The target's columns, one for each term.
  TextOptions text;               ///< --types may ask for an order by bytes.
};

/// `last` is the record of the last sync, if there was one.
Plan MakePlan(const Context& context, const SyncOptions& options, const io::Input& input,
              const std::optional<Record>& last);

struct Winners {
  RowSet rows;
  std::int64_t null_key_rows = 0;
  /// Whether moving rows to other files may change which values win.
  bool by_position = false;
};

/// Picks one row for each key among `rows`, or throws kViolation. With `compares_ties`, tied rows
/// are read, so that identical ones do not count as decided by position.
Winners ChooseWinners(const Context& context, const Plan& plan, const types::RowSource& source,
                      RowSet rows, bool compares_ties);

/// Brings a locked target to the input's version, in at most one transaction. `known` is an earlier
/// version that is open already, or null.
SyncReport SyncOnce(const Context& context, const SyncOptions& options, const io::Input& input,
                    const table::SnapshotPtr& known, Target& target);

}  // namespace lakekey::sync
