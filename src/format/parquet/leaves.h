#pragma once

#include <functional>

#include "types/arrow_fwd.h"

namespace lakekey::format {

/// Visits the arrays that Parquet stores as the leaf columns of `array`, in the file's order. Of a
/// dictionary array it visits the entries.
void ForEachLeaf(const arrow::Array& array, const std::function<void(const arrow::Array&)>& visit);

}  // namespace lakekey::format
