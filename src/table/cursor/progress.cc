#include "table/cursor/progress.h"

#include <algorithm>
#include <ranges>

#include "base/clock.h"
#include "base/error.h"
#include "table/cursor/file_set.h"
#include "table/cursor/same_rows.h"
#include "table/cursor/segments.h"

namespace lakekey::table {
namespace {

// The summary of the table as the job's last commit left it.
constexpr const char* kVersion = "version";
constexpr const char* kFiles = "files";
constexpr const char* kRows = "rows";
constexpr const char* kNewestFile = "newest";
constexpr const char* kTime = "time";

// Two hashes of files that hold the same rows.
constexpr const char* kCompactedFrom = "lakekey.compaction.from";
constexpr const char* kCompactedTo = "lakekey.compaction.to";

constexpr const char* kKeptVersion = "lakekey.history.kept";
// A job that has not run for so long after its commit expired is taken to have ended.
constexpr std::int64_t kPatienceMs = std::int64_t{30} * 24 * 3'600'000;

// A run with nothing new spares the next one the reading of more commits than this.
constexpr std::int64_t kMaxCommitsToTrace = 100;
// A longer chain of clones is taken for a cycle.
constexpr int kMaxClones = 16;

std::int64_t NewestFileMs(const Snapshot& table) {
  return table.files().empty() ? 0 : std::max<std::int64_t>(table.files().back()->modified_ms, 0);
}

// The application versions whose ids start with `prefix`.
auto WithPrefix(const Snapshot& table, const std::string& prefix) {
  const auto& all = table.app_versions();
  return std::ranges::subrange(all.lower_bound(prefix), all.end()) |
         std::views::take_while(
             [prefix](const auto& app) { return app.first.starts_with(prefix); });
}

bool HasFilesOf(const SnapshotPtr& table, std::int64_t recorded) {
  const std::int64_t files = HashFiles(*table);
  return recorded == files || (recorded == AppVersionOf(table, kCompactedFrom) &&
                               files == AppVersionOf(table, kCompactedTo));
}

// No restore has gone back before a file that is still there.
bool LacksRows(const Snapshot& table, std::optional<std::int64_t> newest,
               std::optional<std::int64_t> rows) {
  if (!newest || *newest == 0 ||
      std::ranges::count(table.files(), *newest, &DataFile::modified_ms) > 0)
    return false;
  return NewestFileMs(table) < *newest || rows > table.CountLiveRows();
}

// Whether a job could not do without the commits between its last one and `first_kept`.
bool NeedsHistory(const SnapshotPtr& table, const std::string& job, SnapshotId first_kept) {
  const auto recorded = [&](const char* name) {
    return AppVersionOf(table, Str("{}.{}", job, name));
  };
  const auto version = recorded(kVersion);
  const auto kept_steps = table->CountCommitsSince(first_kept);
  const auto own_steps = version ? table->CountCommitsSince(SnapshotId(*version)) : std::nullopt;
  if (!own_steps || own_steps <= kept_steps || HasFilesOf(table, *recorded(kFiles)) ||
      NowMs() - recorded(kTime).value_or(0) - kPatienceMs >
          table->definition()->HistoryRetentionMs())
    return false;
  // Only a job that appends records the rows. Any other may own all of them.
  if (!recorded(kRows) || LacksRows(*table, recorded(kNewestFile), recorded(kRows)))
    return table->FindCommit(SnapshotId(*version)).has_value();
  for (std::int64_t steps = kept_steps.value_or(0) + 1; steps < *own_steps; ++steps) {
    const auto commit = table->FindCommit(*table->Ancestor(steps));
    if (!commit) break;
    if (commit->is_restore || commit->cloned) return true;
  }
  return false;
}

std::string DescribeCommit(const Commit& commit) {
  return Str("version {} ({} by {})", commit.version.number(),
             commit.operation.empty() ? "a commit" : commit.operation,
             commit.writer.empty() ? "another writer" : commit.writer);
}

// A restore to a time does not say which version it chose. Any with the same files will do.
std::optional<SnapshotId> FindRestored(const Snapshot& table, const Commit& restore) {
  if (restore.restored) return restore.restored;
  FileSetHash change;
  change.Undo(restore);
  for (std::int64_t steps = table.CountCommitsSince(restore.version).value_or(0) + 1;; ++steps) {
    const auto version = table.Ancestor(steps);
    if (!version || change.value() == 0) return version;
    const auto commit = table.FindCommit(*version);
    if (!commit) return std::nullopt;
    change.Undo(*commit);
  }
}

}  // namespace

Progress::Progress(const Context& context, SnapshotPtr table, ProgressOptions options)
    : context_(&context), options_(std::move(options)), table_(std::move(table)) {
  if (!table_) return;
  try {
    Trace(table_);
  } catch (const Error& error) {
    if (!options_.adopt || error.kind() != ErrorKind::kConflict) throw;
    context.Warn(Str("{}; its rows are taken as they are", error.what()));
    doubt_ = error;
    origin_ = table_;
  }
  if (restored_ && !doubt_ && (!Get(kTime) || Get(kTime) != Recorded(table_, kTime))) {
    context.Warn(Str("{} was restored to version {}, so its progress goes back to that version",
                     table_->path(), restored_->number()));
  }
  // Format version 1 wrote no summary, and let other engines expire its positions.
  is_due_ |= origin_ && !Get(kFiles) && table_->definition()->ExpiresAppVersions();
}

Progress Progress::Anew(const Context& context, SnapshotPtr table, ProgressOptions options) {
  Progress progress(context, std::move(options));
  progress.table_ = std::move(table);
  progress.is_due_ = true;
  return progress;
}

std::string Progress::AppId(const std::string& name) const {
  return name.empty() ? options_.job : Str("{}.{}", options_.job, name);
}

std::optional<std::int64_t> Progress::Recorded(const SnapshotPtr& table,
                                               const std::string& name) const {
  return AppVersionOf(table, AppId(name));
}

bool Progress::IsOurs(const std::string& app_id) const { return app_id.starts_with(options_.job); }

bool Progress::HasRecord(const Snapshot& table) const {
  return std::ranges::any_of(WithPrefix(table, options_.job),
                             [](const auto& app) { return app.second.version >= 0; });
}

bool Progress::MatchesSummary(const SnapshotPtr& table) const {
  const auto recorded = Recorded(table, kFiles);
  return recorded && HasFilesOf(table, *recorded);
}

void Progress::Refuse(const std::string& problem, const Message& undo) const {
  throw Error(ErrorKind::kConflict, problem, Msg("{}{}", undo, options_.way_on));
}

// Goes back through the commits to the job's last one.
void Progress::Trace(const SnapshotPtr& table) {
  origin_ = HasRecord(*table) ? table : nullptr;
  if (MatchesSummary(table)) return;
  const bool is_expected = options_.is_expected && table == table_;
  // Erased positions count too, since another engine may have undone the restore that erased them.
  const auto first = table->app_versions().lower_bound(options_.job);
  if (!is_expected && (first == table->app_versions().end() || !IsOurs(first->first))) return;

  const auto last_own = Recorded(table, kVersion);
  for (std::int64_t steps = 0; const auto version = table->Ancestor(steps); ++steps) {
    context_->CheckCancelled();
    const auto commit = table->FindCommit(*version);
    if (!commit) {
      if (origin_ && last_own != version->number()) JudgeWithoutHistory(table, *version);
      break;
    }
    const bool is_ours =
        std::ranges::any_of(commit->app_ids, std::bind_front(&Progress::IsOurs, this));
    if (commit->is_restore) {
      // Our own restore takes the positions back with the rows.
      const std::int64_t back =
          commit->restored ? table->CountCommitsSince(commit->restored).value_or(0) : 0;
      if (commit->writer != kWriterName || back <= steps) return FollowRestore(table, *commit);
      steps = back - 1;
      continue;
    }
    if (is_ours) break;
    if (commit->cloned) return FollowClone(table, *commit);
    if (origin_ && options_.ownership == Ownership::kExclusive &&
        (commit->files.AddsRows() || commit->files.RemovesRows())) {
      Refuse(Str("the rows of {} were changed in {}, so they no longer follow from its events",
                 table_->path(), DescribeCommit(*commit)),
             last_own && table->path() == table_->path() && table->FindCommit(SnapshotId(*last_own))
                 ? Msg("undo that with: `lakekey table restore {} --version {} --force`; or ",
                       table_->path(), *last_own)
                 : Message());
    }
    is_due_ |= origin_ &&
               (steps >= kMaxCommitsToTrace || NowMs() - commit->time_ms.value_or(0) >=
                                                   table->definition()->HistoryRetentionMs() / 2);
  }
  if (!origin_ && is_expected) {
    Refuse(Str("{} has lost its record of what it has read: it is a copy, or the record expired",
               table_->path()));
  }
}

void Progress::FollowRestore(const SnapshotPtr& table, const Commit& restore) {
  const auto version = FindRestored(*table, restore);
  const SnapshotPtr restored = version ? table->FindVersion(*version) : nullptr;
  if (!restored) {
    Refuse(Str("{} was restored in {}, and its log no longer shows how far it had read then",
               table->path(), DescribeCommit(restore)));
  }
  if (table->CountCommitsSince(restored->version()) <= table->CountCommitsSince(restore.version))
    ThrowDamaged(table->path(), Str("{} restores a later one", DescribeCommit(restore)));
  Trace(restored);
  is_due_ = true;
  if (table == table_) restored_ = restored->version();
}

// A shallow clone names the files of its origin where they are, which leads to that table.
void Progress::FollowClone(const SnapshotPtr& table, const Commit& clone) {
  origin_ = nullptr;
  const std::vector<FileChange>& files = clone.files.added;
  if (files.empty()) return;
  std::string folder = files.front().file->Locate(table->path());
  const std::string file = folder;
  // Files lie in a folder for each partition column, or under a random prefix.
  for (std::size_t depth = table->definition()->partition_by().size() + 2; depth-- > 0;) {
    folder.erase(std::min(folder.rfind('/'), folder.size()));
    SnapshotPtr from;
    try {
      if (folder != table->path()) from = options_.open(*context_, folder, clone.cloned->number());
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kCancelled) throw;
    }
    const auto is_file = [&](const FilePtr& own) { return own->Locate(folder) == file; };
    if (from && from->files().size() == files.size() &&
        std::ranges::any_of(from->files(), is_file) && ++clones_ <= kMaxClones) {
      Trace(from);
      if (origin_) return;
    }
  }
  Refuse(Str("{} is a clone, and how far its origin had read cannot be told", table_->path()));
}

