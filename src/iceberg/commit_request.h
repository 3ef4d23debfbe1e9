// The requirements and updates of the REST catalog's API.

#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "iceberg/metadata.h"

namespace lakekey::iceberg {

/// Turns `before` into `after`, which has one more snapshot, unless a rival has moved the `branch`
/// or changed what the files depend on. With `creates`, no table is there yet.
std::string CommitRequest(const Metadata& before, const Metadata& after,
                          const SnapshotRecord& snapshot, const std::string& branch, bool creates);

/// Removes references and snapshots, unless any reference of the table has moved.
std::string ExpiryRequest(const Metadata& table, const std::set<std::string>& refs,
                          const std::set<std::int64_t>& snapshots);

}  // namespace lakekey::iceberg
