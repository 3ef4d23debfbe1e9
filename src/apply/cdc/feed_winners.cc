#include "apply/cdc/feed_winners.h"

#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <tuple>

#include "apply/cdc/events.h"
#include "base/error.h"
#include "base/packing.h"
#include "keys/kernel.h"
#include "keys/nulls.h"
#include "keys/ranking.h"
#include "table/change_feed.h"
#include "table/file_history.h"
#include "table/row_places.h"

namespace lakekey::apply {
namespace {

// In their order within a commit. Added rows keep their input order, as they do in the source's
// feed.
enum class ChangeKind : std::uint8_t { kRetraction, kDelete, kAdded, kWinner, kReplacement };
constexpr std::array kChangeTypes = {"update_preimage", "delete", "insert", "insert",
                                     "update_postimage"};

struct KeyCopy {
  RowId row = 0;
  std::string rank;  // The least wins.
};

struct KeyHistory {
  std::vector<KeyCopy> copies;
  std::set<std::size_t> steps;  // The commits in which the feed shows the key.
};

// A copy in one version of the source.
struct LiveCopy {
  const KeyCopy* copy = nullptr;
  table::FilePtr file;
};

struct KeyChange {
  std::size_t step = 0;
  ChangeKind kind = ChangeKind::kWinner;
  LiveCopy row;

  const std::string& rank() const { return row.copy->rank; }
};

class WinnerTracker {
 public:
  WinnerTracker(const CdcDeclaration& declaration, const Rule& rule,
                const table::FileHistory& history, std::span<const table::Commit> commits)
      : declaration_(declaration),
        follows_commits_(FollowsCommits(declaration)),
        last_wins_(rule.ties != Ties::kFirst),
        history_(history),
        order_(table::InputOrderOf(history.rows()->name(), history.rows()->data_files(),
                                   history.rows()->files())),
        commits_(commits) {}

  // Threads may call it at once.
  void AddKey(const KeyHistory& key) {
    std::set<std::size_t> steps = key.steps;
    for (const KeyCopy& copy : key.copies) {
      if (key.copies.size() > 1) history_.AddStepsOf(copy.row, steps);
    }
    std::vector<KeyChange> changes;
    for (const std::size_t step : steps) Compare(key, step, changes);
    if (changes.empty()) return;
    if (!declaration_.KeepsEvents()) changes = NetChange(changes);
    const std::scoped_lock lock(mutex_);
    for (const KeyChange& change : changes) {
      positions_[{change.step, change.kind, change.row.file}].push_back(
          history_.PositionOf(change.row.copy->row));
    }
  }

  bool has_late_update() const { return has_late_update_; }

  std::vector<table::RowChanges> Finish() const {
    std::vector<table::RowChanges> changes;
    for (const auto& [place, positions] : positions_) {
      const table::Commit& commit = commits_[place.step - 1];
      changes.push_back({.file = place.file,
                         .type = kChangeTypes[static_cast<std::size_t>(place.kind)],
                         .version = commit.version,
                         .sequence_number = SequenceNumberOf(commit),
                         .time_ms = commit.time_ms.value_or(0)});
      changes.back().rows.Add(positions);
    }
    return changes;
  }

 private:
  struct ChangePlace {
    std::size_t step = 0;
    ChangeKind kind = ChangeKind::kWinner;
    table::FilePtr file;

    bool operator<(const ChangePlace& other) const {
      return std::tie(step, kind, file->modified_ms, file->path, file) <
             std::tie(other.step, other.kind, other.file->modified_ms, other.file->path,
                      other.file);
    }
  };

  // The key's rows after so many commits, the winner last.
  std::vector<LiveCopy> CopiesAt(const KeyHistory& key, std::size_t step) const {
    std::vector<LiveCopy> live;
    for (const KeyCopy& copy : key.copies) {
      if (table::FilePtr file = history_.FileOfLiveRow(copy.row, step))
        live.push_back({&copy, std::move(file)});
    }
    const auto precedes = [&](const LiveCopy& a, const LiveCopy& b) {
      if (order_) return order_->Rank(a.copy->row) < order_->Rank(b.copy->row);
      return a.file == b.file ? a.copy->row < b.copy->row : table::InInputOrder(a.file, b.file);
    };
    std::ranges::sort(live, [&](const LiveCopy& a, const LiveCopy& b) {
      if (a.copy->rank != b.copy->rank) return a.copy->rank > b.copy->rank;
      return last_wins_ ? precedes(a, b) : precedes(b, a);
    });
    return live;
  }