// The commits from the job's last one to `missing` are gone, and have changed the files.
void Progress::JudgeWithoutHistory(const SnapshotPtr& table, SnapshotId missing) {
  is_due_ = true;
  const auto files = Recorded(table, kFiles);
  const auto newest = Recorded(table, kNewestFile);
  const auto time = Recorded(table, kTime);
  const std::string gap =
      Str("the log of {} no longer shows version {}", table->path(), missing.number());
  if (options_.ownership == Ownership::kExclusive) {
    if (files && newest && time && HasSameRows(*context_, *table, {*files, *newest, *time})) return;
    Refuse(Str("{}, and another writer has changed its files since the last run", gap));
  }
  if (LacksRows(*table, newest, Recorded(table, kRows)))
    Refuse(Str("{}, and it lacks rows that the last run left, as after a restore", gap));
}

std::optional<std::int64_t> Progress::Get(const std::string& name) const {
  const auto changed = changes_.find(name);
  return changed != changes_.end() ? changed->second : Recorded(origin_, name);
}

std::map<std::string, std::int64_t> Progress::List(const std::string& prefix) const {
  std::map<std::string, std::int64_t> found;
  if (origin_) {
    for (const auto& [app_id, app] : WithPrefix(*origin_, Str("{}.{}", options_.job, prefix))) {
      if (app.version >= 0) found[app_id.substr(options_.job.size() + 1)] = app.version;
    }
  }
  for (auto changed = changes_.lower_bound(prefix);
       changed != changes_.end() && changed->first.starts_with(prefix); ++changed) {
    found.erase(changed->first);
    if (changed->second) found[changed->first] = *changed->second;
  }
  return found;
}

