#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "base/row_set.h"
#include "keys/projection.h"

// UUIDs as text in their usual spelling, with 32 lower-case digits and four dashes. Two such texts
// are equal exactly when their 128 bits are, and none equals any other text.
namespace lakekey::keys {

struct UuidWords {
  std::uint64_t first;
  std::uint64_t second;
};

bool IsOneText(const arrow::Schema& key);
/// Whether each value of a column of text is NULL or such a UUID.
bool HoldsOnlyUuids(const ArrayPtr& column);

using UuidVisitor =
    std::function<void(std::span<const UuidWords> words, RowIds rows, std::size_t worker)>;

/// Visits the UUIDs of `rows` in parallel, for a key that IsOneText. NULLs go to `null_keys`
/// instead, and other texts to `others`.
void ForEachUuid(const Projection& key, const RowSet& rows, RowSet& null_keys, RowSet& others,
                 const UuidVisitor& visit);

}  // namespace lakekey::keys
