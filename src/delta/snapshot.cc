#include "delta/snapshot.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include <array>
#include "base/error.h"
#include "base/packing.h"
#include "delta/checkpoint.h"
#include "delta/commit_series.h"
#include "delta/log_integrity.h"
#include "storage/remote.h"
#include "table/file_stamps.h"

namespace lakekey::delta {

// The log files that make up one version.
struct Segment {
  Version version = 0;
  Version checkpoint_version = -1;
  std::vector<std::string> checkpoint;
  bool has_commit = false;  // Whether the commit of `version` itself is still there.
  std::optional<Version> checksum_version;  // Of the last .crc file after the checkpoint.
  std::size_t digest = 0;  // Of the commits from the checkpoint's to that of `version`.
};

namespace {

// Changes if one of these commits is removed or overwritten.
std::size_t DigestOf(const LogListing& listing, Version first, Version last) {
  std::string times;
  for (const auto& [version, modified_ms] : listing.commits) {
    if (version >= first && version <= last) Pack(times, std::array{version, modified_ms});
  }
  return std::hash<std::string>()(times);
}

// A listing made while others commit can skip a name.
bool HasCommit(const Log& log, const LogListing& listing, Version version) {
  return listing.commits.contains(version) || log.Has(version);
}

// Cleaning removes the oldest commits first, so none that follows a surviving one may be absent.
void RequireNoGap(const Log& log, const LogListing& listing, Version last) {
  if (listing.commits.empty()) return;
  for (Version version = listing.commits.begin()->first + 1; version <= last; ++version) {
    if (HasCommit(log, listing, version)) continue;
    // The log may have been cleaned while it was listed.
    if (!log.Has(version - 1)) continue;
    throw Error(ErrorKind::kBadInput,
                Str("{} is damaged: {} is missing", LogPath(log.table(), ""),
                    CommitPath(log.table(), version)),
                "put it back from a copy. A later checkpoint holds the table's state, so you may "
                "instead delete the commits before the gap, and give up those versions");
  }
}

// A .crc file and _last_checkpoint are written after their commit, so they show a lost end.
void RequireEnd(const Log& log, const LogListing& listing, Version hint, Version latest) {
  const Version known = std::max(hint, listing.checksums.empty() ? 0 : *listing.checksums.rbegin());
  if (known <= latest || HasCommit(log, listing, latest + 1)) return;
  throw Error(ErrorKind::kBadInput,
              Str("{} is damaged: {} is missing, although {} shows that version {} was committed",
                  LogPath(log.table(), ""), CommitPath(log.table(), latest + 1),
                  known == hint ? "_last_checkpoint" : Str("{:020}.crc", known), known),
              Msg("put it back from a copy, or read `--version {}`", latest));
}

Segment SegmentIn(const Log& log, const LogListing& listing, Version hint,
                  std::optional<Version> wanted) {
  if (listing.commits.empty() && listing.checkpoints.empty()) {
    throw Error(ErrorKind::kNotFound, Str("there is no Delta table at {}", log.table()),
                "give the folder that holds _delta_log");
  }
  const Version latest =
      std::max(listing.commits.empty() ? 0 : listing.commits.rbegin()->first,
               listing.checkpoints.empty() ? 0 : listing.checkpoints.rbegin()->first);
  if (!wanted) RequireEnd(log, listing, hint, latest);
  Segment segment{.version = wanted.value_or(latest)};
  if (segment.version < 0 || segment.version > latest) {
    throw Error(ErrorKind::kNotFound, Str("{} has no version {}", log.table(), segment.version),
                Str("the latest is {}", latest));
  }
  if (auto after = listing.checkpoints.upper_bound(segment.version);
      after != listing.checkpoints.begin()) {
    std::tie(segment.checkpoint_version, segment.checkpoint) = *--after;
  }
  RequireNoGap(log, listing, segment.checkpoint_version);
  for (Version version = segment.checkpoint_version + 1; version <= segment.version; ++version) {
    if (HasCommit(log, listing, version)) continue;
    const auto later = listing.checkpoints.upper_bound(segment.version);
    if (later == listing.checkpoints.end()) {
      table::ThrowDamaged(LogPath(log.table(), ""),
                          Str("{} is missing", CommitPath(log.table(), version)));
    }
    throw Error(
        ErrorKind::kNotFound,
        Str("version {} of {} has been cleaned out of its log", segment.version, log.table()),
        Str("the next that can be read is {}", later->first));
  }
  segment.has_commit = listing.commits.contains(segment.version);
  if (auto after = listing.checksums.upper_bound(segment.version);
      after != listing.checksums.begin() && *--after > segment.checkpoint_version) {
    segment.checksum_version = *after;
  }
  segment.digest = DigestOf(listing, segment.checkpoint_version, segment.version);
  return segment;
}

Segment FindSegment(const Log& log, std::optional<Version> wanted, Version hint) {
  // So many commits before the checkpoint are searched for gaps. They fit in one page of a listing.
  constexpr Version kEarlierCommits = 200;
  LogListing listing;
  if (hint > kEarlierCommits && hint <= wanted.value_or(hint))
    listing = log.List(hint - kEarlierCommits);
  if (!listing.checkpoints.contains(hint)) listing = log.List();
  return SegmentIn(log, listing, hint, wanted);
}

std::string FileKey(const AddFile& file) { return file.path + '\0' + file.DeletesId(); }

}  // namespace

// Applies commits to a snapshot under construction. Only the files that they touch are hashed.
class Snapshot::Replay {
 public:
  Replay(LogPtr log, const Snapshot* base)
      : log_(std::move(log)),
        path_(log_->table()),
        next_(base != nullptr ? std::make_shared<Snapshot>(*base) : std::make_shared<Snapshot>()) {
    if (base == nullptr) {
      next_->stamps_ = std::make_shared<table::FileStamps>(path_);
      return;
    }
    protocol_ = AsDelta(*base->definition_).protocol();
    metadata_ = AsDelta(*base->definition_).metadata();
  }

