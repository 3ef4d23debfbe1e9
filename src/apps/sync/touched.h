#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "base/context.h"
#include "lakekey/sync.h"
#include "table/snapshot.h"
#include "types/row_source.h"

namespace lakekey::sync {

/// Rows that came or went between two versions. Only their keys can have another winner.
struct Touched {
  std::shared_ptr<const types::RowSource> source;
  RowSet rows;
  SyncMethod method = SyncMethod::kLog;
  bool only_new_files = false;
  /// Of some of `rows`: how many came, less how many went.
  std::function<std::int64_t(const RowSet&)> count_gain;
};

/// From the commits in between. It leaves out rows that were only moved to other files. There is
/// no answer where comparing the two versions' files is cheaper, or the commits are gone.
std::optional<Touched> TouchedByCommits(const Context& context, const table::Snapshot& before,
                                        const table::Snapshot& after);

/// From the files of the two versions. Rows that were only moved count if `with_moved`.
Touched TouchedByFiles(const Context& context, const table::Snapshot& before,
                       const table::Snapshot& after, bool with_moved);

}  // namespace lakekey::sync
