#pragma once

#include "apply/quarantine.h"
#include "base/context.h"
#include "lakekey/dedup.h"

namespace lakekey::dedup {

/// Refuses a source that is not the latest version of a Delta table.
table::SnapshotPtr OpenLatest(const Context& context, const Source& source);
table::Operation DescribeDedup(const DedupReport& report, const std::string& where);

/// Removes the losers from a Delta table in one commit. `quarantine` may be null.
DedupReport DedupInPlace(const Context& context, const DedupOptions& given,
                         apply::Quarantine* quarantine);

}  // namespace lakekey::dedup
