// Runs and row copies hold keys and values as they are, so they must not outlast those rows.
#pragma once

#include <vector>

#include "index/cache_dir.h"

namespace lakekey::index {

/// Every cached file of a table, in its folder and in the user's.
std::vector<CacheFile> ListAllCacheFiles(const Context& context, const table::Definition& table);

/// The runs in those folders that have entries of a data file which is no longer live. For a vacuum
/// that `deletes_data`, also the proofs, if they may name a partition by its key.
std::vector<CacheFile> FindCopiesOfRemovedFiles(const Context& context,
                                                const table::Snapshot& table, bool deletes_data);

/// The cached results of `audit`, which hold values of any table of any lake.
std::vector<CacheFile> ListAuditCache();

}  // namespace lakekey::index
