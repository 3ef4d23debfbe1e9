#include "apply/maintenance.h"

#include <algorithm>

#include "apply/equality_deletes.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "index/declarations.h"
#include "index/proof.h"
#include "index/prove.h"
#include "lakekey/table.h"
#include "table/allowed.h"
#include "table/cursor/progress.h"

namespace lakekey {
namespace apply {
namespace {

void AfterCommit(const Context& context, const table::Snapshot& snapshot,
                 const std::function<void()>& step) {
  try {
    step();
  } catch (const std::exception& error) {
    context.Warn(Str("version {} is committed, but its maintenance was cut short: {}",
                     snapshot.version().number(), error.what()));
  }
}

std::int64_t MaintainKeyIndex(const Context& context, const table::SnapshotPtr& snapshot,
                              const KnownKey& key) {
  index::KeyIndex index(context, snapshot, key.columns, key.rule);
  const index::IndexCacheDir cache_dir = index.cache_dir();
  // An index of files that the next commit will rewrite again costs more than scanning them.
  constexpr std::int64_t kFewBytes = 8 << 20;
  const std::int64_t table_bytes = table::TotalSize(snapshot->files());
  const bool will_last = key.rewritten_bytes <= std::max(kFewBytes, table_bytes / 4);
  std::int64_t proof_bytes = 0;
  std::int64_t run_bytes = 0;
  index::Overlap(
      context, snapshot->path(),
      [&] { proof_bytes = key.is_proven ? index::SaveProof(cache_dir, *snapshot) : 0; },
      [&] { run_bytes = will_last ? index.Update() : 0; });
  return proof_bytes + run_bytes;
}

table::CommitResult Compact(const Context& context, const table::SnapshotPtr& snapshot,
                            const std::vector<std::vector<table::FilePtr>>& groups,
                            std::int64_t target_bytes, CompactReport& report,
                            const CompactionNote& note = {}) {
  // The writer counts rows that it has yet to compress, and should not split a group for them.
  table::Transaction transaction(context, snapshot, {.target_file_bytes = 2 * target_bytes});
  for (const auto& group : groups) transaction.Compact(group);
  table::RecordCompaction(snapshot, transaction);
  if (note) note(transaction);
  const auto result = transaction.Commit(
      {.name = "OPTIMIZE"}, [](const auto& /*latest*/, auto /*winners*/) { return true; });
  report.files_added = std::ssize(transaction.copies());
  report.bytes_written = transaction.bytes_written();
  return result;
}

// A compaction moves rows and changes none, so a key that was proven still is.
KnownKey CarriedOver(const Context& context, const table::SnapshotPtr& before,
                     const table::Snapshot& after, KnownKey key) {
  const index::KeyIndex index(context, before, key.columns);
  const auto proof = index::LoadProof(index.cache_dir(), *before);
  key.is_proven = after.Parent() == before->version() && proof && proof->null_keys.empty() &&
                  index::SameRows(proof->files, before->files());
  return key;
}

std::int64_t MaintainDeclaredKey(const Context& context, const table::SnapshotPtr& before,
                                 const table::SnapshotPtr& after) {
  const auto key = index::ReadDeclarations(*after->definition()).key;
  if (!key) return 0;
  return MaintainKeyIndex(context, after, CarriedOver(context, before, *after, {key->columns}));
}

std::vector<std::vector<table::FilePtr>> PlanAutoCompaction(const table::Snapshot& snapshot) {
  const table::Definition& table = *snapshot.definition();
  if (!table.CompactsAutomatically()) return {};
  auto groups = PlanCompaction(snapshot, table.TargetFileBytes(), false);
  if (!groups.empty() && !table.Allows(table::Maintenance::kCompaction)) return {};
  return groups;
}

// The version that it made, if any. After a lost race, the next commit tries again.
table::SnapshotPtr AutoCompact(const Context& context, const table::SnapshotPtr& snapshot,
                               const CompactionNote& note) {
  const auto groups = PlanAutoCompaction(*snapshot);
  if (groups.empty()) return nullptr;
  CompactReport ignored;
  const table::CommitResult result =
      Compact(context, snapshot, groups, snapshot->definition()->TargetFileBytes(), ignored, note);
  return result.committed() ? result.snapshot : nullptr;
}

}  // namespace

std::int64_t MaintainAfterCommit(const Context& context, const table::SnapshotPtr& snapshot,
                                 const KnownKey& key) {
  std::int64_t bytes = 0;
  AfterCommit(context, *snapshot, [&] {
    bytes = MaintainKeyIndex(context, snapshot, key);
    if (const auto after = key.may_compact ? AutoCompact(context, snapshot, {}) : nullptr)
      MaintainKeyIndex(context, after, CarriedOver(context, snapshot, *after, key));
  });
  return bytes;
}

bool IsCompactionDue(const table::Snapshot& snapshot) {
  return !PlanAutoCompaction(snapshot).empty();
}

void CompactIfDue(const Context& context, const table::SnapshotPtr& snapshot,
                  const CompactionNote& note) {
  AfterCommit(context, *snapshot, [&] {
    if (const auto after = AutoCompact(context, snapshot, note))
      MaintainDeclaredKey(context, snapshot, after);
  });
}

}  // namespace apply

CompactReport Compact(const CompactOptions& options, const Resources& resources) {
  const Context context(resources);
  CompactReport report;
  const apply::ReplacedDeletes replaced = apply::ReplaceEqualityDeletes(
      context, catalog::OpenTable(context, options.table), options.dry_run);
  table::SnapshotPtr before;
  const auto attempt = [&](const table::SnapshotPtr& snapshot) -> table::CommitResult {
    before = snapshot;
    snapshot->definition()->RequireWritable();
    table::RequireAllowed(*snapshot->definition(), table::Maintenance::kCompaction);
    const std::int64_t target_bytes =
        options.target_file_bytes.value_or(snapshot->definition()->TargetFileBytes());
    // A stream of upserts leaves deletes in nearly every file, so purging would copy the table.
    const auto groups = apply::PlanCompaction(*snapshot, target_bytes, replaced.files == 0);
    report = {.dry_run = options.dry_run, .equality_delete_files = replaced.files};
    for (const auto& group : groups) {
      for (const table::FilePtr& file : group) {
        ++report.files_removed;
        report.rows_purged += file->DeletedRows();
        report.bytes_to_rewrite += file->size;
      }
    }
    if (options.dry_run) return {.snapshot = snapshot};
    return apply::Compact(context, snapshot, groups, target_bytes, report);
  };
  const table::CommitResult result = table::RetryOnLostRace(context, replaced.snapshot, attempt);
  report.bytes_written += replaced.bytes_written;
  report.version = result.snapshot->version().number();
  if (!result.committed()) return report;
  apply::AfterCommit(context, *result.snapshot, [&] {
    report.bytes_written += apply::MaintainDeclaredKey(context, before, result.snapshot);
  });
  return report;
}

}  // namespace lakekey
