#pragma once

#include "keys/projection.h"

namespace lakekey::keys {

/// Whether any of the columns is NULL at that position.
bool HasNull(std::span<const ArrayPtr> columns, std::int64_t position);
bool MayHaveNulls(std::span<const ArrayPtr> columns);

/// Removes from `rows`, and returns, the rows with a NULL in any column (or with `all`, in all).
RowSet TakeNulls(const Projection& columns, RowSet& rows, bool all);

}  // namespace lakekey::keys
