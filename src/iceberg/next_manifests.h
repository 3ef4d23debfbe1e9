// The manifests of a new snapshot: its parent's, with some files added and others taken out.

#pragma once

#include <memory>
#include <vector>

#include "iceberg/snapshot.h"
#include "table/committer.h"

namespace lakekey::iceberg {

/// The entries that a commit adds, and the live ones that it removes.
struct EntryChanges {
  std::vector<EntryPtr> added;
  std::vector<EntryPtr> removed;
};

/// `base` is null for a new table. `read` is the version that the proposal was staged on.
EntryChanges ChangesOf(const table::Proposal& proposal, const Snapshot* base, const Snapshot* read);

struct NextManifests {
  std::vector<ManifestPtr> kept;
  /// Complete, but for their paths, sizes and partition summaries.
  std::vector<std::shared_ptr<Manifest>> made;
  std::int64_t assigned_row_ids = 0;

  std::vector<ManifestPtr> All() const;
};

/// Assigns row ids from the snapshot's first_row_id, if it has one. With `merges`, small manifests
/// are joined in tiers, so that their number grows as the logarithm of the number of files.
NextManifests PlanManifests(const std::vector<ManifestPtr>& before, const EntryChanges& changes,
                            const SnapshotRecord& snapshot, bool merges);

}  // namespace lakekey::iceberg
