#include "table/snapshot.h"

#include <algorithm>

#include "base/error.h"
#include "base/numbers.h"
#include "table/file_stamps.h"

namespace lakekey::table {

bool Snapshot::Contains(const DataFile& file) const {
  const auto found = std::ranges::lower_bound(files_, FilePtr(FilePtr(), &file), InInputOrder);
  return found != files_.end() && (*found)->path == file.path &&
         (*found)->DeletesId() == file.DeletesId();
}

std::int64_t Snapshot::CountLiveRows() const {
  std::int64_t rows = 0;
  for (const FilePtr& file : files_) rows += file->CountRows(path()) - file->DeletedRows();
  return rows;
}

std::optional<SnapshotId> Snapshot::Successor(Since since) const {
  const std::int64_t count = CountCommitsSince(since).value_or(0);
  return count > 0 ? Ancestor(count - 1) : std::nullopt;
}

std::vector<SnapshotId> Snapshot::VersionsSince(Since since) const {
  const auto count = CountCommitsSince(since);
  if (!count) {
    throw Error(ErrorKind::kNotFound, Str("the history of {} does not reach back that far", path()),
                "start from a later version");
  }
  std::vector<SnapshotId> versions;
  for (std::int64_t steps = *count; steps-- > 0;) versions.push_back(*Ancestor(steps));
  return versions;
}

std::optional<Commit> Snapshot::FindCommit(SnapshotId version) const {
  try {
    return ReadCommit(version);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
    return std::nullopt;
  }
}

std::vector<Commit> Snapshot::ReadFeed(const Context& context, Since since) const {
  std::vector<Commit> commits;
  for (const SnapshotId each : VersionsSince(since)) {
    context.CheckCancelled();
    commits.push_back(ReadCommit(each));
  }
  return commits;
}

SnapshotPtr Snapshot::Refresh() const {
  stamps_->Clear();
  return ReadNewCommits().latest;
}

std::int64_t SequenceNumberOf(const Commit& commit) {
  const auto found = commit.parameters.find(kSequenceParameter);
  return ParseInteger(found == commit.parameters.end() ? "" : found->second)
      .value_or(commit.version.number());
}

std::optional<std::int64_t> AppVersionOf(const SnapshotPtr& table, const std::string& app_id) {
  if (!table) return std::nullopt;
  const auto found = table->app_versions().find(app_id);
  if (found == table->app_versions().end() || found->second.version < 0) return std::nullopt;
  return found->second.version;
}

}  // namespace lakekey::table