  // Makes the snapshot that of a new opening, which knows nothing of the data files yet.
  void StartFrom(const Segment& segment) {
    next_->stamps_ = std::make_shared<table::FileStamps>(path_);
    next_->listed_ = {std::max<Version>(segment.checkpoint_version, 0), segment.version,
                      segment.digest};
  }

  void ApplyState(const Actions& actions, const std::string& origin) {
    if (actions.protocol) protocol_ = actions.protocol;
    if (actions.metadata) metadata_ = actions.metadata;
    if (actions.protocol || actions.metadata) next_->definition_ = nullptr;
    if (actions.metadata || origin_.empty()) origin_ = origin;
    for (const table::AppVersion& app : actions.app_versions)
      next_->app_versions_[app.app_id] = app;
    for (const Domain& domain : actions.domains) {
      next_->domains_[domain.name] = domain.configuration;
      if (domain.removed) next_->domains_.erase(domain.name);
      if (domain.name == kClusteringDomain) next_->definition_ = nullptr;
    }
  }

  void Apply(const Commit& commit) {
    ApplyState(commit.actions, CommitPath(path_, commit.version));
    for (const RemoveFile& remove : commit.actions.removes) {
      touched_[remove.file->path][remove.file->DeletesId()] = nullptr;
    }
    for (const AddFilePtr& file : commit.actions.adds) {
      touched_[file->path][file->DeletesId()] = file;
    }
    Stamp(commit);
  }

  void Stamp(const Commit& commit) {
    const auto& info = commit.actions.info;
    next_->fingerprint_ = commit.fingerprint;
    next_->time_ms_ = info ? info->in_commit_timestamp_ms : std::nullopt;
  }

  SnapshotPtr Finish(Version version, const CheckpointReader* checkpoint = nullptr) {
    if (!protocol_ || !metadata_) {
      table::ThrowDamaged(CommitPath(path_, 0), "it lacks the protocol or the metadata");
    }
    next_->version_ = table::SnapshotId(version);
    if (!next_->definition_) {
      const auto clustering = next_->domains_.find(kClusteringDomain);
      next_->definition_ = std::make_shared<Definition>(
          log_, *protocol_, *metadata_,
          clustering != next_->domains_.end() ? clustering->second : "", origin_);
    }
    if (checkpoint != nullptr) {
      next_->files_ = checkpoint->ReadAdds(next_->definition_->columns());
      // A merge sort, since checkpoints are often nearly in order.
      std::ranges::stable_sort(next_->files_, table::InInputOrder);
    }
    ReconcileFiles();
    return next_;
  }

