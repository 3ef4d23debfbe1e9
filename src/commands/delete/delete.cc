#include "lakekey/delete.h"

#include <algorithm>
#include <functional>
#include <map>
#include <memory>

#include "apply/cdc_declaration.h"
#include "apply/dependents.h"
#include "apply/given_keys.h"
#include "apply/maintenance.h"
#include "apply/merge/guards.h"
#include "apply/reference_guard.h"
#include "apply/rows.h"
#include "base/error.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "index/declarations.h"
#include "index/proof.h"
#include "io/table_sink.h"
#include "storage/storage.h"

namespace lakekey {
namespace {

using Outcome = table::CommitResult::Outcome;

class Deleter {
 public:
  Deleter(const Context& context, const DeleteOptions& options, const table::Snapshot& table)
      : context_(context),
        options_(options),
        keys_(context, table, options.keys),
        report_{.key = keys_.key().parts, .dry_run = options.dry_run} {}

  DeleteReport Run(const table::SnapshotPtr& table) {
    const table::CommitResult result =
        table::RetryOnLostRace(context_, table, std::bind_front(&Deleter::Attempt, this));
    report_.committed = result.committed();
    report_.version = result.snapshot->version().number();
    DeleteLateChildren();
    for (const ChildReport& child : report_.children) report_.cascaded += child.rows;
    if (!options_.deletion_vectors) apply::SuggestDeletionVectors(context_, own_rewritten_bytes_);
    if (result.committed()) Maintain(result.snapshot);
    return report_;
  }

 private:
  // The rows at which a cascade starts, in a version of their table.
  using Finder = std::function<RowSet(const table::SnapshotPtr&)>;

  table::CommitResult Attempt(const table::SnapshotPtr& table) {
    report_.skipped = apply::IsAlreadyApplied(options_.step, table);
    if (report_.skipped) {
      report_.deleted = report_.missing = 0;
      return {.snapshot = table};
    }
    apply::RequireNoCdc(*table->definition(), "deleting rows from it");
    if (!options_.cascade) return DeleteAlone(table);
    return Cascade(table, std::bind_front(&Deleter::FindKeys, this), true);
  }

  RowSet FindKeys(const table::SnapshotPtr& table) {
    index::FoundKeys found = keys_.Find(table);
    report_.deleted = found.stored.Count();
    report_.missing = found.missing_keys;
    return std::move(found.stored);
  }

  table::CommitResult DeleteAlone(const table::SnapshotPtr& table) {
    const io::Input input = io::OpenInput(context_, table, table::Parts::kFiles);
    const RowSet rows = FindKeys(table);
    const auto transaction = Begin(input, rows, true);
    const auto children = report_.deleted == 0
                              ? std::vector<apply::Child>()
                              : apply::FindChildren(context_, table, apply::Search::kAlsoBeside);
    apply::ReferenceGuard guard(context_, table);
    guard.CheckRemoval(input, rows, children,
                       Msg("delete those rows first, or with their parents: `--cascade`"));
    // Rivals' rows matter only if they have one of the keys, or may be parents or children.
    const auto has_no_conflict = [&](const table::SnapshotPtr& latest, auto /*winners*/) {
      const io::Input now = io::OpenInput(context_, latest, table::Parts::kFiles);
      return children.empty() &&
             !keys_.Find(latest).stored.Intersects(index::RowsBeyond(now.table(), table->files()));
    };
    const table::CommitResult result =
        options_.dry_run ? table::CommitResult{.snapshot = table} : guard.Commit(*transaction, [&] {
          return transaction->Commit(Describe(rows, true), has_no_conflict);
        });
    if (!result.lost_race()) CountBytes(input, rows, *transaction, true);
    return result;
  }

  // `is_named` is false where the rows are orphans that an earlier step has made.
  table::CommitResult Cascade(table::SnapshotPtr table, const Finder& find, bool is_named) {
    while (true) {
      std::vector<apply::Dependents> plan =
          apply::FindDependents(context_, table, find(table), apply::Search::kAlsoBeside);
      RequireAllListed(plan);
      // A table that cannot be written is refused before any other is changed.
      std::vector<std::unique_ptr<table::Transaction>> transactions;
      for (const apply::Dependents& each : plan)
        transactions.push_back(Begin(each.table, each.rows, is_named && &each == &plan.back()));
      for (const apply::Dependents& each : plan) {
        for (const apply::Child& child : each.children)
          searched_.emplace(storage::Canonical(child.table->path()), child.table->version());
      }

      // In a circle no table can go first, so the rows go in steps that leave the rest in reach.
      const auto outer = std::ranges::find_if(plan, [](auto& each) { return !!each.outermost; });
      if (outer != plan.end() && !options_.dry_run) {
        outer->rows = std::move(outer->outermost).value();
        if (Commit(*outer, *Begin(outer->table, outer->rows, false), false).lost_race())
          return {Outcome::kLostRace, table};
        table = table->Refresh();
        continue;
      }
      if (!options_.dry_run) {
        for (const auto& transaction : transactions) transaction->Stage();
      }
      table::CommitResult result;
      for (std::size_t i = 0; i < plan.size(); ++i) {
        result = Commit(plan[i], *transactions[i], is_named && i + 1 == plan.size());
        if (result.lost_race()) return {Outcome::kLostRace, table};
      }
      return result;
    }
  }

