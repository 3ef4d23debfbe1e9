#include "apply/cdc/keyed_feed.h"

#include "apply/cdc/feed_pairs.h"
#include "apply/cdc/feed_winners.h"
#include "base/error.h"
#include "table/file_history.h"

namespace lakekey::apply {
namespace {

constexpr const char* kSurplusPrefix = "surplus:";

}  // namespace

KeyedFeed::KeyedFeed(const Context& context, const CdcOptions& options,
                     const CdcDeclaration& declaration, table::SnapshotPtr source,
                     table::Snapshot::Since since, bool is_suspect)
    : context_(context),
      options_(options),
      declaration_(declaration),
      source_(context, options, declaration, std::move(source)),
      since_(since),
      is_suspect_(is_suspect) {}

std::optional<io::Input> KeyedFeed::Resolve(const io::Input& feed,
                                            const std::vector<std::string>& sequence,
                                            const table::Positions& positions, Events& events) {
  // The surplus counts certain rows, so it holds only while the same ones are counted.
  position_ = Str("{}{:x}", kSurplusPrefix,
                  table::Digest(Str("{}\n{}\n{}\n{}", source_.table()->definition()->id(),
                                    options_.where, events.delete_when, source_.has_own_rule())));
  if (since_) surplus_ = positions.Get(position_);
  if (UsesFeedColumns(context_, feed, options_.where)) surplus_.reset();
  const RowSet added = events.rows.Without(events.removals);
  for (const RowSet* others : {&events.truncates, &events.null_keys, &events.null_sequences})
    events.removals.RemoveAll(*others);
  has_removals_ = events.removals.Count() > 0;

  const bool has_copies = since_ && HasHiddenCopies(feed, sequence, events);
  if (surplus_) gained_rows_ = CountGainedRows(feed, added, events);
  if (!since_ && source_.has_own_rule())
    events.rows.RemoveAll(source_.FindLosers(*feed.rows, events.rows));
  is_resolved_ = since_ && (has_copies || is_suspect_ || (surplus_ > 0 && MayChangeWinners()));
  if (!is_resolved_) return std::nullopt;

  RowSet taken = added.Copy();
  taken.AddAll(events.removals);
  const WinnerChanges winners =
      FindWinnerChanges(context_, declaration_, source_, *since_, *feed.rows, taken);
  // The replica may then keep a key that the source loses, which the count takes for granted.
  if (winners.has_late_update) surplus_.reset();
  return io::WithTypes(context_, winners.feed, options_.source.text);
}

bool KeyedFeed::HasHiddenCopies(const io::Input& feed, const std::vector<std::string>& sequence,
                                Events& events) const {
  const bool suspects_all = source_.has_own_rule() && !surplus_;
  // Where only a key's last commit counts, Confirm notices every copy that matters.
  const bool is_confirmed = surplus_ && FollowsCommits(declaration_) && !declaration_.KeepsEvents();
  if (is_confirmed || !(has_removals_ || suspects_all)) return false;
  const FeedPairs pairs = PairUpdates(context_, declaration_, sequence, suspects_all, events);
  if (pairs.is_irregular) return true;
  if (surplus_ || pairs.suspects.Count() == 0) return false;
  return source_.CountCopies(feed.untyped ? *feed.untyped : *feed.rows, pairs.suspects) !=
         pairs.expected_rows;
}

// Otherwise each added row competes with the replica's by its sequence, as it does in the source.
bool KeyedFeed::MayChangeWinners() const {
  return has_removals_ || source_.has_own_rule() || !table::OnlyAppends(*source_.table(), *since_);
}

// Rows that `--delete-when` marks give the replica no key. They are left out, so that soft deletes
// do not look like repeats, unless the source's rule could prefer one to a later row.
std::int64_t KeyedFeed::CountGainedRows(const io::Input& feed, const RowSet& added,
                                        const Events& events) const {
  const std::int64_t gained = added.Count() - events.removals.Count();
  if (events.delete_when.empty() || source_.has_own_rule() ||
      UsesFeedColumns(context_, feed, events.delete_when)) {
    return gained;
  }
  return gained - added.Intersection(events.deletes).Count() +
         keys::RowsWhere(context_, *events.as_read.rows, events.removals, events.delete_when)
             .Count();
}

bool KeyedFeed::Confirm(std::int64_t gained_keys, table::Positions& positions) const {
  const std::int64_t surplus = surplus_.value_or(0) + gained_rows_ - gained_keys;
  if (since_ && surplus_ == 0 && surplus != 0 && !is_resolved_ && MayChangeWinners()) return false;
  ForgetSurplus(positions);
  if (surplus_ && surplus >= 0) positions.Set(position_, surplus);
  return true;
}

void KeyedFeed::ForgetSurplus(table::Positions& positions) { positions.EraseAll(kSurplusPrefix); }

}  // namespace lakekey::apply
