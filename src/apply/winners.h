#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "apply/merge/old_rows.h"
#include "apply/merge/pairs.h"
#include "keys/projection.h"

// Which loser of a dedup goes to which winner. Everything here spills past its share of memory.
namespace lakekey::apply {

/// A map of losers has each column twice, under these prefixes.
inline constexpr const char* kLoserPrefix = "loser_";
inline constexpr const char* kWinnerPrefix = "winner_";

/// For each of some rows, the values of the row that it is paired with. Several may share one.
class PairedValues {
 public:
  /// Reads `columns` in the pairs' targets. Their sources are numbered below `source_count`.
  PairedValues(const Context& context, const keys::Projection& columns, const Pairs& pairs,
               RowId source_count)
      : rows_(context, columns, pairs, source_count) {}

  /// `sources` ascend, and are all paired. Threads may call it at once.
  BatchPtr For(RowIds sources) const;

 private:
  OldRows rows_;
  mutable std::mutex mutex_;
  mutable std::map<std::thread::id, OldRows::Reader> readers_;
};

class Winners {
 public:
  /// Each key of `losers` is in just one row of `kept`. It borrows the context.
  Winners(const Context& context, const keys::Projection& key, const RowSet& kept,
          const RowSet& losers);

  /// Losers as sources, and their winners as targets.
  const Pairs& pairs() const { return by_winner_; }

  /// Pairs each of `rows` with the winner of the loser whose `loser_key` equals its `key`. Returns
  /// a row for which losers of different winners do, if there is one.
  std::optional<RowId> Follow(const keys::Projection& key, const RowSet& rows,
                              const keys::Projection& loser_key, const RowSet& losers,
                              Pairs& pairs) const;

 private:
  const Context& context_;
  Pairs by_winner_;
  Pairs by_loser_;  // The other way round.
};

}  // namespace lakekey::apply
