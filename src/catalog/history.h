#pragma once

#include <memory>

#include "base/context.h"
#include "table/history.h"

namespace lakekey::catalog {

/// The history up to a version, in its table's format. This reads nothing. It borrows the context.
std::unique_ptr<table::History> OpenHistory(const Context& context,
                                            const table::SnapshotPtr& version);

}  // namespace lakekey::catalog
