// History and restore.

#include <algorithm>
#include <ranges>

#include "apply/check.h"
#include "apply/reference_guard.h"
#include "base/error.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "index/declarations.h"
#include "lakekey/table.h"
#include "storage/remote.h"
#include "table/forgotten_keys.h"
#include "table/transaction.h"
#include "types/text/time_text.h"

namespace lakekey {
namespace {

// A restore undoes no request for erasure. The earlier list has the earlier names of the columns.
void KeepForgottenKeys(const table::Definition& latest, const table::Definition& earlier,
                       table::Transaction& transaction) {
  const auto kept = latest.Property(table::kForgottenProperty);
  if (kept == earlier.Property(table::kForgottenProperty)) return;
  try {
    if (table::ForgottenKeys(latest).HasSameKeys(table::ForgottenKeys(earlier))) return;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadInput) throw;
    // A restore is how a damaged list is mended.
    return;
  }
  kept ? transaction.SetProperty(table::kForgottenProperty, *kept)
       : transaction.UnsetProperty(table::kForgottenProperty);
}

// The parents do not go back with the table.
void WarnOfMissingParents(const Context& context, const table::SnapshotPtr& table) try {
  const CheckOptions options{.references =
                                 index::ReadDeclarations(*table->definition(), true).references};
  if (options.references.empty()) return;
  const CheckReport found = apply::CheckTable(context, options, table);
  if (!found.holds)
    context.Warn(
        Str("{} now breaks what it declares: {}", table->path(), apply::DescribeFailure(found)));
} catch (const Error& error) {
  context.Warn(Str("the references of {} were not checked: {}", table->path(), error.what()));
}

// The commits after `since`, from `latest` back, that can still be read: at most `limit` of them.
std::vector<HistoryEntry> ReadHistory(const Context& context, const table::Snapshot& latest,
                                      table::Snapshot::Since since,
                                      std::optional<std::int64_t> limit = {}) {
  std::vector<table::KeptVersion> kept = latest.ListVersions(since);
  std::erase_if(kept,
                [&](const table::KeptVersion& each) { return !latest.Includes(each.version); });
  std::ranges::reverse(kept);
  std::vector<HistoryEntry> entries(
      std::min<std::size_t>(kept.size(), limit.value_or(std::ssize(kept))));
  storage::ParallelRequests(context, latest.path(), entries.size(), [&](std::size_t i) {
    const table::Commit commit = latest.DescribeCommit(kept[i].version);
    entries[i] = {.version = commit.version.number(),
                  .time = types::FormatInstant(commit.time_ms.value_or(kept[i].stored_ms)),
                  .operation = commit.operation,
                  .engine = commit.writer,
                  .parameters = {commit.parameters.begin(), commit.parameters.end()},
                  .metrics = {commit.metrics.begin(), commit.metrics.end()}};
  });
  return entries;
}

// The restore discards `count` commits, of which the report has those that can still be read.
void RequireOwnCommits(const RestoreOptions& options, const RestoreReport& report,
                       std::int64_t count) {
  constexpr std::size_t kMaxShown = 10;

  const bool all_ours = std::ssize(report.discarded) == count &&
                        std::ranges::all_of(report.discarded, [](const HistoryEntry& entry) {
                          return entry.engine == table::kWriterName;
                        });
  if (count <= 1 || all_ours) return;
  std::vector<std::string> shown;
  for (const HistoryEntry& entry : report.discarded | std::views::take(kMaxShown)) {
    shown.push_back(Str("{} ({} by {})", entry.version,
                        entry.operation.empty() ? "a commit" : entry.operation,
                        entry.engine.empty() ? "an unknown writer" : entry.engine));
  }
  if (std::cmp_less(shown.size(), count)) shown.emplace_back("and earlier ones");
  throw Error(
      ErrorKind::kViolation,
      Str("restoring version {} of {} would discard {}, with another writer's among them: {}",
          options.version, options.table, Counted(count, "commit"), Join(shown)),
      Msg("add `--force` to discard them"));
}

// Declarations go back with the rows, among which a later one need not hold.
void WarnOfLostKeys(const Context& context, const table::Snapshot& latest,
                    const table::Definition& restored, std::int64_t version) {
  for (const auto& [name, value] : latest.definition()->properties()) {
    if (!name.starts_with(index::kUniquePrefix) || restored.Property(name)) continue;
    const index::Declarations declared = index::ReadOwnDeclarations(*latest.definition(), true);
    const auto at = FindName(declared.unique_properties, name);
    if (!at) continue;
    context.Warn(Str("version {} does not declare the {}, so restoring it drops that", version,
                     index::DescribeUniqueKey(declared.unique_keys[*at])));
  }
}

}  // namespace

HistoryReport History(const HistoryOptions& options, const Resources& resources) {
  RefuseIf(options.limit.value_or(0) < 0, "the limit cannot be negative",
           "give a number of commits");
  const Context context(resources);
  return {ReadHistory(context, *catalog::OpenTable(context, options.table), std::nullopt,
                      options.limit)};
}

RestoreReport Restore(const RestoreOptions& options, const Resources& resources) {
  const Context context(resources);
  const table::SnapshotPtr earlier = catalog::OpenTable(context, options.table, options.version);
  RestoreReport report;
  table::SnapshotPtr before;
  const auto attempt = [&](const table::SnapshotPtr& latest) {
    report = {.restored_version = options.version,
              .version = latest->version().number(),
              .discarded = ReadHistory(context, *latest, earlier->version())};
    table::Transaction transaction(context, latest);
    transaction.Restore(*earlier);
    apply::KeepChildren(*latest->definition(), transaction);
    KeepForgottenKeys(*latest->definition(), *earlier->definition(), transaction);
    if (!options.force) {
      apply::RequireChildrenKeepParents(
          context, latest, earlier, Msg("restore or delete those rows first, or add `--force`"));
    }
    before = latest;
    const auto count_missing = [](const table::Snapshot& from, const table::Snapshot& in) {
      return std::ranges::count_if(from.files(),
                                   [&](const table::FilePtr& file) { return !in.Contains(*file); });
    };
    report.files_restored = count_missing(*earlier, *latest);
    report.files_removed = count_missing(*latest, *earlier);
    WarnOfLostKeys(context, *latest, *transaction.definition(), options.version);
    if (options.dry_run) return table::CommitResult{.snapshot = latest};
    // A version that is no ancestor, as on another branch, may share no commit with the latest.
    const auto count = latest->CountCommitsSince(earlier->version());
    if (!options.force)
      RequireOwnCommits(options, report, count.value_or(std::ssize(report.discarded)));
    return transaction.Commit({.name = "RESTORE",
                               .parameters = {{"version", std::to_string(options.version)}},
                               .metrics = {{"numRestoredFiles", report.files_restored}}});
  };
  const table::CommitResult result = table::RetryOnLostRace(context, earlier->Refresh(), attempt);
  if (result.committed()) {
    apply::UpdateParents(context, before, *result.snapshot);
    if (options.force) apply::WarnOfOrphans(context, before, result.snapshot);
    WarnOfMissingParents(context, result.snapshot);
  }
  report.committed = result.committed();
  report.version = result.snapshot->version().number();
  return report;
}

}  // namespace lakekey
