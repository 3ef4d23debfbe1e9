#pragma once

#include <cstdint>
#include <optional>

#include "base/context.h"
#include "table/transaction.h"

namespace lakekey::apply {

/// Verifies each job's progress against the history, while there still is one, and records it anew
/// in `transaction`. A job whose progress is already in doubt is left to refuse. `state` is what
/// cdc is to record of its hidden state.
void RecordJobs(const Context& context, const table::SnapshotPtr& table,
                std::optional<std::int64_t> state, table::Transaction& transaction);

}  // namespace lakekey::apply
