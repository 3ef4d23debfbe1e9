#pragma once

#include "apply/cdc/events.h"

namespace lakekey::apply {

/// What the changes of a feed show about the number of rows that their keys have.
struct FeedPairs {
  /// Some key has several rows, or an update lowers its sequence. The rest is then incomplete.
  bool is_irregular = false;
  /// A change of each key that may have a row which the feed does not show.
  RowSet suspects;
  /// The rows that those keys have in the end, if there is no such row.
  std::int64_t expected_rows = 0;
};

/// Pairs the row that a commit removes with the row that it adds under the same key, as an update.
/// Of such a pair only the added row stays among the events, and any other removed row becomes a
/// delete. The suspects are the keys that lost their row, or with `suspects_all` every key.
FeedPairs PairUpdates(const Context& context, const CdcDeclaration& declaration,
                      const std::vector<std::string>& sequence, bool suspects_all, Events& events);

}  // namespace lakekey::apply
