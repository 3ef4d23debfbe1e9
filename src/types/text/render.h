#pragma once

#include <cstdint>

#include "types/arrow_fwd.h"

namespace lakekey::types {

enum class JsonDecimals : std::uint8_t { kNumbers, kStrings };

/// The values of any array as a utf8 array, with nested ones as JSON. NULL stays NULL.
ArrayPtr RenderText(const ArrayPtr& array);
/// The values of any array as a utf8 array of JSON. NULL stays NULL.
ArrayPtr RenderJson(const ArrayPtr& array, JsonDecimals decimals);
/// As RenderJson, for a column whose field may be marked as JSON already.
ArrayPtr RenderJson(const ArrayPtr& array, const arrow::Field& field, JsonDecimals decimals);

/// RenderText for an array that is neither nested nor encoded.
ArrayPtr RenderScalars(const ArrayPtr& array);

}  // namespace lakekey::types
