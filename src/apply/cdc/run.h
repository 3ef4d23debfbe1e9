#pragma once

#include <optional>

#include "apply/cdc/appliers.h"
#include "apply/cdc/pending_events.h"
#include "apply/cdc/resync.h"
#include "apply/quarantine.h"
#include "base/clock.h"

namespace lakekey::apply {

/// One attempt at one commit, on one version of a table, or on none if it is yet to be made. The
/// caller retries with a new CdcRun after losing a commit race.
class CdcRun {
 public:
  /// `quarantine` may be null.
  CdcRun(const Context& context, const CdcOptions& options, table::SnapshotPtr base,
         Quarantine* quarantine);

  /// A source that can be read only once is kept in `once`.
  table::CommitResult Apply(std::optional<io::Input>& once);
  table::CommitResult Purge();
  const MergeReport& report() const { return report_; }

  /// Hooks for a caller that has more to declare, record or check.
  struct Extension {
    /// A table whose rows and state are given up in the same commit. The run then has no base.
    table::SnapshotPtr replaced;
    /// Sees the table's transaction before any row is written.
    std::function<void(table::Transaction&)> define;
    /// Commits the transaction right after its base, or not at all. Replaces the quarantine's
    /// commit.
    std::function<table::CommitResult(table::Transaction&, table::Operation)> commit;
  };
  void Extend(Extension extension) { extension_ = std::move(extension); }
  /// After a dry run that had events: the table with the definition that it would get.
  table::SnapshotPtr Preview() const { return transaction_->Preview(); }

 private:
  // The set-up of the table is in setup.cc.
  void BeginTable(const io::Input& source);
  void BeginNewTable(table::NewTable table);
  void FollowTable(const table::Definition& table, std::vector<FieldPtr>& fields) const;
  void BeginState();

  void DeclareOnTable();
  SchemaPtr TimeColumns(const io::Input& source, const SchemaPtr& stored);
  SchemaPtr StateColumns(const table::Definition& table) const;
  void BeginWithoutEvents();

  // These are in adopt.cc.
  void Resume(bool adopt);
  void AbandonState(const Error& why);
  void PlanResync(PendingEvents& pending);
  void RequireUsableRows();
  FeedReading ReadingOf(const PendingEvents& pending, const std::optional<Resync>& resync);
  void RecordSource(const PendingEvents& pending);

  /// Returns nothing if the run has learned something that makes it start again.
  std::optional<table::CommitResult> TryToApply(PendingEvents& pending);
  /// Returns the events as they were read, or null if the run is to start again.
  std::unique_ptr<Events> ApplyEvents(PendingEvents& pending, const io::Input& source);
  void RequireValueOrder(const Events& events);
  bool Truncate(const Events& events);
  void DeleteMissing(const Events* events);
  void ExpireTombstones();
  table::CommitResult Commit(const PendingEvents* pending, const Events* events);

  const Context& context_;
  const CdcOptions& options_;
  table::SnapshotPtr base_;
  Quarantine* quarantine_;
  Extension extension_;
  std::optional<CdcDeclaration> stored_declaration_;
  CdcDeclaration declaration_;
  MergeReport report_;
  std::int64_t started_ms_ = NowMs();
  bool has_null_keys_ = false;
  bool adopts_rows_ = false;  // The rows may not follow from the hidden state.
  bool resyncs_ = false;      // The table is to equal the source's current rows.
  bool is_shared_ = false;    // Other sources have written the table.
  bool feed_repeats_keys_ = false;

  std::optional<table::Progress> progress_;
  table::SnapshotPtr state_base_;
  SchemaPtr times_;  // The hidden columns of the sequence and the effective time.
  std::optional<table::Transaction> transaction_;
  index::Declarations declared_;
  std::optional<index::KeyIndex> index_;
  std::optional<HiddenState> state_;
  std::optional<Targets> targets_;
};

}  // namespace lakekey::apply
