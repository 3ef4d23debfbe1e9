#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "types/arrow_fwd.h"

namespace lakekey::apply {

/// Visits the rows of each key of a batch, in ascending order. The keys come in the order of their
/// first rows, which keeps the input's order and reads the columns front to back. `visit` may
/// change its argument.
void ForEachKey(const arrow::RecordBatch& batch, const std::vector<std::string>& key,
                const std::function<void(std::vector<std::int32_t>& rows)>& visit);

}  // namespace lakekey::apply
