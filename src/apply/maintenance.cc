#include "apply/maintenance.h"

#include <algorithm>

#include "apply/equality_deletes.h"
#include "apply/history.h"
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

std::int64_t MaintainIndex(const Context& context, index::KeyIndex& index, const KnownKey& key) {
  const table::SnapshotPtr& snapshot = index.snapshot();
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

std::int64_t MaintainKeyIndex(const Context& context, const table::SnapshotPtr& snapshot,
                              const KnownKey& key) {
  index::KeyIndex index(context, snapshot, key.columns, key.rule);
  return MaintainIndex(context, index, key);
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
bool StaysProven(const index::KeyIndex& before, const table::Snapshot& after) {
  const auto proof = index::LoadProof(before.cache_dir(), *before.snapshot());
  return after.Parent() == before.snapshot()->version() && proof && proof->null_keys.empty() &&
         index::RowsBeyond(before.table(), proof->files).Count() == 0;
}

KnownKey CarriedOver(const Context& context, const table::SnapshotPtr& before,
                     const table::Snapshot& after, KnownKey key) {
  key.is_proven = StaysProven({context, before, key.columns}, after);
  return key;
}

std::int64_t CarryOverFurtherKeys(const Context& context, const table::SnapshotPtr& before,
                                  const table::SnapshotPtr& after) {
  std::int64_t bytes = 0;
  const index::Declarations declared = index::ReadDeclarations(*after->definition());
  if (declared.history) MaintainHistory(context, after, *declared.history);
  for (const UniqueKey& key : declared.unique_keys) {
    const bool is_proven = StaysProven(index::KeyIndex::OfUniqueKey(context, before, key), *after);
    auto index = index::KeyIndex::OfUniqueKey(context, after, key);
    bytes += MaintainIndex(context, index, {.is_proven = is_proven});
  }
  return bytes;
}

std::int64_t MaintainDeclaredKey(const Context& context, const table::SnapshotPtr& before,
                                 const table::SnapshotPtr& after) {
  const auto key = index::ReadDeclarations(*after->definition()).any_key();
  const std::int64_t bytes =
      key ? MaintainKeyIndex(context, after, CarriedOver(context, before, *after, {key->columns}))
          : 0;
  return bytes + CarryOverFurtherKeys(context, before, after);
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
    if (const auto after = key.may_compact ? AutoCompact(context, snapshot, {}) : nullptr) {
      MaintainKeyIndex(context, after, CarriedOver(context, snapshot, *after, key));
      CarryOverFurtherKeys(context, snapshot, after);
    }
  });
  return bytes;
}

std::int64_t MaintainFurtherKeys(const Context& context, const table::SnapshotPtr& snapshot,
                                 const CheckOptions& proven, std::int64_t rewritten_bytes) {
  std::int64_t bytes = 0;
  AfterCommit(context, *snapshot, [&] {
    if (proven.history) MaintainHistory(context, snapshot, *proven.history);
    for (const UniqueKey& key : proven.unique_keys) {
      auto index = index::KeyIndex::OfUniqueKey(context, snapshot, key);
      bytes +=
          MaintainIndex(context, index, {.is_proven = true, .rewritten_bytes = rewritten_bytes});
    }
  });
  return bytes;
}

void RebuildIndex(const Context& context, const table::SnapshotPtr& snapshot) {
  AfterCommit(context, *snapshot, [&] {
    const index::Declarations declared = index::ReadDeclarations(*snapshot->definition(), true);
    if (const auto& key = declared.any_key()) MaintainKeyIndex(context, snapshot, {key->columns});
    if (declared.history) MaintainHistory(context, snapshot, *declared.history);
    for (const UniqueKey& key : declared.unique_keys)
      index::KeyIndex::OfUniqueKey(context, snapshot, key).Update();
  });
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