  void Compare(const KeyHistory& key, std::size_t step, std::vector<KeyChange>& changes) {
    const std::vector<LiveCopy> before = CopiesAt(key, step - 1);
    const std::vector<LiveCopy> after = CopiesAt(key, step);
    const auto is_new = [&](const LiveCopy& row) {
      return !history_.FileOfLiveRow(row.copy->row, step - 1);
    };
    const bool is_shown = key.steps.contains(step);
    const bool is_tied =
        after.size() > 1 && after.back().copy->rank == after.rbegin()[1].copy->rank;
    // Rows that only move to other files matter if position decides among them.
    if (!is_shown && (!is_tied || before.size() != after.size())) return;
    if (after.empty()) {
      if (!before.empty()) changes.push_back({step, ChangeKind::kDelete, before.back()});
      return;
    }
    if (before.empty() && !follows_commits_ && commits_[step - 1].is_restore) {
      throw Error(ErrorKind::kUnsupported,
                  Str("its version {} restored keys, whose rows may be older than their deletes",
                      commits_[step - 1].version.number()));
    }
    const LiveCopy& winner = after.back();
    const ChangeKind kind = is_new(winner) ? ChangeKind::kAdded : ChangeKind::kWinner;
    if (is_shown && !follows_commits_ && declaration_.KeepsEvents()) {
      // Under a sequence of the data, a row that arrives and loses is a late event.
      for (const LiveCopy& row : std::span(after).first(after.size() - 1)) {
        if (is_new(row)) changes.push_back({step, ChangeKind::kAdded, row});
      }
    }
    if (before.empty() || history_.FileOfLiveRow(before.back().copy->row, step)) {
      if (before.empty() || before.back().copy != winner.copy || (is_tied && !follows_commits_))
        changes.push_back({step, kind, winner});
      return;
    }
    const bool is_older = !follows_commits_ && winner.copy->rank > before.back().copy->rank;
    const bool is_late_update = is_older && before.size() == 1 && after.size() == 1 &&
                                !commits_[step - 1].files.change_files.empty();
    if (is_late_update) has_late_update_ = true;
    const bool survives = follows_commits_ ? after.size() < before.size() : is_older;
    if (is_late_update || (is_new(winner) && !survives)) {
      changes.push_back({step, kind, winner});
    } else {
      changes.push_back({step, ChangeKind::kRetraction, before.back()});
      changes.push_back({step, ChangeKind::kReplacement, winner});
    }
  }

  // SCD 1 needs only the event that ends up current. If a later one has been retracted, the stored
  // row has to yield to that one.
  std::vector<KeyChange> NetChange(const std::vector<KeyChange>& changes) const {
    if (follows_commits_) return {changes.back()};
    KeyChange current = changes.front();
    KeyChange latest = current;
    bool is_retracted = false;
    for (const KeyChange& change : changes) {
      if (change.rank() <= latest.rank()) latest = change;
      const bool reaches = change.rank() <= current.rank();
      if (change.kind == ChangeKind::kRetraction) {
        is_retracted = reaches;
      } else if (std::exchange(is_retracted, false) || reaches) {
        current = change;
      }
    }
    if (latest.rank() == current.rank()) return {current};
    latest.kind = ChangeKind::kRetraction;
    return {latest, current};
  }

