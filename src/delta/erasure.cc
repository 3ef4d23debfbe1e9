// Erases a log up to a checkpoint, whatever its retention.
//
// A writer commits by making the file after the version that it read. If that name were free again,
// its commit would succeed and no reader would see it. So a recent commit is not deleted, but
// replaced by a stub. The stub adds a file that does not exist, so a reader of changes fails there,
// as it does after a vacuum, and does not take it for a commit without changes.
#include "delta/erasure.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "delta/checkpoint.h"
#include "storage/names.h"
#include "storage/remote.h"
#include "storage/storage.h"

namespace lakekey::delta {
namespace {

constexpr const char* kErasedTag = "lakekey.v1.erased";
constexpr const char* kErasedFile = "erased-by-lakekey-forget.parquet";
constexpr std::size_t kVersionLength = 20;

bool IsStub(const Actions& actions) {
  return actions.info && actions.info->tags.contains(kErasedTag);
}

// It keeps what shows whose commit it was, by which a quarantine settles a run.
std::string StubOf(const Actions& actions) {
  Actions stub{.info = actions.info.value_or(CommitInfo()), .app_versions = actions.app_versions};
  stub.info->blind_append = false;
  stub.info->parameters.clear();
  stub.info->metrics.clear();
  stub.info->tags = {{kErasedTag, "true"}};
  const auto missing = std::make_shared<AddFile>();
  missing->path = kErasedFile;
  missing->size = 1;
  stub.adds.push_back(missing);
  return FormatCommit(stub);
}

// Of any file of the log, also a staged one or Hadoop's checksum of one, whose names start with a
// dot. A compacted commit has that of its first.
std::optional<Version> VersionOfLogFile(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of('.'), name.size()));
  if (name.size() <= kVersionLength || name[kVersionLength] != '.') return std::nullopt;
  return ParseInteger(name.substr(0, kVersionLength));
}

class LogHistory final : public table::History {
 public:
  LogHistory(const Context& context, SnapshotPtr version)
      : context_(context),
        version_(std::move(version)),
        log_(*version_->log()),
        table_(version_->path()),
        storage_(storage::For(table_)) {}

  table::HistoryContents Read() const override {
    table::HistoryContents contents;
    const LogListing listing = log_.List();
    const Version erased = table::ErasedThrough(*version_->definition()).value_or(-1);
    Version first = version_->number();
    contents.has_leftovers = !ForEachCommit(listing, 0, [&](const Commit& commit) {
      if (IsStub(commit.actions)) return;
      first = std::min(first, commit.version);
      ++contents.versions;
      NoteFiles(commit.actions, contents.files);
      for (const auto& [name, value] : commit.actions.info.value_or(CommitInfo()).parameters)
        contents.remarks.push_back(value);
    });
    contents.has_leftovers |= first <= erased;
    if (listing.commits.contains(first)) contents.oldest_ms = listing.commits.at(first);

    // Later checkpoints only repeat these and the commits.
    for (const auto& [number, paths] : listing.checkpoints) {
      if (first == 0) break;
      contents.has_leftovers |= !NoteCheckpoint(number, paths, contents.files) || number <= erased;
      if (number + 1 >= first) break;
    }
    NoteFiles({.removes = version_->ReadRemoves()}, contents.files);
    for (const table::FilePtr& file : version_->files()) NoteFile(file, true, contents.files);
    return contents;
  }

  std::vector<std::string> DataFolders() const override { return {table_}; }

  std::string Obstacle() const override {
    const table::Definition& table = *version_->definition();
    const bool is_allowed = table.Allows(table::Maintenance::kCompaction) &&
                            table.Allows(table::Maintenance::kVacuum) &&
                            table.Allows(table::Maintenance::kHistoryCleanup);
    return is_allowed ? "" : "its catalog keeps compaction, vacuum or log clean-up for itself";
  }

  bool FencesWriters() const override { return true; }
  bool IsInCatalog() const override { return log_.IsCatalogManaged(); }
  table::SnapshotPtr CleanBase() const override { return version_; }

  void Expire() override {
    const Version own = version_->number();
    // Without it, the log would have no commit to start from once the catalog forgets this one.
    if (!storage_.Stat(CommitPath(table_, own))) {
      throw Error(ErrorKind::kConflict,
                  Str("version {} of {} has not been published in its log", own, table_),
                  "run the command again");
    }
    const std::vector<Sidecar> replaced = version_->ReadSidecars();
    const std::string checkpoint = ReplaceCheckpoint(context_, *version_);
    const LogListing listing = log_.List();
    DeleteOtherFiles(listing, checkpoint, replaced);

    // No version can be rebuilt without the first commit or a checkpoint, so none is read from
    // stubs.
    const std::int64_t recent_ms = NowMs() - table::kLongestWriteMs;
    bool is_recent = false;
    for (const auto& [number, stored_ms] : listing.commits) {
      if (number >= own) break;
      context_.CheckCancelled();
      is_recent |= number > 0 && stored_ms > recent_ms;
      is_recent ? ReplaceWithStub(number) : storage_.Delete(CommitPath(table_, number));
    }
  }

  std::vector<std::string> ListNeeded() const override {
    table::NamedFiles files;
    for (const table::FilePtr& file : version_->files()) NoteFile(file, true, files);
    const auto add = [&](const Commit& commit) { NoteFiles(commit.actions, files); };
    if (!ForEachCommit(log_.List(version_->number()), version_->number() + 1, add)) {
      throw Error(ErrorKind::kBadInput, Str("a new commit of {} cannot be read", table_),
                  "run the command again");
    }
    std::vector<std::string> paths;
    for (const auto& [path, file] : files) paths.push_back(path);
    return paths;
  }

