#pragma once

#include <functional>
#include <string>
#include <vector>

#include "apply/children.h"
#include "lakekey/merge.h"
#include "table/transaction.h"

namespace lakekey::apply {

/// Keeps one commit from making orphans. No commit spans two tables, so a rival may change the
/// other side of a reference after it was checked. Each writer therefore looks at that side again
/// after its own commit: of two that race, at least one sees the other.
class ReferenceGuard {
 public:
  /// `base` may be null. This reads nothing, and borrows the context.
  ReferenceGuard(const Context& context, table::SnapshotPtr base)
      : context_(context), base_(std::move(base)) {}

  /// For a writer of new rows, before it looks for their parents.
  void WatchParents();
  /// For a writer that has seen to these versions of the children itself.
  void WatchChildren(std::vector<Child> children);

  /// Refuses to remove these rows of the base if that leaves orphans, and watches the children.
  void CheckRemoval(const io::Input& table, const RowSet& rows, std::vector<Child> children,
                    const Message& hint);
  /// The same for any change, which it stages if there are children.
  void CheckChange(table::Transaction& transaction, std::vector<Child> children,
                   const Message& hint);
  /// The same for a merge, whose `deleted` rows do not include those that it replaces. One that has
  /// not written its files is refused only where that is sure to happen.
  void CheckMerge(table::Transaction& transaction, const MergeReport& merge, const RowSet& deleted,
                  bool has_files);

  /// Calls `commit`, unless a rival has made the checks wrong. If that shows only afterwards, the
  /// commit is taken back. Either way the race is lost.
  table::CommitResult Commit(table::Transaction& transaction,
                             const std::function<table::CommitResult()>& commit);

 private:
  using Version = std::function<table::SnapshotPtr()>;
  struct WatchedParent {
    table::SnapshotPtr table;
    Reference reference;
  };

  std::string FindRivalOrphans(const Version& before, const Version& after);
  table::CommitResult Confirm(const table::CommitResult& result);

  const Context& context_;
  table::SnapshotPtr base_;
  std::vector<Child> children_;
  std::vector<WatchedParent> parents_;
};

/// For a writer that replaces all rows: throws kViolation if that orphans rows of other tables.
void RequireChildrenKeepParents(const Context& context, const table::SnapshotPtr& before,
                                const table::SnapshotPtr& after, const Message& hint);

/// For a writer that does not wait for the children: warns of the rows that its commits have
/// orphaned, and counts them. `before` may be null. A failure only warns too.
std::int64_t WarnOfOrphans(const Context& context, const table::SnapshotPtr& before,
                           const table::SnapshotPtr& after,
                           const std::function<void(const std::string&)>& warn = nullptr);

}  // namespace lakekey::apply
