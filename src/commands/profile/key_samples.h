#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "types/row_source.h"

namespace lakekey::profile {

/// Positions in a list of columns, in ascending order.
using Combination = std::vector<std::size_t>;

/// Estimates from a hash-based sample of a combination's keys. All rows of a sampled key are in the
/// sample, so it sees duplicates that a sample of rows would miss.
struct KeySample {
  double distinct = 0;      ///< Estimated distinct keys, with NULL as a value.
  double max_distinct = 0;  ///< An upper bound, wrong less than once in a million times.
  std::int64_t nulls = 0;   ///< The NULL count of the column that has the most.
  bool repeats = false;     ///< A key was seen twice.
};

/// Reads the rows once for as many combinations as fit in memory.
std::vector<KeySample> SampleKeys(const Context& context, const types::RowSource& source,
                                  const RowSet& rows, std::span<const std::string> columns,
                                  std::span<const Combination> combinations);

}  // namespace lakekey::profile
