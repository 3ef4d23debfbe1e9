#pragma once

#include <optional>

#include "apply/cdc/events.h"
#include "apply/cdc/feed_source.h"
#include "table/cursor/positions.h"

namespace lakekey::apply {

/// Makes the changes of a table's rows into changes of keys, although a key may have several rows.
///
/// A feed that alone has written a replica records its surplus: how many more rows the source has
/// than the replica has keys. While that is 0 no key repeats, so the events are applied as they are
/// and the source is not read. A batch that would leave a surplus is applied again, with the
/// winners of its keys. Without a record, the source is searched for the keys that lost a row.
class KeyedFeed {
 public:
  /// `since` is the last version that was applied, or nothing if the feed has all of the rows.
  /// `is_suspect` says that Confirm has failed. The key is made of the source's columns. It
  /// borrows the first three arguments.
  KeyedFeed(const Context& context, const CdcOptions& options, const CdcDeclaration& declaration,
            table::SnapshotPtr source, table::Snapshot::Since since, bool is_suspect);

  /// For a feed of all rows, after which the replica has no other keys: it has `keys` so far.
  void StartCount(std::int64_t keys) { surplus_ = -keys; }

  /// Edits the `events` of `feed`, and returns the changes of the winners if those are to be
  /// applied in their place. `sequence` names the events' hidden columns.
  std::optional<io::Input> Resolve(const io::Input& feed, const std::vector<std::string>& sequence,
                                   const table::Positions& positions, Events& events);
  /// Given the keys that the replica has gained, less those that it has lost: whether the batch
  /// stands. If so, records the surplus in place of any other.
  bool Confirm(std::int64_t gained_keys, table::Positions& positions) const;
  /// For a run that changes the replica in another way.
  static void ForgetSurplus(table::Positions& positions);

 private:
  bool HasHiddenCopies(const io::Input& feed, const std::vector<std::string>& sequence,
                       Events& events) const;
  bool MayChangeWinners() const;
  std::int64_t CountGainedRows(const io::Input& feed, const RowSet& added,
                               const Events& events) const;

  const Context& context_;
  const CdcOptions& options_;
  const CdcDeclaration& declaration_;
  FeedSource source_;
  table::Snapshot::Since since_;
  bool is_suspect_;
  std::string position_;
  std::optional<std::int64_t> surplus_;
  std::int64_t gained_rows_ = 0;
  bool has_removals_ = false;
  bool is_resolved_ = false;
};

}  // namespace lakekey::apply
