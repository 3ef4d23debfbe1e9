// A change of key is a delete and an upsert at one place in the log. The upsert, the heir, has
// placeholders for the large values that the row had under its old key.

#pragma once

#include "apply/cdc/appliers.h"
#include "apply/cdc/key_partitions.h"

namespace lakekey::apply::debezium {

/// The events `heirs`, with the hidden state's columns and with the values of their old keys. One
/// whose delete is found no longer has Position::inherits.
KeyPartitions::Partition InheritValues(Targets& targets, const Events& events, const RowSet& heirs);

}  // namespace lakekey::apply::debezium