 private:
  void ReconcileFiles() {
    std::vector<table::FilePtr>& files = next_->files_;
    std::erase_if(files, [&](const table::FilePtr& file) {
      const auto found = touched_.find(file->path);
      if (found == touched_.end()) return false;
      found->second.try_emplace(file->DeletesId(), file);
      return true;
    });
    const std::ptrdiff_t kept = std::ssize(files);
    for (const auto& [path, by_vector] : touched_) {
      const std::size_t before = files.size();
      for (const auto& [id, file] : by_vector) {
        if (file) files.push_back(file);
      }
      if (files.size() > before + 1) ThrowLiveTwice(path);
    }
    std::sort(files.begin() + kept, files.end(), table::InInputOrder);
    std::inplace_merge(files.begin(), files.begin() + kept, files.end(), table::InInputOrder);
    const auto twin = std::ranges::adjacent_find(files, {}, &table::DataFile::path);
    if (twin != files.end()) ThrowLiveTwice((*twin)->path);
  }

  [[noreturn]] void ThrowLiveTwice(const std::string& file) const {
    table::ThrowDamaged(LogPath(path_, ""), Str("{} is in the table twice", file));
  }

  LogPtr log_;
  const std::string& path_;
  std::shared_ptr<Snapshot> next_;
  std::optional<Protocol> protocol_;
  std::optional<Metadata> metadata_;
  std::string origin_;
  // By path and deletion vector id: the live file, or null for a removed one.
  std::unordered_map<std::string, std::map<std::string, table::FilePtr>> touched_;
};

SnapshotPtr Snapshot::Open(const LogPtr& log, std::optional<table::SnapshotId> version) {
  const auto wanted = version ? std::optional(version->number()) : std::nullopt;
  for (Version hint = log->CheckpointHint();;) {
    try {
      return Load(log, FindSegment(*log, wanted, hint), nullptr);
    } catch (const Error&) {
      // After a new checkpoint, the files that were listed may have been cleaned up.
      const Version before = std::exchange(hint, log->CheckpointHint());
      if (hint <= before) throw;
    }
  }
}

table::SnapshotPtr Snapshot::Reopen() const {
  const Version hint = log()->CheckpointHint();  // It shows a log that has lost its end.
  const auto listing = fingerprint_ ? ListIfSameTable(listed_.first) : std::nullopt;
  if (!listing || DigestOf(*listing, listed_.first, listed_.last) != listed_.digest ||
      (listed_.first > 0 && listing->checkpoints.empty())) {
    return nullptr;
  }
  // Reading a checkpoint costs about as much as reading so many commits.
  constexpr Version kCommitsPerCheckpoint = 16;
  try {
    const Segment segment = SegmentIn(*log(), *listing, hint, std::nullopt);
    const bool is_far_behind = segment.checkpoint_version > number() + kCommitsPerCheckpoint;
    return Load(log(), segment, is_far_behind ? nullptr : this);
  } catch (const Error&) {
    if (log()->CheckpointHint() <= hint) throw;
    return nullptr;
  }
}

// Applies the commits after `base`, or if that is null, the whole segment.
SnapshotPtr Snapshot::Load(const LogPtr& log, const Segment& segment, const Snapshot* base) {
  const std::string& path = log->table();
  Replay replay(log, base);
  replay.StartFrom(segment);
  std::optional<CheckpointReader> checkpoint;
  if (base == nullptr && !segment.checkpoint.empty()) {
    checkpoint.emplace(path, segment.checkpoint_version, segment.checkpoint);
    replay.ApplyState(checkpoint->state(), segment.checkpoint.front());
    if (segment.checkpoint_version == segment.version && segment.has_commit) {
      replay.Stamp(ParseCommitHead(path, segment.version, log->ReadText(segment.version)));
    }
  }
  const Version start = base != nullptr ? base->number() : segment.checkpoint_version;
  CommitSeries commits(*log, start + 1, segment.version);
  const bool has_checksum = segment.checksum_version > start;
  const Version stop = has_checksum ? *segment.checksum_version : segment.version;
  std::future<std::string> checksum;
  if (has_checksum) checksum = storage::ReadLater(LogPath(path, Str("{:020}.crc", stop)));
  for (Version done = start; done < stop; ++done) replay.Apply(commits.Next());
  SnapshotPtr snapshot = replay.Finish(stop, checkpoint ? &*checkpoint : nullptr);
  if (checksum.valid()) RequireMatchesChecksum(*snapshot, checksum.get());
  if (stop == segment.version) return snapshot;
  Replay rest(log, snapshot.get());
  for (Version done = stop; done < segment.version; ++done) rest.Apply(commits.Next());
  return rest.Finish(segment.version);
}

SnapshotPtr Snapshot::After(const LogPtr& log, const Snapshot* base,
                            std::span<const Commit> commits) {
  Replay replay(log, base);
  for (const Commit& commit : commits) replay.Apply(commit);
  return replay.Finish(commits.back().version);
}

std::string Snapshot::Export(std::span<const table::FilePtr> files) const {
  Actions actions{.protocol = AsDelta(*definition_).protocol(),
                  .metadata = AsDelta(*definition_).metadata()};
  for (const auto& [name, configuration] : domains_)
    actions.domains.push_back({name, configuration});
  for (const table::FilePtr& file : files) actions.adds.push_back(AsDelta(file));
  return FormatCommit(actions);
}

SnapshotPtr Snapshot::Import(const LogPtr& log, std::string_view bytes) {
  return After(log, nullptr, std::array{ParseCommit(log->table(), 0, bytes)});
}

// Nothing if the table was replaced, or its log has been cleaned up past this version.
std::optional<LogListing> Snapshot::ListIfSameTable(Version from) const {
  const Version own = number();
  std::future<std::string> text;
  LogListing listing = log()->List(from, [&] { text = storage::ReadLater(log()->FileOf(own)); });
  try {
    const bool same_table =
        fingerprint_ ? listing.commits.contains(own) &&
                           ParseCommitHead(path(), own, text.get()).fingerprint == fingerprint_
                     : listing.checkpoints.contains(own);
    return same_table ? std::optional(std::move(listing)) : std::nullopt;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
    return std::nullopt;
  }
}

std::optional<std::vector<Commit>> Snapshot::ReadFollowing() const {
  const Version own = number();
  const std::optional<LogListing> listed = ListIfSameTable(own);
  if (!listed) return std::nullopt;
  const LogListing& listing = *listed;
  std::vector<Commit> commits;
  const Version last = listing.commits.empty() ? own : listing.commits.rbegin()->first;
  try {
    // Each version is asked for by name, in case the listing skipped it.
    for (CommitSeries series(*log(), own + 1, last); own + std::ssize(commits) < last;)
      commits.push_back(series.Next());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
    return std::nullopt;
  }
  if (listing.checkpoints.upper_bound(last) != listing.checkpoints.end()) return std::nullopt;
  RequireEnd(*log(), listing, 0, last);
  return commits;
}

table::NewCommits Snapshot::ReadNewCommits() const {
  const auto commits = ReadFollowing();
  if (!commits) return {Open(log())};
  std::vector<table::Commit> described;
  for (const Commit& commit : *commits) described.push_back(Describe(commit));
  return {commits->empty() ? shared_from_this() : After(log(), this, *commits),
          std::move(described)};
}

std::vector<table::Tombstone> Snapshot::ReadTombstones() const {
  std::vector<table::Tombstone> tombstones;
  for (const RemoveFile& remove : ReadRemoves())
    tombstones.push_back({remove.file, remove.deleted_ms});
  return tombstones;
}

std::vector<Sidecar> Snapshot::ReadSidecars() const {
  const Segment segment = FindSegment(*log(), number(), log()->CheckpointHint());
  if (segment.checkpoint.empty()) return {};
  return CheckpointReader(path(), segment.checkpoint_version, segment.checkpoint).state().sidecars;
}

std::vector<RemoveFile> Snapshot::ReadRemoves() const {
  const Segment segment = FindSegment(*log(), number(), log()->CheckpointHint());
  std::vector<RemoveFile> tombstones;
  std::unordered_set<std::string> settled;
  CommitSeries commits(*log(), number(), segment.checkpoint_version + 1);
  for (Version version = number(); version > segment.checkpoint_version; --version) {
    Commit commit = commits.Next();
    for (const AddFilePtr& file : commit.actions.adds) settled.insert(FileKey(*file));
    for (RemoveFile& remove : commit.actions.removes) {
      if (settled.insert(FileKey(*remove.file)).second) tombstones.push_back(std::move(remove));
    }
  }
  if (segment.checkpoint.empty()) return tombstones;
  for (RemoveFile& remove :
       CheckpointReader(path(), segment.checkpoint_version, segment.checkpoint).ReadRemoves()) {
    if (!settled.contains(FileKey(*remove.file))) tombstones.push_back(std::move(remove));
  }
  return tombstones;
}

}  // namespace lakekey::delta