void Progress::Set(const std::string& name, std::optional<std::int64_t> value) {
  changes_.erase(name);
  if (value != Recorded(origin_, name)) changes_[name] = value;
}

void Progress::Record(Transaction& transaction) const {
  transaction.Stage();
  if (transaction.IsEmpty() && !has_changes() && !is_due_) return;
  if (table_ && (origin_ != table_ || !Recorded(table_, kFiles))) {
    for (const auto& [app_id, app] : WithPrefix(*table_, options_.job)) {
      if (app.version >= 0) transaction.SetAppVersion(app_id, -1);
    }
    if (origin_) {
      for (const auto& [app_id, app] : WithPrefix(*origin_, options_.job)) {
        if (app.version >= 0) transaction.SetAppVersion(app_id, app.version);
      }
    }
  }
  if (origin_ && origin_->path() != table_->path()) {
    for (const auto& [name, number] : List("")) {
      if (name.ends_with(kSegmentPosition) && !changes_.contains(name))
        Segments(origin_->path(), number, options_.way_on).CopyTo(table_->path());
    }
  }
  for (const auto& [name, value] : changes_)
    transaction.SetAppVersion(AppId(name), value.value_or(-1));
  const SnapshotPtr next = transaction.Preview();
  transaction.SetAppVersion(AppId(kVersion), next->version().number());
  transaction.SetAppVersion(AppId(kFiles), HashFiles(*next));
  transaction.SetAppVersion(AppId(kNewestFile), NewestFileMs(*next));
  transaction.SetAppVersion(AppId(kTime), NowMs());
  if (options_.ownership == Ownership::kAppended)
    transaction.SetAppVersion(AppId(kRows), next->CountLiveRows());
}

