// What lakekey records in a snapshot's summary.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "iceberg/metadata.h"
#include "table/snapshot.h"

namespace lakekey::iceberg {

/// Commit::writer is this key's value, which for lakekey is table::kWriterName.
inline constexpr const char* kEngineKey = "engine-name";
inline constexpr const char* kTransactionKey = "lakekey.transaction";
/// Commit::operation, where it says more than Iceberg's four.
inline constexpr const char* kOperationKey = "lakekey.operation";
inline constexpr std::string_view kParameterPrefix = "lakekey.parameter.";
inline constexpr std::string_view kMetricPrefix = "lakekey.metric.";
/// The id of the snapshot that a restore went back to.
inline constexpr const char* kRestoredKey = "lakekey.restored";
/// The id of the snapshot whose place a restore took. Its parent is the one that it went back to.
inline constexpr const char* kFollowsKey = "lakekey.follows";
/// Present if the commit also changed the schema, the partitioning or a property.
inline constexpr const char* kRedefinesKey = "lakekey.redefines";
/// Present if the commit changed no row, though its operation is not "replace".
inline constexpr const char* kSameRowsKey = "lakekey.sameRows";
/// All application versions, from a commit that sets any. In the summary they go back with a
/// rollback. The table's property of the same name outlasts the snapshot's expiry.
inline constexpr const char* kAppsKey = "lakekey.apps";

using AppVersions = std::map<std::string, table::AppVersion>;

std::optional<std::string> FindInSummary(const SnapshotRecord& snapshot, std::string_view key);

/// The snapshot that the table had before this one: its parent, except after a restore.
std::optional<std::int64_t> PredecessorOf(const Metadata& metadata, const SnapshotRecord& snapshot);

/// For the commit with that sequence number.
std::string EncodeAppVersions(const AppVersions& apps, std::int64_t sequence_number);
AppVersions AppVersionsInProperty(const Metadata& metadata);
/// As of a snapshot, which is null for a table that has none.
AppVersions AppVersionsAt(const Metadata& metadata, const SnapshotRecord* snapshot);

/// The commit, without its files.
table::Commit Describe(const Metadata& metadata, const SnapshotRecord& snapshot);

}  // namespace lakekey::iceberg
