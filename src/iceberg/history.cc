// A snapshot's ancestors, and the commits between them.

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "base/numbers.h"
#include "iceberg/data_file.h"
#include "iceberg/snapshot.h"
#include "iceberg/summary.h"
#include "keys/hash.h"

namespace lakekey::iceberg {
namespace {

[[noreturn]] void ThrowExpired(const std::string& table, std::int64_t id) {
  throw Error(ErrorKind::kNotFound, Str("snapshot {} of {} has expired", id, table),
              "start from a later version");
}

std::set<std::string> ManifestPaths(const std::vector<ManifestFile>& files, bool has_deletes) {
  std::set<std::string> paths;
  for (const ManifestFile& file : files) {
    if (file.has_deletes == has_deletes) paths.insert(file.path);
  }
  return paths;
}

// Leaves out the data manifests whose files cannot differ between the two snapshots.
void DropSharedManifests(std::vector<ManifestFile>& before, std::vector<ManifestFile>& after) {
  if (ManifestPaths(before, true) != ManifestPaths(after, true)) return;
  const std::set<std::string> earlier = ManifestPaths(before, false);
  const std::set<std::string> later = ManifestPaths(after, false);
  std::erase_if(before, [&](const ManifestFile& file) { return later.contains(file.path); });
  std::erase_if(after, [&](const ManifestFile& file) { return earlier.contains(file.path); });
}

// A delete file that serves many data files may delete nothing new in this one.
bool DeletesOtherRows(const DataFile& before, const DataFile& after) try {
  const auto is_own = [](const EntryPtr& file) {
    return file->content == Content::kPositionDeletes && file->OnlyDataFile();
  };
  if (std::ranges::all_of(before.deletes(), is_own) && std::ranges::all_of(after.deletes(), is_own))
    return true;
  const table::RowBitmap was = before.ReadDeletedRows({}, before.entry()->records);
  const table::RowBitmap is = after.ReadDeletedRows({}, after.entry()->records);
  return was.size() != is.size() || !was.Without(is).empty();
} catch (const Error& error) {
  if (error.kind() != ErrorKind::kNotFound) throw;
  return true;
}

table::FileChanges CompareFiles(const std::vector<table::FilePtr>& before,
                                const std::vector<table::FilePtr>& after, bool changes_rows) {
  std::unordered_map<std::string_view, table::FilePtr> earlier;
  for (const table::FilePtr& file : before) earlier.emplace(file->path, file);
  table::FileChanges changes;
  for (const table::FilePtr& file : after) {
    const auto same = earlier.extract(file->path);
    if (!same) {
      changes.added.push_back({file, changes_rows});
      continue;
    }
    const DataFile& was = AsIceberg(*same.mapped());
    const DataFile& is = AsIceberg(*file);
    if (was.DeletesId() == is.DeletesId() &&
        was.entry()->sequence_number == is.entry()->sequence_number) {
      continue;
    }
    const bool differs = changes_rows && DeletesOtherRows(was, is);
    changes.removed.push_back({same.mapped(), differs});
    changes.added.push_back({file, differs});
  }
  for (const table::FilePtr& file : before) {
    if (earlier.contains(file->path)) changes.removed.push_back({file, changes_rows});
  }
  return changes;
}

}  // namespace

std::int64_t Snapshot::sequence_number() const {
  return ancestry_.steps().empty() ? 0 : ancestry_.steps().back().sequence_number;
}

std::optional<table::SnapshotId> Snapshot::Ancestor(std::int64_t steps) const {
  if (steps == 0) return version_;
  if (steps < 0 || steps >= std::ssize(ancestry_.steps())) return std::nullopt;
  return table::SnapshotId(ancestry_.steps().rbegin()[steps].id);
}

std::optional<std::int64_t> Snapshot::CountCommitsSince(Since since) const {
  const std::int64_t count = std::ssize(ancestry_.steps());
  if (const auto at = since ? ancestry_.Find(since->number()) : std::nullopt)
    return count - 1 - static_cast<std::int64_t>(*at);
  const bool is_start = !since || since->number() == kNoSnapshot;
  return is_start && ancestry_.is_whole() ? std::optional(count) : std::nullopt;
}

std::vector<table::KeptVersion> Snapshot::ListVersions(Since since) const {
  const auto after = since ? ancestry_.Find(since->number()) : std::nullopt;
  std::vector<table::KeptVersion> kept;
  for (const Ancestry::Step& step : std::span(ancestry_.steps()).subspan(after ? *after + 1 : 0)) {
    if (const SnapshotRecord* snapshot = metadata_->FindSnapshot(step.id))
      kept.push_back({table::SnapshotId(step.id), snapshot->time_ms});
  }
  return kept;
}

std::int64_t Snapshot::ReadStoredTime() const {
  return time_ms_.value_or(metadata_->last_updated_ms);
}

std::optional<std::int64_t> Snapshot::Fingerprint(table::SnapshotId version) const {
  const SnapshotRecord* snapshot = metadata_->FindSnapshot(version.number());
  if (snapshot == nullptr) return std::nullopt;
  return static_cast<std::int64_t>(keys::HashBytes(Str("{} {}", snapshot->id, snapshot->time_ms)) >>
                                   1U);
}

table::SnapshotPtr Snapshot::FindVersion(table::SnapshotId version) const try {
  if (version.number() == kNoSnapshot || metadata_->snapshots.contains(version.number()))
    return Make(home(), this, metadata_, version);
  if (ancestry_.Find(version.number()) != 0 || ancestry_.steps().size() < 2) return nullptr;
  const SnapshotRecord& child = *metadata_->FindSnapshot(ancestry_.steps()[1].id);
  if (FindInSummary(child, kAppsKey)) return nullptr;
  const auto found = Make(home(), this, metadata_, table::SnapshotId(child.id));
  found->files_ = ContentsBefore(child, found->manifests_)
                      .Files(std::static_pointer_cast<const Definition>(found->definition_));
  found->version_ = version;
  found->ancestry_ = Ancestry(*metadata_, version.number());
  found->manifests_.clear();
  return found;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::kNotFound) throw;
  return nullptr;
}

