#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "table/commit.h"
#include "table/definition.h"

namespace lakekey::table {

class FileStamps;
class Upkeep;

/// How far an application has got. It commits with the rows, which makes a write idempotent. A
/// negative version erases one of lakekey's own.
struct AppVersion {
  std::string app_id;
  std::int64_t version = 0;
  std::optional<std::int64_t> updated_ms;
};

/// Whether the application id is one that lakekey made up, and no user chose.
inline bool IsOwnApp(std::string_view app_id) { return app_id.starts_with("lakekey."); }

/// A version whose commit can still be read.
struct KeptVersion {
  SnapshotId version;
  std::int64_t stored_ms = 0;  ///< By the store's clock, which also dates the data files.
};

/// A removed file that the metadata still remembers.
struct Tombstone {
  FilePtr file;
  std::int64_t deleted_ms = 0;
};

struct NewCommits {
  SnapshotPtr latest;
  /// The commits that led to `latest`, the oldest first. Unknown if the table was replaced, or its
  /// history has been cleaned up.
  std::optional<std::vector<Commit>> commits;
};

/// One version of a table. It never changes, so threads may share it. Each format derives its own.
/// As a `since`, nothing stands for the time before the table's first version.
class Snapshot : public std::enable_shared_from_this<Snapshot> {
 public:
  using Since = std::optional<SnapshotId>;

  virtual ~Snapshot() = default;

  const std::string& path() const { return definition_->path(); }
  const DefinitionPtr& definition() const { return definition_; }
  SnapshotId version() const { return version_; }
  /// Rises with each commit, by one or more. It orders cached files, and identifies nothing.
  virtual std::int64_t sequence_number() const = 0;
  /// When this version was committed, if the table's own clock says so.
  std::optional<std::int64_t> time_ms() const { return time_ms_; }
  const std::map<std::string, AppVersion>& app_versions() const { return app_versions_; }

  /// The live files, in input order.
  const std::vector<FilePtr>& files() const { return files_; }
  /// Whether the file is live, with just these rows deleted.
  bool Contains(const DataFile& file) const;
  std::int64_t CountLiveRows() const;
  /// What the store has said of the table's files. Later versions that are made from this one share
  /// it, so a file that a command has read keeps the stamp that it had before.
  FileStamps& stamps() const { return *stamps_; }
  /// Read on request, because a busy table has many more of them than live files.
  virtual std::vector<Tombstone> ReadTombstones() const = 0;
  /// Bytes from which catalog::ImportTable makes, in another process, a table of only these files.
  virtual std::string Export(std::span<const FilePtr> files) const = 0;

  // Ancestry. None of these reads anything.

  /// The version so many commits back, if one is known. 0 gives this version.
  virtual std::optional<SnapshotId> Ancestor(std::int64_t steps) const = 0;
  /// Nothing unless `since` is known to be this version or an ancestor.
  virtual std::optional<std::int64_t> CountCommitsSince(Since since) const = 0;
  std::optional<SnapshotId> Parent() const { return Ancestor(1); }
  bool Includes(SnapshotId version) const { return CountCommitsSince(version).has_value(); }
  /// The version that came right after `since` on the way to this one.
  std::optional<SnapshotId> Successor(Since since) const;
  /// All that came after it, the oldest first. kNotFound if it is no ancestor.
  std::vector<SnapshotId> VersionsSince(Since since) const;

  // History, which may include versions that were committed after this one.

  /// The oldest first.
  virtual std::vector<KeptVersion> ListVersions(Since since) const = 0;
  /// This version's KeptVersion::stored_ms, or 0 if its commit is gone.
  virtual std::int64_t ReadStoredTime() const = 0;
  /// Another version of the table, or null if it can no longer be opened.
  virtual SnapshotPtr FindVersion(SnapshotId version) const = 0;
  /// kNotFound if the commit is gone.
  virtual Commit ReadCommit(SnapshotId version) const = 0;
  /// The same, but it may leave out the files.
  virtual Commit DescribeCommit(SnapshotId version) const { return ReadCommit(version); }
  /// This version with a history that starts at one that is no ancestor, as after a rollback. Null
  /// if there is none.
  virtual SnapshotPtr ReachedFrom(SnapshotId /*version*/) const { return nullptr; }
  std::optional<Commit> FindCommit(SnapshotId version) const;
  /// A hash of a commit, and so of the history that led to it, unless it is gone. Never negative.
  virtual std::optional<std::int64_t> Fingerprint(SnapshotId version) const = 0;
  /// The commits of VersionsSince, with the files and times that a change feed is to show.
  virtual std::vector<Commit> ReadFeed(const Context& context, Since since) const;

  /// Costs the new commits only. If there are none, the latest version is this object.
  virtual NewCommits ReadNewCommits() const = 0;
  /// The latest version, whose stamps() are taken anew.
  SnapshotPtr Refresh() const;
  /// What opening the table anew would give, for the cost of the new commits. The result has
  /// stamps() of its own, so other threads may go on using this object. Null unless the history
  /// that this version was read from is known to be unchanged.
  virtual SnapshotPtr Reopen() const { return nullptr; }

  /// Null unless the format has upkeep of its own. The result borrows the context.
  virtual std::shared_ptr<Upkeep> NewUpkeep(const Context& /*context*/) const { return nullptr; }

 protected:
  DefinitionPtr definition_;
  SnapshotId version_;
  std::optional<std::int64_t> time_ms_;
  std::map<std::string, AppVersion> app_versions_;
  std::vector<FilePtr> files_;
  std::shared_ptr<FileStamps> stamps_;
};

/// Nothing for a table yet to be made.
inline Snapshot::Since VersionOf(const SnapshotPtr& table) {
  return table ? std::optional(table->version()) : std::nullopt;
}

/// What a table, which may be null, records for an application. A negative version is none.
std::optional<std::int64_t> AppVersionOf(const SnapshotPtr& table, const std::string& app_id);

}  // namespace lakekey::table
