#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "delta/actions.h"
#include "delta/definition.h"
#include "delta/log.h"

namespace lakekey::delta {

struct Segment;
class Snapshot;
using SnapshotPtr = std::shared_ptr<const Snapshot>;

/// One version of a Delta table. Its id is its number, and the numbers count up from 0.
class Snapshot final : public table::Snapshot {
 public:
  /// The given version, or the latest. kNotFound if there is no such table or version.
  static SnapshotPtr Open(const LogPtr& log, std::optional<table::SnapshotId> version = {});
  /// The version that `commits` make of `base`, which is null for a table's first.
  static SnapshotPtr After(const LogPtr& log, const Snapshot* base,
                           std::span<const Commit> commits);
  /// The table that Export described.
  static SnapshotPtr Import(const LogPtr& log, std::string_view bytes);

  Version number() const { return version_.number(); }
  const LogPtr& log() const { return AsDelta(*definition_).log(); }
  /// The configuration of each live domain.
  const table::Properties& domains() const { return domains_; }
  /// ReadTombstones, as the log has them.
  std::vector<RemoveFile> ReadRemoves() const;
  /// Those of the last checkpoint up to this version.
  std::vector<Sidecar> ReadSidecars() const;

  std::int64_t sequence_number() const override { return number(); }
  std::vector<table::Tombstone> ReadTombstones() const override;
  std::string Export(std::span<const table::FilePtr> files) const override;
  std::optional<table::SnapshotId> Ancestor(std::int64_t steps) const override;
  std::optional<std::int64_t> CountCommitsSince(Since since) const override;
  std::vector<table::KeptVersion> ListVersions(Since since) const override;
  std::int64_t ReadStoredTime() const override;
  table::SnapshotPtr FindVersion(table::SnapshotId version) const override;
  table::Commit ReadCommit(table::SnapshotId version) const override;
  std::optional<std::int64_t> Fingerprint(table::SnapshotId version) const override;
  std::vector<table::Commit> ReadFeed(const Context& context, Since since) const override;
  table::NewCommits ReadNewCommits() const override;
  table::SnapshotPtr Reopen() const override;

 private:
  class Replay;
  // The commits since the last checkpoint, as they were listed when the table was opened.
  struct Listed {
    Version first = 0;
    Version last = -1;
    std::size_t digest = 0;
  };

  static SnapshotPtr Load(const LogPtr& log, const Segment& segment, const Snapshot* base);
  std::optional<LogListing> ListIfSameTable(Version from) const;
  std::optional<std::vector<Commit>> ReadFollowing() const;

  table::Properties domains_;
  std::optional<std::size_t> fingerprint_;
  Listed listed_;
};

/// For a version of a Delta table.
inline const Snapshot& AsDelta(const table::Snapshot& snapshot) {
  return static_cast<const Snapshot&>(snapshot);
}

}  // namespace lakekey::delta