  void DeleteMetadata(bool /*force*/) override {}

 private:
  // Of a file's records, one with statistics says the most.
  void NoteFile(const table::FilePtr& file, bool has_bounds, table::NamedFiles& files) const {
    table::NamedFile& named = files[file->Locate(table_)];
    if (!named.record || !AsDelta(*file).stats.empty()) named = {file, has_bounds};
    for (const std::string& path : file->DeleteFiles(table_)) files[path] = {.has_bounds = false};
  }

  void NoteFiles(const Actions& actions, table::NamedFiles& files) const {
    for (const AddFilePtr& file : actions.adds) NoteFile(file, true, files);
    for (const RemoveFile& remove : actions.removes) NoteFile(remove.file, true, files);
    for (const AddFilePtr& file : actions.change_files) NoteFile(file, false, files);
  }

  // Returns false if it is damaged, or has lost a sidecar.
  bool NoteCheckpoint(Version number, const std::vector<std::string>& paths,
                      table::NamedFiles& files) const {
    try {
      const CheckpointReader checkpoint(table_, number, paths);
      NoteFiles({.removes = checkpoint.ReadRemoves()}, files);
      for (const table::FilePtr& file : checkpoint.ReadAdds(version_->definition()->columns()))
        NoteFile(file, true, files);
      return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBadInput && error.kind() != ErrorKind::kNotFound) throw;
      return false;
    }
  }

  // Visits one at a time, in no order. Returns false if one of them is damaged.
  bool ForEachCommit(const LogListing& listing, Version from,
                     const std::function<void(const Commit&)>& visit) const {
    std::vector<Version> versions;
    for (const auto& [number, stored_ms] : listing.commits) {
      if (number >= from) versions.push_back(number);
    }
    std::mutex mutex;
    bool is_whole = true;
    storage::ParallelRequests(context_, table_, versions.size(), [&](std::size_t i) {
      context_.CheckCancelled();
      try {
        const Commit commit = log_.Read(versions[i]);
        const std::scoped_lock lock(mutex);
        visit(commit);
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kNotFound && from == 0) return;
        if (error.kind() != ErrorKind::kBadInput) throw;
        const std::scoped_lock lock(mutex);
        is_whole = false;
      }
    });
    return is_whole;
  }

  void ReplaceWithStub(Version number) const {
    Actions actions;
    try {
      actions = log_.Read(number).actions;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBadInput && error.kind() != ErrorKind::kNotFound) throw;
    }
    if (IsStub(actions)) return;
    storage_.Put(CommitPath(table_, number), StubOf(actions), storage::Durability::kDurable);
  }

  std::set<std::string> UsedSidecars(const LogListing& listing,
                                     const std::string& checkpoint) const {
    std::set<std::string> names;
    for (const auto& [number, paths] : listing.checkpoints) {
      if (number < version_->number()) continue;
      const CheckpointReader reader(table_, number,
                                    number == version_->number() ? std::vector{checkpoint} : paths);
      for (const Sidecar& sidecar : reader.state().sidecars) {
        const std::string path = ResolvePath(LogPath(table_, kSidecarFolder), sidecar.path);
        names.insert(path.substr(path.rfind('/') + 1));
      }
    }
    return names;
  }

  // All but the commits: checkpoints, sidecars, checksums, compacted and staged commits, and the
  // temporary files of writers that were killed.
  void DeleteOtherFiles(const LogListing& listing, const std::string& checkpoint,
                        const std::vector<Sidecar>& replaced) const {
    const Version own = version_->number();
    const std::set<std::string> sidecars = UsedSidecars(listing, checkpoint);
    const std::string root = storage::JoinPath(table_, kLogFolder);
    const auto is_old = [&](const std::string& folder, const storage::Entry& entry) {
      const std::string path = storage::JoinPath(folder, entry.name);
      const auto number = VersionOfLogFile(entry.name);
      if (folder == LogPath(table_, kSidecarFolder)) {
        if (sidecars.contains(entry.name)) return false;
        if (Contains(replaced, entry.name, &Sidecar::path)) return true;
      } else if (number == own && Contains(entry.name, ".checkpoint.")) {
        return path != checkpoint;
      } else if (number) {
        return *number < own && path != CommitPath(table_, *number);
      }
      // A younger one may be of a commit or a checkpoint that is being written.
      return entry.name != "_last_checkpoint" && entry.modified_ms <= listing.commits.at(own);
    };
    std::vector<std::string> doomed;
    for (std::vector folders = {root}; !folders.empty();) {
      const std::string folder = std::move(folders.back());
      folders.pop_back();
      for (const storage::Entry& entry : storage_.List(folder, "")) {
        const std::string path = storage::JoinPath(folder, entry.name);
        if (entry.is_folder && !storage::IsLink(path)) folders.push_back(path);
        if (!entry.is_folder && is_old(folder, entry)) doomed.push_back(path);
      }
    }
    storage::ParallelRequests(context_, table_, doomed.size(),
                              [&](std::size_t i) { storage_.Delete(doomed[i]); });
  }

  const Context& context_;
  SnapshotPtr version_;
  const Log& log_;
  const std::string& table_;
  storage::Storage& storage_;
};

}  // namespace

std::unique_ptr<table::History> OpenHistory(const Context& context, SnapshotPtr version) {
  return std::make_unique<LogHistory>(context, std::move(version));
}

}  // namespace lakekey::delta