  static void RequireAllListed(const std::vector<apply::Dependents>& plan) {
    for (const apply::Dependents& reached : plan) {
      if (reached.is_listed) continue;
      for (const apply::Dependents& parent : plan) {
        for (const apply::Child& child : parent.children) {
          if (child.table == reached.table.snapshot)
            apply::RequireListed(child, reached.rows.Count());
        }
      }
    }
  }

  std::unique_ptr<table::Transaction> Begin(const io::Input& input, const RowSet& rows,
                                            bool is_named) const {
    apply::RequireNoCdc(*input.snapshot->definition(), "deleting rows from it");
    auto transaction = std::make_unique<table::Transaction>(context_, input.snapshot);
    if (is_named && rows.Count() > 0)
      io::ApplySettings({.deletion_vectors = options_.deletion_vectors}, *transaction);
    if (is_named && options_.step)
      transaction->SetAppVersion(options_.step->app, options_.step->version);
    transaction->Delete(input.table(), rows);
    return transaction;
  }

  // The log outlives the rows, so it gets no value of a key.
  table::Operation Describe(const RowSet& rows, bool is_named) const {
    table::Operation operation{.name = "DELETE",
                               .parameters = {{"predicate", "[]"}, {"lakekey.command", "delete"}},
                               .metrics = {{"numDeletedRows", rows.Count()}}};
    if (is_named) operation.parameters["lakekey.key"] = Join(report_.key, ",");
    return operation;
  }

  void CountBytes(const io::Input& input, const RowSet& rows, const table::Transaction& transaction,
                  bool is_named) {
    report_.bytes_written += transaction.bytes_written();
    if (transaction.definition()->WritesDeletionVectors()) return;
    const std::int64_t bytes = apply::BytesToRewrite(input.table(), rows);
    report_.bytes_to_rewrite += bytes;
    if (is_named) own_rewritten_bytes_ = bytes;
  }

  // One step of a cascade, whose rows it takes.
  table::CommitResult Commit(apply::Dependents& step, table::Transaction& transaction,
                             bool is_named) {
    const table::SnapshotPtr base = step.table.snapshot;
    const table::CommitResult result = options_.dry_run
                                           ? table::CommitResult{.snapshot = base}
                                           : transaction.Commit(Describe(step.rows, is_named));
    if (result.lost_race()) return result;
    CountBytes(step.table, step.rows, transaction, is_named);
    ChildReport child{base->path(), step.rows.Count() - (is_named ? report_.deleted : 0)};
    if (result.committed()) child.version = result.snapshot->version().number();
    if (child.rows > 0) apply::AddChildReport(report_.children, child);
    if (!result.committed()) return result;
    const auto seen = searched_.find(storage::Canonical(base->path()));
    if (seen != searched_.end() && seen->second == base->version())
      seen->second = result.snapshot->version();
    done_.push_back(std::move(step));
    return result;
  }

  // A rival may have given a row a child after the search, and before the row went.
  void DeleteLateChildren() {
    while (!done_.empty()) {
      const apply::Dependents step = std::move(done_.back());
      done_.pop_back();
      for (apply::Child child : step.children) {
        const std::string name = child.table->path();
        const auto find = [&](const table::SnapshotPtr& table) {
          child.table = table;
          const table::SnapshotPtr parent =
              catalog::OpenTable(context_, step.table.snapshot->path());
          RowSet rows = apply::FindOrphansOfChange(context_, child, step.table, step.rows, parent);
          if (rows.Count() > 0) apply::RequireListed(child, rows.Count());
          return rows;
        };
        try {
          const table::SnapshotPtr latest = child.table->Refresh();
          if (latest->version() == searched_.at(storage::Canonical(name))) continue;
          if (find(latest).Count() == 0) continue;
          table::RetryOnLostRace(context_, latest, [&](const table::SnapshotPtr& table) {
            return Cascade(table, find, false);
          });
        } catch (const Error& error) {
          context_.Warn(
              Msg("the rows are deleted, but another writer may have left orphans in {}: "
                  "{}. To see: `lakekey check {}`",
                  name, error.message(), name));
        }
      }
    }
  }

  void Maintain(const table::SnapshotPtr& table) {
    const auto key = index::ReadDeclarations(*table->definition(), true).key;
    if (!key) return apply::CompactIfDue(context_, table);
    report_.bytes_written += apply::MaintainAfterCommit(
        context_, table, {.columns = key->columns, .rewritten_bytes = own_rewritten_bytes_});
  }

  const Context& context_;
  const DeleteOptions& options_;
  apply::GivenKeys keys_;
  DeleteReport report_;
  std::int64_t own_rewritten_bytes_ = 0;
  std::vector<apply::Dependents> done_;
  // For each child, a version up to which it has no rows that a search has missed.
  std::map<std::string, table::SnapshotId> searched_;
};

}  // namespace

DeleteReport Delete(const DeleteOptions& options) {
  const Context context(options.resources);
  const table::SnapshotPtr table = catalog::OpenTable(context, options.table);
  return Deleter(context, options, *table).Run(table);
}

}  // namespace lakekey
