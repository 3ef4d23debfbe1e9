// The hidden state, and a history's starts and ends, are in the order of the table's sequence. An
// event keeps its own sequence, such as its LSN, wherever that agrees with the order in which the
// events of its key happened. Otherwise it gets the next one after the event before it.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "apply/debezium/timeline.h"

namespace lakekey::apply::debezium {

struct Sequenced {
  /// The stored events as they were, and then those to add, so that sequence and arrival give their
  /// order. A stored event that has to move is among those again.
  BatchPtr events;
  /// The stored events that have moved, or that a truncate removes.
  std::vector<std::int32_t> withdrawn;
  std::int64_t unchanged = 0;
  std::int64_t stale = 0;
};

/// `events` has the hidden state's columns: first every stored event of its keys, then from
/// `first_new` on the new ones in their order of arrival.
Sequenced Sequence(const Ordering& ordering, const std::vector<std::string>& key,
                   const BatchPtr& events, std::int64_t first_new,
                   const Timeline::PlaceOf& place_of);

}  // namespace lakekey::apply::debezium