table::SnapshotPtr Snapshot::ReachedFrom(table::SnapshotId version) const {
  auto way = ancestry_.From(*metadata_, version.number());
  if (!way) return nullptr;
  const auto reached = std::make_shared<Snapshot>(*this);
  reached->ancestry_ = *std::move(way);
  reached->is_detached_ = true;
  return reached;
}

// The manifests that a snapshot wrote mark what it added and what it deleted.
Snapshot::Contents Snapshot::ContentsBefore(const SnapshotRecord& snapshot,
                                            std::span<const ManifestPtr> manifests) const {
  Contents contents;
  std::int64_t deleted = 0;
  for (const ManifestPtr& manifest : manifests) {
    for (const EntryPtr& entry : manifest->entries) {
      const bool is_own = entry->snapshot_id == snapshot.id && entry->status != Status::kExisting;
      if (entry->IsLive() != is_own) contents.Add(entry);
      if (is_own && !entry->IsLive()) ++deleted;
    }
  }
  // A writer need not keep the entries of deleted files.
  for (const char* key : {"deleted-data-files", "removed-delete-files"})
    deleted -= std::clamp<std::int64_t>(
        ParseInteger(FindInSummary(snapshot, key).value_or("")).value_or(0), 0, kMaxCount);
  if (deleted < 0) ThrowExpired(path(), snapshot.parent_id.value_or(kNoSnapshot));
  return contents;
}

table::Commit Snapshot::DescribeCommit(table::SnapshotId version) const {
  const SnapshotRecord* snapshot = metadata_->FindSnapshot(version.number());
  if (snapshot == nullptr && version.number() == kNoSnapshot)
    return {.version = version, .time_ms = metadata_->last_updated_ms};
  if (snapshot == nullptr) ThrowExpired(path(), version.number());
  const auto at = ancestry_.Find(snapshot->id);
  const Ancestry::Step step =
      at ? ancestry_.steps()[*at] : Ancestry::Step{snapshot->id, snapshot->sequence_number};
  table::Commit commit = step.is_rollback ? table::Commit{.version = version,
                                                          .is_restore = true,
                                                          .operation = "rollback",
                                                          .time_ms = metadata_->last_updated_ms}
                                          : Describe(*metadata_, *snapshot);
  commit.parameters[table::kSequenceParameter] = std::to_string(step.sequence_number);
  return commit;
}

table::Commit Snapshot::ReadCommit(table::SnapshotId version) const {
  table::Commit commit = DescribeCommit(version);
  const SnapshotRecord* snapshot = metadata_->FindSnapshot(version.number());
  if (snapshot == nullptr) return commit;
  std::optional<std::int64_t> earlier = PredecessorOf(*metadata_, *snapshot);
  if (const auto at = ancestry_.Find(snapshot->id))
    earlier = *at > 0 ? std::optional(ancestry_.steps()[*at - 1].id) : std::nullopt;

  std::vector<ManifestFile> list = ReadManifestList(*snapshot);
  Contents before;
  const SnapshotRecord* previous = earlier ? metadata_->FindSnapshot(*earlier) : nullptr;
  if (previous != nullptr) {
    std::vector<ManifestFile> previous_list = ReadManifestList(*previous);
    DropSharedManifests(previous_list, list);
    before.Add(ReadManifests(std::move(previous_list)));
  }
  const std::vector<ManifestPtr> manifests = ReadManifests(std::move(list));
  if (earlier && previous == nullptr) before = ContentsBefore(*snapshot, manifests);
  Contents after;
  after.Add(manifests);

  // The operation tells only of the step from the snapshot's own parent.
  const bool only_moves = earlier && earlier == snapshot->parent_id && !commit.is_restore &&
                          (FindInSummary(*snapshot, "operation") == "replace" ||
                           FindInSummary(*snapshot, kSameRowsKey));
  const auto definition = std::static_pointer_cast<const Definition>(definition_);
  const std::vector<table::FilePtr> files = before.Files(definition, files_);
  commit.files = CompareFiles(files, after.Files(definition, snapshot == record() ? files_ : files),
                              !only_moves);
  commit.changes_definition |= previous != nullptr && previous->schema_id != snapshot->schema_id;
  return commit;
}

std::vector<table::Tombstone> Snapshot::ReadTombstones() const {
  std::vector<table::Tombstone> tombstones;
  for (const auto& [version, time_ms] : ListVersions(std::nullopt)) {
    if (FindInSummary(*metadata_->FindSnapshot(version.number()), "operation") == "append")
      continue;
    for (const table::FileChange& removed :
         FindCommit(version).value_or(table::Commit()).files.removed) {
      if (!Contains(*removed.file)) tombstones.push_back({removed.file, time_ms});
    }
  }
  return tombstones;
}

}  // namespace lakekey::iceberg
