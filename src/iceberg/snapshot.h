#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/ancestry.h"
#include "iceberg/definition.h"
#include "iceberg/manifest.h"
#include "table/snapshot.h"

namespace lakekey::iceberg {

class Snapshot;
using SnapshotPtr = std::shared_ptr<const Snapshot>;

/// One snapshot of an Iceberg table. A table that has none has the version kNoSnapshot, which is
/// no commit: what came since it is what came since the start.
class Snapshot final : public table::Snapshot {
 public:
  /// The given snapshot, or the one that the home's ref names. kNotFound if there is none. A branch
  /// has the current schema; a tag or a given snapshot has the schema of its time.
  static SnapshotPtr Open(const HomePtr& home, MetadataPtr metadata,
                          std::optional<table::SnapshotId> version = {});
  /// What Open would give for later metadata, for the cost of the manifests that neither `base`
  /// nor `written` has. It shares the stamps() of `base`, which may be null. If `written` is given,
  /// it is the snapshot's whole list, and nothing is read.
  static SnapshotPtr After(const HomePtr& home, const Snapshot* base, MetadataPtr metadata,
                           std::optional<std::vector<ManifestPtr>> written = {});
  /// The table that Export described.
  static SnapshotPtr Import(const HomePtr& home, std::string_view bytes);

  const HomePtr& home() const { return AsIceberg(*definition_).home(); }
  const MetadataPtr& metadata() const { return metadata_; }
  /// Null for kNoSnapshot, and for an expired parent that FindVersion has rebuilt.
  const SnapshotRecord* record() const { return metadata_->FindSnapshot(version_.number()); }
  /// In the order of the manifest list.
  const std::vector<ManifestPtr>& manifests() const { return manifests_; }
  /// The manifest list of any snapshot in metadata().
  std::vector<ManifestFile> ReadManifestList(const SnapshotRecord& snapshot) const;
  /// Those manifests. The ones that this snapshot has are not read again.
  std::vector<ManifestPtr> ReadManifests(std::vector<ManifestFile> files) const;
  /// ReadNewCommits, for metadata that has been loaded.
  table::NewCommits CommitsUpTo(MetadataPtr metadata) const;

  std::int64_t sequence_number() const override;
  std::vector<table::Tombstone> ReadTombstones() const override;
  std::string Export(std::span<const table::FilePtr> files) const override;
  std::optional<table::SnapshotId> Ancestor(std::int64_t steps) const override;
  std::optional<std::int64_t> CountCommitsSince(Since since) const override;
  std::vector<table::KeptVersion> ListVersions(Since since) const override;
  std::int64_t ReadStoredTime() const override;
  table::SnapshotPtr FindVersion(table::SnapshotId version) const override;
  table::Commit ReadCommit(table::SnapshotId version) const override;
  table::Commit DescribeCommit(table::SnapshotId version) const override;
  table::SnapshotPtr ReachedFrom(table::SnapshotId version) const override;
  std::optional<std::int64_t> Fingerprint(table::SnapshotId version) const override;
  table::NewCommits ReadNewCommits() const override;
  table::SnapshotPtr Reopen() const override;
  std::shared_ptr<table::Upkeep> NewUpkeep(const Context& context) const override;

 private:
  // The live entries of a snapshot, or of some of its data manifests.
  struct Contents {
    std::vector<EntryPtr> data;
    std::vector<EntryPtr> deletes;

    void Add(const EntryPtr& entry) {
      (entry->content == Content::kData ? data : deletes).push_back(entry);
    }
    void Add(std::span<const ManifestPtr> manifests);
    // In input order, as `known` is. One of those that is still right keeps what it has read.
    std::vector<table::FilePtr> Files(const DefinitionPtr& definition,
                                      std::span<const table::FilePtr> known = {}) const;
  };

  static std::shared_ptr<Snapshot> Make(const HomePtr& home, const Snapshot* base,
                                        MetadataPtr metadata,
                                        std::optional<table::SnapshotId> version,
                                        std::optional<std::vector<ManifestPtr>> written = {});
  Contents ContentsBefore(const SnapshotRecord& snapshot,
                          std::span<const ManifestPtr> manifests) const;

  MetadataPtr metadata_;
  std::vector<ManifestPtr> manifests_;
  Ancestry ancestry_;
  bool is_detached_ = false;  // It is not what its ref gives under metadata_.
};

/// For a version of an Iceberg table.
inline const Snapshot& AsIceberg(const table::Snapshot& snapshot) {
  return static_cast<const Snapshot&>(snapshot);
}

}  // namespace lakekey::iceberg