  const CdcDeclaration& declaration_;
  bool follows_commits_;
  bool last_wins_;
  const table::FileHistory& history_;
  std::shared_ptr<const types::InputOrder> order_;
  std::span<const table::Commit> commits_;
  std::atomic<bool> has_late_update_ = false;
  std::mutex mutex_;
  std::map<ChangePlace, std::vector<std::int64_t>> positions_;
};

// In the grouper, a copy is its row and rank, and a change of the feed is its negated step.
void GroupCopies(const Context& context, const CdcDeclaration& declaration,
                 const FeedSource& source, const table::FileHistory& history,
                 keys::Grouper& grouper) {
  RowSet rows = history.changed_rows().Copy();
  const RowSet unchanged = source.FindCopies(*history.rows(), rows);
  unchanged.ForEach(0, unchanged.size(), [&](RowId row) { rows.AddUnsynchronized(row); });
  rows = source.Select(history.rows(), std::move(rows));

  const io::Input typed = source.AsFeed(history.rows());
  keys::Ranking ranking(source.rule());
  if (!FollowsCommits(declaration))
    keys::TakeNulls({context, *typed.rows, ranking.terms()}, rows, true);
  const keys::Projection columns(context, *typed.rows,
                                 keys::ConcatTerms(keys::Terms(source.key()), ranking.terms()));
  const std::size_t key_size = source.key().size();
  ranking.Bind(std::span(columns.schema()->fields()).subspan(key_size));
  columns.ForEach(
      rows, "ranking copies", [&](const BatchPtr& batch, RowIds ids, std::size_t worker) {
        const std::span<const ArrayPtr> values = batch->columns();
        const keys::EncodedRows keys(values.first(key_size), batch->num_rows());
        const keys::EncodedRows ranks = ranking.Encode(values.subspan(key_size), batch->num_rows());
        std::string copy;
        for (std::int64_t i = 0; i < batch->num_rows(); ++i) {
          if (keys::HasNull(values.first(key_size), i)) continue;
          copy.clear();
          Pack(copy, ids[i]);
          if (!ranking.empty()) copy += ranks[i];
          grouper.Add(worker, keys[i], copy, ids[i]);
        }
      });
}

void GroupChanges(const keys::Projection& key_and_version, const RowSet& rows,
                  std::span<const table::Commit> commits, keys::Grouper& grouper) {
  std::map<std::int64_t, std::int64_t> steps;
  for (const table::Commit& commit : commits)
    steps.emplace(SequenceNumberOf(commit), std::ssize(steps) + 1);
  key_and_version.ForEach(
      rows, "reading changes", [&](const BatchPtr& batch, RowIds ids, std::size_t worker) {
        const std::span<const ArrayPtr> values = batch->columns();
        const keys::EncodedRows keys(values.first(values.size() - 1), batch->num_rows());
        const arrow::Int64Array versions(values.back()->data());
        std::string change;
        for (std::int64_t i = 0; i < batch->num_rows(); ++i) {
          change.clear();
          Pack(change, -steps.at(versions.Value(i)));
          grouper.Add(worker, keys[i], change, ids[i]);
        }
      });
}

}  // namespace

WinnerChanges FindWinnerChanges(const Context& context, const CdcDeclaration& declaration,
                                const FeedSource& source, table::SnapshotId since,
                                const types::RowSource& feed, const RowSet& taken) {
  const table::Snapshot& last = *source.table();
  const std::vector<table::Commit> commits = last.ReadFeed(context, since);
  const table::FileHistory history(context, last, since);
  keys::Grouper grouper(context, (2 * history.changed_rows().Count()) + taken.Count());
  GroupCopies(context, declaration, source, history, grouper);
  GroupChanges(
      {context, feed, keys::ConcatTerms(keys::Terms(source.key()), {{table::kFeedVersionColumn}})},
      taken, commits, grouper);

  WinnerTracker tracker(declaration, source.rule(), history, commits);
  grouper.Resolve(true, [&](const keys::Groups& groups, std::size_t /*worker*/) {
    std::vector<KeyHistory> keys(groups.all().size());
    groups.ForEachOrder([&](std::size_t key, std::string_view bytes) {
      Unpacker in(bytes);
      if (const auto row = in.Next<RowId>(); row < 0) {
        keys[key].steps.insert(-row);
      } else {
        keys[key].copies.push_back({row, std::string(in.rest())});
      }
    });
    for (const KeyHistory& key : keys) tracker.AddKey(key);
  });
  return {{table::OpenRowChanges(context, last.definition(), tracker.Finish())},
          tracker.has_late_update()};
}

}  // namespace lakekey::apply
