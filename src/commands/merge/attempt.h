#pragma once

#include <optional>

#include "apply/merge/guards.h"
#include "apply/quarantine.h"
#include "apply/source_progress.h"
#include "keys/text_order.h"
#include "lakekey/check.h"
#include "lakekey/merge.h"

namespace lakekey::merge {

/// A merge into one version of a table, or into none if it is yet to be made.
class MergeAttempt {
 public:
  /// `quarantine` may be null.
  MergeAttempt(const Context& context, const MergeOptions& options, const io::Input& source,
               table::SnapshotPtr base, apply::Quarantine* quarantine);

  table::CommitResult Run(const apply::TakenFiles& files);
  const MergeReport& report() const { return report_; }

 private:
  void Begin();
  void RequireRuleColumns();
  void Stage();
  table::CommitResult Commit(const apply::TakenFiles& files);
  void ChooseWinners();
  void RequireValueOrder() const;
  void RankUnorderedDeletes(const RowSet& deletes);
  void CompareWithTable();
  void DeleteMissing();

  bool HasNoConflict(const table::SnapshotPtr& latest,
                     std::span<const table::Commit> winners) const;
  CheckOptions DeclarationsAtRisk() const;
  void CheckResult();

  const Context& context_;
  const MergeOptions& options_;
  const io::Input& source_;
  table::SnapshotPtr base_;
  apply::Quarantine* quarantine_;
  std::int64_t started_ms_;
  MergeReport report_;

  std::optional<table::Transaction> transaction_;
  std::optional<index::KeyIndex> index_;
  index::Declarations declared_;
  Rule rule_;
  apply::Batch batch_;
  std::optional<keys::TextOrderCheck> text_order_;
  apply::Matching matching_;
  bool has_null_keys_ = false;
  bool checked_result_ = false;

  // Rows of the source.
  RowSet winners_;  // One for each key.
  RowSet duplicates_;
  RowSet null_keys_;  // The rows with a NULL key that are quarantined.
  RowSet orphans_;
  RowSet stale_;
  RowSet written_;
  // Rows of the table.
  RowSet deleted_;
};

}  // namespace lakekey::merge
