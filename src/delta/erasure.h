#pragma once

#include <memory>

#include "base/context.h"
#include "delta/snapshot.h"
#include "table/history.h"

namespace lakekey::delta {

/// See catalog::OpenHistory.
std::unique_ptr<table::History> OpenHistory(const Context& context, SnapshotPtr version);

}  // namespace lakekey::delta
