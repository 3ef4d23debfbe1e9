#include "apply/reference_guard.h"

#include <algorithm>
#include <map>
#include <span>

#include "apply/dependents.h"
#include "apply/references.h"
#include "base/error.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "index/declarations.h"
#include "index/proof.h"

namespace lakekey::apply {
namespace {

// Visits each child that has rows whose parent is in `before` and not in `after`.
void ForEachOrphaned(const Context& context, const table::SnapshotPtr& before,
                     const table::SnapshotPtr& after, std::span<const Child> children,
                     const std::function<void(const Child&, RowSet& orphans)>& visit) {
  if (children.empty()) return;
  const io::Input old = io::OpenInput(context, before, table::Parts::kFiles);
  const RowSet removed = index::RowsBeyond(old.table(), after->files());
  if (removed.Count() == 0) return;
  for (Child child : children) {
    if (IsOwnParent(child.reference, *child.table)) child.table = after;
    RowSet orphans = FindOrphansOfChange(context, child, old, removed, after);
    if (orphans.Count() > 0) visit(child, orphans);
  }
}

void RequireNoNewOrphans(const Context& context, const table::SnapshotPtr& before,
                         const table::SnapshotPtr& after, std::span<const Child> children,
                         const Message& hint) {
  ForEachOrphaned(context, before, after, children, [&](const Child& child, RowSet& orphans) {
    RefuseOrphans(context, child, orphans, hint);
  });
}

// Makes the version that follows `made` equal to the one before it, unless a rival comes first.
table::CommitResult TakeBack(const Context& context, const table::SnapshotPtr& made,
                             const table::SnapshotPtr& previous) {
  table::Transaction transaction(context, made);
  transaction.Restore(*previous);
  // A job's step must not count as done.
  for (const auto& [app_id, app] : made->app_versions()) {
    const auto then = table::AppVersionOf(previous, app_id);
    if (then != table::AppVersionOf(made, app_id))
      transaction.SetAppVersion(app_id, then.value_or(-1));
  }
  return transaction.Commit(
      {.name = "RESTORE",
       .parameters = {{"version", std::to_string(previous->version().number())}}});
}

}  // namespace

void ReferenceGuard::WatchParents() {
  if (!base_) return;
  for (const Reference& reference : index::ReadDeclarations(*base_->definition()).references) {
    if (IsOwnParent(reference, *base_)) continue;
    try {
      if (auto parent = catalog::FindTable(context_, reference.parent))
        parents_.push_back({std::move(parent), reference});
    } catch (const Error&) {
      // Whoever needs the parent will fail to open it too.
      context_.CheckCancelled();
    }
  }
}

void ReferenceGuard::WatchChildren(std::vector<Child> children) {
  // The table's own rows are a matter for its conflict check.
  std::erase_if(children, [&](const Child& child) { return child.table == base_; });
  children_ = std::move(children);
}

void ReferenceGuard::CheckRemoval(const io::Input& table, const RowSet& rows,
                                  std::vector<Child> children, const Message& hint) {
  for (const Child& child : children)
    RefuseOrphans(context_, child, FindOrphansOfRemoval(context_, child, table, rows), hint);
  WatchChildren(std::move(children));
}

void ReferenceGuard::CheckChange(table::Transaction& transaction, std::vector<Child> children,
                                 const Message& hint) {
  if (children.empty()) return;
  transaction.Stage();
  RequireNoNewOrphans(context_, base_, transaction.Preview(), children, hint);
  WatchChildren(std::move(children));
}

void ReferenceGuard::CheckMerge(table::Transaction& transaction, const MergeReport& merge,
                                const RowSet& deleted, bool has_files) {
  if (!base_ || merge.updated + merge.deleted == 0) return;
  std::vector<Child> children =
      FindChildren(context_, base_, merge.deleted > 0 ? Search::kListed : Search::kReadable);
  std::erase_if(children, [&](const Child& child) {
    const std::vector<std::string>& columns = child.reference.parent_columns;
    // The table's own references are among the declarations that the merge proves.
    if (child.table == base_) return true;
    if (merge.deleted == 0 && HasNames(merge.key, columns)) return true;
    // No other row can take a value that includes the key.
    return !has_files && merge.inserted + merge.updated > 0 && !HasNames(columns, merge.key);
  });
  const Message hint = "delete or update those rows first";
  if (has_files) return CheckChange(transaction, std::move(children), hint);
  if (merge.deleted == 0) return;
  CheckRemoval(io::OpenInput(context_, base_, table::Parts::kFiles), deleted, std::move(children),
               hint);
}

// The versions are asked for only if another table has changed since it was last looked at.
std::string ReferenceGuard::FindRivalOrphans(const Version& before, const Version& after) {
  std::string found;
  std::vector<Child> changed;
  for (Child& child : children_) {
    const table::SnapshotPtr seen = std::exchange(child.table, child.table->Refresh());
    if (child.table->version() != seen->version()) changed.push_back(child);
  }
  if (!changed.empty()) {
    ForEachOrphaned(context_, before(), after(), changed, [&](const Child& child, RowSet& orphans) {
      found = DescribeOrphans(context_, child, orphans);
    });
  }
  for (WatchedParent& parent : parents_) {
    const table::SnapshotPtr seen = std::exchange(parent.table, parent.table->Refresh());
    if (parent.table->version() == seen->version()) continue;
    const Child own{after(), parent.reference};
    ForEachOrphaned(context_, seen, parent.table, {&own, 1}, [&](const Child&, RowSet& orphans) {
      const io::Input table = io::OpenInput(context_, own.table, table::Parts::kFiles);
      orphans.KeepOnly(index::RowsBeyond(table.table(), before()->files()));
      if (orphans.Count() > 0) found = DescribeOrphans(context_, own, orphans);
    });
  }
  return found;
}

table::CommitResult ReferenceGuard::Confirm(const table::CommitResult& result) {
  const table::SnapshotPtr& made = result.snapshot;
  const auto previous = [&] {
    table::SnapshotPtr found =
        made->Parent() == base_->version() ? base_ : made->FindVersion(made->Parent().value());
    if (!found) throw Error(ErrorKind::kNotFound, "the version before it is gone");
    return found;
  };
  const std::string version = Str("version {} of {}", made->version().number(), made->path());
  std::string orphans;
  std::string why = "another commit has followed it";
  try {
    orphans = FindRivalOrphans(previous, [&] { return made; });
    if (orphans.empty()) return result;
    if (const table::CommitResult undone = TakeBack(context_, made, previous());
        undone.committed()) {
      context_.Warn(Str("took back {}, which with another writer's commit had orphaned {}", version,
                        orphans));
      return {table::CommitResult::Outcome::kLostRace, undone.snapshot};
    }
  } catch (const std::exception& error) {
    why = error.what();
  }
  context_.Warn(orphans.empty()
                    ? Str("{} is committed, but its references could not be checked against other "
                          "writers' commits: {}",
                          version, why)
                    : Str("{} could not be taken back ({}), and with another writer's commit has "
                          "orphaned {}",
                          version, why, orphans));
  return result;
}

table::CommitResult ReferenceGuard::Commit(table::Transaction& transaction,
                                           const std::function<table::CommitResult()>& commit) {
  if (children_.empty() && parents_.empty()) return commit();
  transaction.Stage();
  if (!FindRivalOrphans([&] { return base_; }, [&] { return transaction.Preview(); }).empty())
    return {table::CommitResult::Outcome::kLostRace, base_};
  const table::CommitResult result = commit();
  return result.committed() ? Confirm(result) : result;
}

void RequireChildrenKeepParents(const Context& context, const table::SnapshotPtr& before,
                                const table::SnapshotPtr& after, const Message& hint) {
  std::vector<Child> children = FindChildren(context, before);
  std::erase_if(children, [&](const Child& child) { return child.table == before; });
  RequireNoNewOrphans(context, before, after, children, hint);
}

std::int64_t WarnOfOrphans(const Context& context, const table::SnapshotPtr& before,
                           const table::SnapshotPtr& after,
                           const std::function<void(const std::string&)>& warn) {
  if (!before || !after || before->version() == after->version()) return 0;
  const auto say = [&](const std::string& text) { warn ? warn(text) : context.Warn(text); };
  // A row may have two references to one parent.
  std::map<std::string, RowSet> by_table;
  try {
    ForEachOrphaned(
        context, before, after, FindChildren(context, after, Search::kReadable),
        [&](const Child& child, RowSet& orphans) {
          say(Str("{} has lost rows, which orphans {}", after->path(),
                  DescribeOrphans(context, child, orphans)));
          by_table.try_emplace(child.table->path(), orphans.size()).first->second.AddAll(orphans);
        });
  } catch (const std::exception& error) {
    say(Str("the children of {} were not checked for orphans: {}", after->path(), error.what()));
  }
  std::int64_t rows = 0;
  for (const auto& [table, orphans] : by_table) rows += orphans.Count();
  return rows;
}

}  // namespace lakekey::apply
