#include <algorithm>
#include <map>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "apply/cdc/state_table.h"
#include "apply/cdc_declaration.h"
#include "apply/kept_segments.h"
#include "apply/maintenance.h"
#include "apply/side_tables.h"
#include "base/clock.h"
#include "base/context.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "index/cache_erasure.h"
#include "index/key_index.h"
#include "lakekey/table.h"
#include "storage/remote.h"
#include "storage/storage.h"
#include "table/allowed.h"
#include "table/cursor/dead_segments.h"
#include "table/cursor/segments.h"
#include "table/upkeep.h"

namespace lakekey {
namespace {

constexpr double kHourMs = 3'600'000;

// The names of the files that versions within the retention need. Only the last part of a path is
// compared, since metadata can reach one file by many spellings. Writers put a UUID in it, so
// hardly any dead file is spared.
std::unordered_set<std::string> FindNeeded(const Context& context, const table::Snapshot& snapshot,
                                           std::int64_t cutoff_ms) {
  std::unordered_set<std::string> needed;
  const auto add = [&](const table::FilePtr& file) {
    for (const std::string& path : file->Paths(snapshot.path()))
      needed.insert(path.substr(path.rfind('/') + 1));
  };
  std::ranges::for_each(snapshot.files(), add);
  for (const auto& [file, deleted_ms] : snapshot.ReadTombstones()) {
    if (deleted_ms > cutoff_ms) add(file);
  }
  // Tombstones leave out change files, and may be forgotten while a longer retention wants them.
  for (const auto& [version, stored_ms] : snapshot.ListVersions(std::nullopt)) {
    if (stored_ms <= cutoff_ms && snapshot.Includes(version)) continue;
    context.CheckCancelled();
    const table::FileChanges changes = snapshot.ReadCommit(version).files;
    std::ranges::for_each(changes.added, add, &table::FileChange::file);
    std::ranges::for_each(changes.removed, add, &table::FileChange::file);
    std::ranges::for_each(changes.change_files, add);
  }
  return needed;
}

// Returns their numbers.
std::vector<std::int64_t> AddDeadSegments(const Context& context, const table::Snapshot& snapshot,
                                          const std::unordered_set<std::string>& needed,
                                          std::int64_t cutoff_ms, VacuumReport& report) {
  std::vector<std::int64_t> numbers;
  for (const storage::Entry& file : table::FindDeadSegments(context, snapshot, needed, cutoff_ms)) {
    report.files.push_back(storage::JoinPath(table::kProgressFolder, file.name));
    report.bytes += file.size;
    if (const auto number = table::Segments::NumberOf(file.name)) numbers.push_back(*number);
  }
  return numbers;
}

// For a format whose history must not name a file that is gone.
void Expire(const Context& context, const table::Snapshot& snapshot, const table::Upkeep& upkeep,
            std::int64_t cutoff_ms, VacuumReport& report) {
  const table::Expiry expiry = upkeep.Expire(cutoff_ms, report.dry_run);
  for (const storage::Entry& file : expiry.dead) {
    report.files.push_back(file.name);
    report.bytes += file.size;
  }
  const auto segments =
      AddDeadSegments(context, *snapshot.Refresh(), expiry.needed, cutoff_ms, report);
  if (!report.dry_run) apply::ForgetSegments(context, snapshot.path(), segments);
}

void FindDead(const Context& context, const table::Snapshot& snapshot, std::int64_t cutoff_ms,
              VacuumReport& report) {
  using enum table::EntryKind;
  if (const auto upkeep = snapshot.NewUpkeep(context))
    return Expire(context, snapshot, *upkeep, cutoff_ms, report);
  const std::string& table = snapshot.path();
  const std::unordered_set<std::string> needed = FindNeeded(context, snapshot, cutoff_ms);
  const auto kind_of = [&](const storage::Entry& entry) {
    return entry.name.starts_with("_lakekey") ? kForeign
                                              : snapshot.definition()->codec().Classify(entry);
  };
  bool has_segments = false;
  const auto sort_out = [&](const std::string& folder, const std::vector<storage::Entry>& entries,
                            std::vector<std::string>& below) {
    const bool is_other_table =
        !folder.empty() && std::ranges::count(entries, kMetadata, kind_of) > 0;
    if (is_other_table) return;
    for (const storage::Entry& entry : entries) {
      const table::EntryKind kind = kind_of(entry);
      const std::string name = storage::JoinPath(folder, entry.name);
      has_segments |= name == table::kProgressFolder;
      if (kind == kFolder) {
        // What a link leads to may belong to someone else.
        if (!storage::IsLink(storage::JoinPath(table, name))) below.push_back(name);
      } else if ((kind == kDataFile || kind == kDeleteFile) && entry.modified_ms <= cutoff_ms &&
                 !needed.contains(entry.name)) {
        report.files.push_back(name);
        report.bytes += entry.size;
      }
    }
  };
  std::mutex mutex;
  for (std::vector<std::string> folders = {""}; !folders.empty();) {
    const std::vector<std::string> level = std::exchange(folders, {});
    storage::ParallelRequests(context, table, level.size(), [&](std::size_t i) {
      context.CheckCancelled();
      const auto entries = storage::For(table).List(storage::JoinPath(table, level[i]), "");
      const std::scoped_lock lock(mutex);
      sort_out(level[i], entries, folders);
    });
  }
  if (has_segments) AddDeadSegments(context, snapshot, needed, cutoff_ms, report);
}

// Returns whether a run goes that also covers live files.
bool FindDeadCache(const Context& context, const table::SnapshotPtr& snapshot,
                   VacuumReport& report) {
  const bool deletes_data = !report.files.empty();
  std::map<std::string, std::int64_t> files;
  for (const index::CacheFile& file : index::FindDeadFiles(context, snapshot))
    files[file.path] = file.size;
  const std::size_t unused = files.size();
  for (const auto& file : index::FindCopiesOfRemovedFiles(context, *snapshot, deletes_data))
    files[file.path] = file.size;
  const std::string own_folder = storage::JoinPath(snapshot->path(), index::kCacheFolder);
  for (const auto& [path, size] : files) {
    if (path.starts_with(own_folder)) {
      report.files.push_back(path.substr(own_folder.rfind(index::kCacheFolder)));
      report.bytes += size;
    } else if (!report.dry_run) {
      // It is in the user's cache, and the report lists only the table's files.
      storage::Local().Delete(path);
    }
  }
  return files.size() > unused;
}

// The files of a table within this one go by their relative paths, and a side table's by its name.
void FindDeadOfOther(const Context& context, const table::SnapshotPtr& other,
                     const std::string& shown, std::int64_t cutoff_ms, VacuumReport& report) {
  VacuumReport found{.dry_run = report.dry_run};
  FindDead(context, *other, cutoff_ms, found);
  FindDeadCache(context, other, found);
  for (const std::string& name : found.files)
    report.files.push_back(storage::JoinPath(shown, name));
  report.bytes += found.bytes;
}

// The hidden state of cdc is a table too. One whose latest version the table does not name has a
// run in progress, or a killed one to undo, and waits for the next vacuum.
void FindDeadState(const Context& context, const table::SnapshotPtr& table, std::int64_t cutoff_ms,
                   VacuumReport& report) {
  const auto cdc = apply::ReadCdcDeclaration(*table->definition());
  const table::SnapshotPtr state =
      cdc ? catalog::FindTable(context, cdc->StatePath(table->path())) : nullptr;
  const Context quiet({.threads = 1});
  if (!state || apply::StateNumberOf(state) !=
                    apply::OpenProgress(quiet, *cdc, table, true).Get(apply::kStatePosition))
    return;
  FindDeadOfOther(context, state, apply::StateTableOf(table->path()).value_or(cdc->StatePath("")),
                  cutoff_ms, report);
}

}  // namespace

VacuumReport Vacuum(const VacuumOptions& options, const Resources& resources) {
  const Context context(resources);
  const std::int64_t now_ms = NowMs();
  const table::SnapshotPtr snapshot = catalog::OpenTable(context, options.table);
  snapshot->definition()->RequireWritable();
  if (!options.own_files)
    table::RequireAllowed(*snapshot->definition(), table::Maintenance::kVacuum);
  const double table_hours = static_cast<double>(snapshot->definition()->RetentionMs()) / kHourMs;
  VacuumReport report{.dry_run = options.dry_run,
                      .retain_hours = options.retain_hours.value_or(table_hours)};
  RefuseIf(!(report.retain_hours >= 0), "the retention must be a number of hours, 0 or more",
           "leave it out to use the table's");
  if (report.retain_hours < table_hours && !options.force && !options.dry_run) {
    throw Error(ErrorKind::kViolation,
                Str("{} keeps its old files for {} hours; with {}, a vacuum can take files that a "
                    "reader, a restore or a write in progress needs",
                    options.table, table_hours, report.retain_hours),
                Msg("add `--force` if nothing else is using the table"));
  }
  const std::int64_t cutoff_ms =
      now_ms - static_cast<std::int64_t>(
                   std::min(report.retain_hours * kHourMs, static_cast<double>(now_ms)));
  if (!options.own_files) FindDead(context, *snapshot, cutoff_ms, report);
  const bool loses_index = FindDeadCache(context, snapshot, report);
  FindDeadState(context, snapshot, cutoff_ms, report);
  if (const auto name = apply::SegmentTableOf(options.table)) {
    if (const auto segments = catalog::FindTable(context, *name))
      FindDeadOfOther(context, segments, *name, cutoff_ms, report);
  }
  std::ranges::sort(report.files);
  if (options.dry_run) return report;

  Progress progress(context, "deleting files", std::ssize(report.files));
  storage::ParallelRequests(context, options.table, report.files.size(), [&](std::size_t i) {
    const std::string& name = report.files[i];
    storage::For(options.table)
        .Delete(storage::IsName(name) ? name : storage::JoinPath(options.table, name));
    progress.Add(1);
  });
  if (loses_index) apply::RebuildIndex(context, snapshot);
  return report;
}

}  // namespace lakekey
