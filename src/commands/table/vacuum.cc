#include <algorithm>
#include <filesystem>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "apply/cdc_declaration.h"
#include "base/clock.h"
#include "base/context.h"
#include "base/error.h"
#include "delta/deletion_vector.h"
#include "delta/protocol.h"
#include "delta/snapshot.h"
#include "index/key_index.h"
#include "lakekey/table.h"
#include "storage/remote.h"
#include "storage/storage.h"
#include "storage/unity/mounts.h"

namespace lakekey {
namespace {

constexpr double kHourMs = 3'600'000;

// The files that versions within the retention need.
class NeededFiles {
 public:
  explicit NeededFiles(std::string table) : table_(std::move(table)) {}

  void Add(const delta::AddFile& file) {
    AddPath(delta::ResolvePath(table_, file.path));
    if (!file.deletion_vector) return;
    if (const auto path = delta::DeletionVectorPath(table_, *file.deletion_vector)) AddPath(*path);
  }

  bool Contains(const std::string& name) const { return names_.contains(name); }

 private:
  // Only the last part of a path is compared, since a log can reach one file by many spellings.
  // Writers put a UUID in it, so hardly any dead file is spared.
  void AddPath(const std::string& path) { names_.insert(path.substr(path.rfind('/') + 1)); }

  std::string table_;
  std::unordered_set<std::string> names_;
};

NeededFiles FindNeeded(const Context& context, const delta::Snapshot& snapshot,
                       std::int64_t cutoff_ms) {
  NeededFiles needed(snapshot.path());
  for (const delta::FilePtr& file : snapshot.files()) needed.Add(*file);
  for (const delta::RemoveFile& remove : snapshot.ReadTombstones()) {
    if (remove.deleted_ms > cutoff_ms) needed.Add(*remove.file);
  }
  // Checkpoints know no change files, and forget tombstones that a longer retention still wants.
  for (const auto& [version, modified_ms] : delta::ListLog(snapshot.path()).commits) {
    if (modified_ms <= cutoff_ms && version <= snapshot.version()) continue;
    context.CheckCancelled();
    const delta::Actions actions = delta::ReadCommit(snapshot.path(), version).actions;
    for (const delta::FilePtr& file : actions.adds) needed.Add(*file);
    for (const delta::FilePtr& file : actions.change_files) needed.Add(*file);
    for (const delta::RemoveFile& remove : actions.removes) needed.Add(*remove.file);
  }
  return needed;
}

bool IsHidden(const storage::Entry& entry) {
  const std::string& name = entry.name;
  if (name.starts_with("_lakekey") || name.starts_with('.')) return true;
  const bool holds_data =
      entry.is_folder && (name == "_change_data" || name.find('=') < name.size());
  return name.starts_with('_') && !holds_data;
}

bool IsTableFile(const std::string& name) {
  return name.ends_with(".parquet") ||
         (name.starts_with("deletion_vector_") && name.ends_with(".bin"));
}

void FindDead(const Context& context, const std::string& table, const NeededFiles& needed,
              std::int64_t cutoff_ms, VacuumReport& report) {
  const auto sort_out = [&](const std::string& folder, const std::vector<storage::Entry>& entries,
                            std::vector<std::string>& below) {
    const bool is_other_table =
        !folder.empty() &&
        std::ranges::find(entries, "_delta_log", &storage::Entry::name) != entries.end();
    if (is_other_table) return;
    for (const storage::Entry& entry : entries) {
      if (IsHidden(entry)) continue;
      const std::string name = storage::JoinPath(folder, entry.name);
      if (entry.is_folder) {
        // What a link leads to may belong to someone else.
        std::error_code ignored;
        if (!std::filesystem::is_symlink(storage::unity::Physical(storage::JoinPath(table, name)),
                                         ignored))
          below.push_back(name);
      } else if (IsTableFile(entry.name) && entry.modified_ms <= cutoff_ms &&
                 !needed.Contains(entry.name)) {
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
}

void FindDeadCache(const Context& context, const delta::SnapshotPtr& snapshot,
                   VacuumReport& report) {
  for (const index::CacheFile& file : index::FindDeadFiles(context, snapshot)) {
    report.files.push_back(file.path.substr(file.path.rfind(index::kCacheFolder)));
    report.bytes += file.size;
  }
}

// The hidden state of cdc is a table too. One whose latest version the table does not name has a
// run in progress, or a killed one to undo, and waits for the next vacuum.
void FindDeadState(const Context& context, const delta::SnapshotPtr& table, std::int64_t cutoff_ms,
                   VacuumReport& report) {
  const auto cdc = apply::ReadCdcDeclaration(*table->definition());
  if (!cdc || !delta::IsTable(cdc->StatePath(table->path()))) return;
  const delta::SnapshotPtr state = delta::Snapshot::Open(cdc->StatePath(table->path()));
  if (state->version() != cdc->Recorded(table, "state")) return;
  VacuumReport found;
  FindDead(context, state->path(), FindNeeded(context, *state, cutoff_ms), cutoff_ms, found);
  FindDeadCache(context, state, found);
  for (const std::string& name : found.files)
    report.files.push_back(storage::JoinPath(cdc->StatePath(""), name));
  report.bytes += found.bytes;
}

}  // namespace

VacuumReport Vacuum(const VacuumOptions& options, const Resources& resources) {
  const Context context(resources);
  const std::int64_t now_ms = NowMs();
  const delta::SnapshotPtr snapshot = delta::Snapshot::Open(options.table);
  delta::RequireWritable(snapshot->definition()->protocol(), options.table);
  const double table_hours = static_cast<double>(snapshot->definition()->RetentionMs()) / kHourMs;
  VacuumReport report{.dry_run = options.dry_run,
                      .retain_hours = options.retain_hours.value_or(table_hours)};
  if (!(report.retain_hours >= 0)) {
    throw Error(ErrorKind::kUsage, "the retention must be a number of hours, 0 or more",
                "leave it out to use the table's");
  }
  if (report.retain_hours < table_hours && !options.force && !options.dry_run) {
    throw Error(ErrorKind::kViolation,
                Str("{} keeps its old files for {} hours; with {}, a vacuum can take files that a "
                    "reader, a restore or a write in progress needs",
                    options.table, table_hours, report.retain_hours),
                "add --force if nothing else is using the table");
  }
  const std::int64_t cutoff_ms =
      now_ms - static_cast<std::int64_t>(
                   std::min(report.retain_hours * kHourMs, static_cast<double>(now_ms)));
  FindDead(context, options.table, FindNeeded(context, *snapshot, cutoff_ms), cutoff_ms, report);
  FindDeadCache(context, snapshot, report);
  FindDeadState(context, snapshot, cutoff_ms, report);
  std::ranges::sort(report.files);
  if (options.dry_run) return report;

  Progress progress(context, "deleting files", std::ssize(report.files));
  storage::ParallelRequests(context, options.table, report.files.size(), [&](std::size_t i) {
    storage::For(options.table).Delete(storage::JoinPath(options.table, report.files[i]));
    progress.Add(1);
  });
  return report;
}

}  // namespace lakekey
