#pragma once

#include <memory>

#include "base/context.h"
#include "iceberg/snapshot.h"
#include "table/history.h"

namespace lakekey::iceberg {

/// See catalog::OpenHistory.
std::unique_ptr<table::History> OpenHistory(const Context& context, SnapshotPtr version);

}  // namespace lakekey::iceberg
