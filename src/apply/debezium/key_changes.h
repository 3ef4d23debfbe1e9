// A change of key is a delete and an upsert at one place in the log. The upsert, the heir, has
// placeholders for the large values that the row had under its old key.

#pragma once

#include <functional>

#include "apply/cdc/appliers.h"
#include "apply/cdc/key_partitions.h"
#include "apply/debezium/position.h"

namespace lakekey::apply::debezium {

/// Visits the rows that have a position, one at a time.
void ForEachPosition(const Context& context, const types::RowSource& source, const RowSet& rows,
                     const std::function<void(RowId, const Position&)>& visit);

/// The events `heirs`, with the hidden state's columns and with the values of their old keys. One
/// whose delete is found no longer has Position::inherits.
KeyPartitions::Partition InheritValues(Targets& targets, const Events& events, const RowSet& heirs);

}  // namespace lakekey::apply::debezium
