// A snapshot's ancestry, its earlier commits, and what of them the change data feed shows.

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "delta/commit_series.h"
#include "delta/snapshot.h"
#include "keys/hash.h"
#include "storage/storage.h"

namespace lakekey::delta {
namespace {

Version FirstAfter(Snapshot::Since since) { return since ? since->number() + 1 : 0; }

// Spark may rewrite files in a merge that changes nothing, and then writes no change files.
bool IsIdleMerge(const Actions& actions) {
  return actions.info && actions.info->operation == "MERGE" &&
         std::ranges::all_of(
             std::array{"numTargetRowsInserted", "numTargetRowsUpdated", "numTargetRowsDeleted"},
             [&](const char* name) {
               const auto found = actions.info->metrics.find(name);
               return found != actions.info->metrics.end() && found->second == "0";
             });
}

// A remove need not repeat its file's partition, which the version before then has.
void CompleteRemoves(const Definition& table, Commit& commit) {
  std::map<std::string, table::FilePtr> before;
  for (RemoveFile& remove : commit.actions.removes) {
    if (!remove.data_change ||
        remove.file->partition_values.size() >= table.partition_columns().size())
      continue;
    if (before.empty()) {
      const SnapshotPtr earlier =
          Snapshot::Open(table.log(), table::SnapshotId(commit.version - 1));
      for (const table::FilePtr& file : earlier->files()) before[file->path] = file;
    }
    if (before.contains(remove.file->path)) remove.file = AsDelta(before[remove.file->path]);
  }
}

void RequireSameLayout(const Definition& table, const Commit& commit) {
  const auto& metadata = commit.actions.metadata;
  if (!metadata || commit.version == 0) return;
  const Definition then(table.log(), table.protocol(), *metadata, "",
                        CommitPath(table.path(), commit.version));
  const auto partitions = [](const Definition& definition) {
    std::vector<std::string> names;
    for (const std::size_t i : definition.partition_columns())
      names.push_back(definition.columns()[i].physical_name);
    return names;
  };
  if (partitions(then) == partitions(table)) return;
  throw Error(ErrorKind::kUnsupported,
              Str("{} has been partitioned anew since version {}", table.path(), commit.version),
              "start from a later version");
}

}  // namespace

std::optional<table::SnapshotId> Snapshot::Ancestor(std::int64_t steps) const {
  return steps <= number() ? std::optional(table::SnapshotId(number() - steps)) : std::nullopt;
}

std::optional<std::int64_t> Snapshot::CountCommitsSince(Since since) const {
  if (since && (since->number() < 0 || since->number() > number())) return std::nullopt;
  return number() + 1 - FirstAfter(since);
}

std::vector<table::KeptVersion> Snapshot::ListVersions(Since since) const {
  std::vector<table::KeptVersion> versions;
  for (const auto& [each, modified_ms] : log()->List(FirstAfter(since)).commits)
    versions.push_back({table::SnapshotId(each), modified_ms});
  return versions;
}

std::int64_t Snapshot::ReadStoredTime() const {
  const std::int64_t stored_ms =
      storage::For(path()).Stat(log()->FileOf(number())).value_or(storage::Entry()).modified_ms;
  // A ratified commit may be published long after it has begun to count.
  return log()->IsCatalogManaged() ? std::min(stored_ms, time_ms_.value_or(0)) : stored_ms;
}

table::SnapshotPtr Snapshot::FindVersion(table::SnapshotId version) const {
  try {
    return Open(log(), version);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
    return nullptr;
  }
}

table::Commit Snapshot::ReadCommit(table::SnapshotId version) const {
  return Describe(log()->Read(version.number()));
}

std::optional<std::int64_t> Snapshot::Fingerprint(table::SnapshotId version) const {
  try {
    return static_cast<std::int64_t>(keys::HashBytes(log()->ReadText(version.number())) >> 1);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
    return std::nullopt;
  }
}

std::vector<table::Commit> Snapshot::ReadFeed(const Context& context, Since since) const {
  const Definition& table = AsDelta(*definition_);
  const LogListing listing = log()->List(FirstAfter(since));
  CommitSeries series(*log(), FirstAfter(since), number());
  std::vector<table::Commit> feed;
  for (Version next = FirstAfter(since); next <= number(); ++next) {
    context.CheckCancelled();
    if (!listing.commits.contains(next)) {
      throw Error(ErrorKind::kNotFound,
                  Str("version {} of {} has been cleaned out of its log", next, path()),
                  "start from a later version");
    }
    Commit commit = series.Next();
    RequireSameLayout(table, commit);
    Actions& actions = commit.actions;
    if (!actions.change_files.empty() || IsIdleMerge(actions)) {
      actions.adds.clear();
      actions.removes.clear();
    }
    CompleteRemoves(table, commit);
    std::int64_t time_ms = listing.commits.at(next);
    if (table.HasInCommitTimestamps() && actions.info)
      time_ms = actions.info->in_commit_timestamp_ms.value_or(time_ms);
    feed.push_back(Describe(commit));
    feed.back().time_ms = time_ms;
  }
  return feed;
}

}  // namespace lakekey::delta
