#pragma once

#include <cstdint>
#include <string>
#include <unordered_set>
#include <vector>

#include "storage/storage.h"
#include "table/snapshot.h"

namespace lakekey::table {

/// For a vacuum: the files of kProgressFolder, no newer than `cutoff_ms`, that no version needs
/// which can still be restored. `kept` has the names of the data files that the vacuum spares.
std::vector<storage::Entry> FindDeadSegments(const Context& context, const Snapshot& table,
                                             const std::unordered_set<std::string>& kept,
                                             std::int64_t cutoff_ms);

}  // namespace lakekey::table
