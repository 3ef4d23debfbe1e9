// What a proposal makes of a table's metadata. None of this reads or writes anything.

#pragma once

#include <cstdint>
#include <memory>

#include "iceberg/next_manifests.h"

namespace lakekey::iceberg {

/// In a summary: JSON with the earlier value, or null, of each property that the commit changed.
inline constexpr const char* kEarlierPropertiesKey = "lakekey.earlierProperties";

/// Where a commit starts.
struct CommitBase {
  const Snapshot* snapshot = nullptr;  ///< Null for a new table.
  const Snapshot* read = nullptr;      ///< The version that the proposal was staged on.
  MetadataPtr metadata;                ///< It may be later than the snapshot's.
};

struct NextVersion {
  std::shared_ptr<Metadata> metadata;
  SnapshotRecord* record = nullptr;  ///< In `metadata`.
  NextManifests manifests;
};

/// The paths of the new manifests and of their list start with `prefix`.
NextVersion PlanVersion(const CommitBase& base, const table::Proposal& proposal,
                        std::int64_t snapshot_id, const std::string& prefix, bool merges_manifests);

}  // namespace lakekey::iceberg
