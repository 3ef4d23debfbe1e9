#pragma once

#include "base/context.h"
#include "lakekey/cdc.h"

namespace lakekey::io {
class KafkaSession;
}

namespace lakekey::cdc {

/// One commit to one table, which is retried after a lost race: of the pending events or, with
/// `purge`, of the erasure. `kafka` is null unless the events are of a topic.
MergeReport ApplyBatch(const Context& context, const CdcOptions& options, io::KafkaSession* kafka,
                       bool purge = false);

void AddBatch(MergeReport& total, const MergeReport& batch);

}  // namespace lakekey::cdc
