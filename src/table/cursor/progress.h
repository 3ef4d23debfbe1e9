// The target's side of the incremental cursor: the progress that goes with the rows of a table.

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "lakekey/error.h"
#include "table/cursor/positions.h"
#include "table/transaction.h"

namespace lakekey::table {

/// What other writers may do to the rows that a job has written.
enum class Ownership : std::uint8_t {
  kShared,     ///< Anything, and the job deletes rows too.
  kAppended,   ///< Anything, but the job only appends.
  kExclusive,  ///< Nothing.
};

struct ProgressOptions {
  /// The start of its application ids, such as "lakekey.merge". No job's name starts with
  /// another's.
  std::string job;
  Ownership ownership = Ownership::kShared;
  /// The table shows that the job has written to it, so progress that is missing was lost.
  bool is_expected = false;
  /// Takes the rows as they are, where they may not agree with the progress. See `doubt`.
  bool adopt = false;
  /// What to do in that case, for the refusal.
  Message way_on;
  /// catalog::OpenTable, for the table that a clone came from.
  std::function<SnapshotPtr(const Context&, const std::string&, std::optional<std::int64_t>)> open;
};

/// A job's positions, kept as application versions of its target so that they commit with the rows.
///
/// Another engine's restore takes back the rows and leaves those versions, and a clone has the rows
/// without them. Either way this gives the positions of the version that the rows came from. Each
/// commit also records a summary of the table's files, which settles the usual case without reading
/// the history, and is the only evidence once that has been cleaned up.
class Progress final : public Positions {
 public:
  /// `table` is null if it is yet to be made. Throws kConflict if no progress is known to agree
  /// with its rows, unless `adopt`. It borrows the context.
  Progress(const Context& context, SnapshotPtr table, ProgressOptions options);
  /// Progress that starts from nothing, and erases what the job has recorded in `table`.
  static Progress Anew(const Context& context, SnapshotPtr table, ProgressOptions options);

  std::optional<std::int64_t> Get(const std::string& name) const override;
  std::map<std::string, std::int64_t> List(const std::string& prefix) const override;
  void Set(const std::string& name, std::optional<std::int64_t> value) override;

  /// The version that holds these positions: the table's, an earlier one, or one of the table that
  /// it was cloned from. Null if there are none.
  const SnapshotPtr& origin() const { return origin_; }
  /// The folder of the table that has the files which the positions name.
  std::string folder() const { return origin_ ? origin_->path() : table_ ? table_->path() : ""; }
  /// With `adopt`: the refusal that was passed over.
  const std::optional<Error>& doubt() const { return doubt_; }

  /// Whether a position has changed, or a doubt is to be settled.
  bool has_changes() const { return !changes_.empty() || doubt_; }
  /// Stages the transaction and adds the progress, unless both have nothing to commit.
  void Record(Transaction& transaction) const;
  /// Makes Renew commit, for a change that a later run could not do without.
  void SetDue() { is_due_ = true; }
  /// For a run with nothing new. Commits the progress alone if log clean-up or expiry could
  /// otherwise take the evidence for it. No row changes, so the outcome is never kCommitted.
  CommitResult Renew() const;

 private:
  Progress(const Context& context, ProgressOptions options)
      : context_(&context), options_(std::move(options)) {}

  std::string AppId(const std::string& name) const;
  std::optional<std::int64_t> Recorded(const SnapshotPtr& table, const std::string& name) const;
  bool IsOurs(const std::string& app_id) const;
  bool HasRecord(const Snapshot& table) const;
  bool MatchesSummary(const SnapshotPtr& table) const;
  /// Sets `origin_`, or throws.
  void Trace(const SnapshotPtr& table);
  void FollowRestore(const SnapshotPtr& table, const Commit& restore);
  void FollowClone(const SnapshotPtr& table, const Commit& clone);
  void JudgeWithoutHistory(const SnapshotPtr& table, SnapshotId missing);
  [[noreturn]] void Refuse(const std::string& problem, const Message& undo = {}) const;

  const Context* context_;
  ProgressOptions options_;
  SnapshotPtr table_;
  SnapshotPtr origin_;
  std::map<std::string, std::optional<std::int64_t>> changes_;
  std::optional<Error> doubt_;
  std::optional<SnapshotId> restored_;
  int clones_ = 0;
  bool is_due_ = false;  // The progress is to be recorded even if it has not changed.
};

/// Has the clean-up of the table's history keep `version`, until another is given.
void KeepVersion(SnapshotId version, Transaction& transaction);
/// Whether the history before `first_kept` can go, and leave every job able to prove its progress.
bool MayCleanBefore(const SnapshotPtr& table, SnapshotId first_kept);

/// Notes in a compaction that it keeps the rows, for a Progress that cannot read its commit.
void RecordCompaction(const SnapshotPtr& base, Transaction& compaction);

}  // namespace lakekey::table
