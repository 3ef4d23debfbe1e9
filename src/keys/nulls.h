#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "keys/projection.h"

namespace lakekey::keys {

/// Whether any of the columns is NULL at that position.
bool HasNull(std::span<const ArrayPtr> columns, std::int64_t position);
bool MayHaveNulls(std::span<const ArrayPtr> columns);
/// HasNull for each of the `rows`, as a byte, after adding those that have one to `null_keys`.
/// Empty if none has.
std::vector<std::uint8_t> FindNulls(std::span<const ArrayPtr> columns, RowIds rows,
                                    RowSet& null_keys);

/// Removes from `rows`, and returns, the rows with a NULL in any column (or with `all`, in all).
RowSet TakeNulls(const Projection& columns, RowSet& rows, bool all);

}  // namespace lakekey::keys
