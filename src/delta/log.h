#pragma once

// The files in _delta_log, and the paths that they hold.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <functional>
#include <mutex>
#include "delta/actions.h"

namespace lakekey::delta {

inline constexpr const char* kLogFolder = "_delta_log";

struct Commit {
  Version version = 0;
  Actions actions;
  /// Tells this commit from one of the same version in a table that took this one's place.
  std::size_t fingerprint = 0;
};

struct LogListing {
  std::map<Version, std::int64_t> commits;  ///< Each one's modification time, in milliseconds.
  std::map<Version, std::vector<std::string>> checkpoints;  ///< The paths of each complete one.
  std::set<Version> checksums;                              ///< The versions that have a .crc file.
};

/// The catalog's account of a catalog-managed table. No later version counts.
struct RatifiedCommits {
  Version latest = -1;
  struct File {
    std::string name;  ///< In _delta_log/_staged_commits.
    std::int64_t modified_ms = 0;
  };
  /// By version: those that may not have been published in the log's folder yet.
  std::map<Version, File> staged;
  std::set<table::Maintenance> allowed;
};

/// The log of one table. A catalog that has a say in it overrides the virtual methods. Threads may
/// share it.
class Log : public std::enable_shared_from_this<Log> {
 public:
  explicit Log(std::string table) : table_(std::move(table)) {}
  virtual ~Log() = default;

  const std::string& table() const { return table_; }

  /// Whether it has a commit or a checkpoint.
  bool Exists() const;
  /// `before_listing` runs once the catalog has been asked, and can start reads to go alongside.
  LogListing List(Version from = 0, const std::function<void()>& before_listing = {}) const;
  /// The version that _last_checkpoint names, or 0.
  Version CheckpointHint() const;

  /// The file that holds a commit, as of the last listing: published, or only staged.
  std::string FileOf(Version version) const;
  bool Has(Version version) const;
  std::string ReadText(Version version) const;
  Commit Read(Version version) const;

  /// Adds the next version to what the catalog last said. A file without a name is published.
  void NoteRatified(Version version, const RatifiedCommits::File& file) const;
  /// As the catalog last said.
  bool Allows(table::Maintenance work) const;

  /// Whether the catalog, and not the log's folder, says which commits count.
  virtual bool IsCatalogManaged() const { return false; }
  /// Refuses a table that the catalog does not let lakekey write.
  virtual void RequireWritable() const {}
  /// By default, one that puts each commit into the log's folder if its version is absent.
  virtual std::unique_ptr<table::Committer> NewCommitter(const Context& context,
                                                         const table::SnapshotPtr& base) const;

 protected:
  /// Called before each listing. Nothing unless the table is catalog-managed.
  virtual std::optional<RatifiedCommits> AskCatalog() const { return std::nullopt; }

 private:
  bool IsUnratified(Version version) const;

  std::string table_;
  mutable std::mutex mutex_;
  mutable std::optional<RatifiedCommits> ratified_;
};
using LogPtr = std::shared_ptr<const Log>;

std::string LogPath(std::string_view table, std::string_view name);
std::string CommitPath(std::string_view table, Version version);
std::string StagedCommitPath(std::string_view table, std::string_view name);
Commit ParseCommit(const std::string& table, Version version, std::string_view text);

/// The commit as any format would describe it.
table::Commit Describe(const Commit& commit);

/// The storage path for a URI in the log, which may be relative to `folder`.
std::string ResolvePath(std::string_view folder, std::string_view uri);

}  // namespace lakekey::delta