CommitResult Progress::Renew() const {
  if (!table_ || !(is_due_ || doubt_)) return {.snapshot = table_};
  Transaction transaction(*context_, table_);
  Record(transaction);
  const CommitResult result = transaction.Commit({.name = "RECORD PROGRESS"});
  return result.lost_race() ? result : CommitResult{.snapshot = result.snapshot};
}

void KeepVersion(SnapshotId version, Transaction& transaction) {
  transaction.SetAppVersion(kKeptVersion, version.number());
}

bool MayCleanBefore(const SnapshotPtr& table, SnapshotId first_kept) {
  if (const auto kept = AppVersionOf(table, kKeptVersion);
      kept && table->CountCommitsSince(SnapshotId(*kept)) > table->CountCommitsSince(first_kept))
    return false;
  const std::string ending = Str(".{}", kFiles);
  return std::ranges::none_of(WithPrefix(*table, "lakekey."), [&](const auto& app) {
    const std::string& id = app.first;
    return id.ends_with(ending) && app.second.version >= 0 &&
           NeedsHistory(table, id.substr(0, id.size() - ending.size()), first_kept);
  });
}

void RecordCompaction(const SnapshotPtr& base, Transaction& compaction) {
  const auto has_summary = [](const auto& app) { return app.first.ends_with(Str(".{}", kFiles)); };
  if (std::ranges::none_of(WithPrefix(*base, "lakekey."), has_summary)) return;
  compaction.Stage();
  if (compaction.IsEmpty()) return;
  const std::int64_t before = HashFiles(*base);
  if (AppVersionOf(base, kCompactedTo) != before) compaction.SetAppVersion(kCompactedFrom, before);
  compaction.SetAppVersion(kCompactedTo, HashFiles(*compaction.Preview()));
}

}  // namespace lakekey::table
