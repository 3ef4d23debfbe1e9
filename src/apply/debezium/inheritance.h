#pragma once

#include <cstdint>
#include <vector>

#include "apply/cdc_declaration.h"
#include "apply/debezium/timeline.h"

namespace lakekey::apply::debezium {

/// The `heirs` among `events`, each with the large values that its row had under its old key.
/// `events` has the hidden state's columns, and all events of the old and the new keys: first the
/// stored ones, and from `first_new` on the new ones in their order of arrival.
BatchPtr Inherit(const Ordering& ordering, const CdcDeclaration& declaration,
                 const BatchPtr& events, std::int64_t first_new,
                 const std::vector<std::int32_t>& heirs, const Timeline::PlaceOf& place_of);

}  // namespace lakekey::apply::debezium
