#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/row_set.h"
#include "types/arrow_fwd.h"

namespace lakekey::types {

std::int64_t RowCount(const BatchPtr& batch);
/// The memory that the batch keeps alive.
std::int64_t ByteCount(const BatchPtr& batch);

/// A batch whose fields take the arrays' types, where those are dictionary-encoded.
BatchPtr MakeBatch(const SchemaPtr& schema, std::int64_t rows, std::vector<ArrayPtr> columns);

/// The values of a dictionary-encoded array; any other array as it is.
ArrayPtr Decode(const ArrayPtr& array);

BatchPtr TakeRows(const BatchPtr& batch, std::span<const std::int32_t> positions);
/// The batches end to end, with exactly the types of `schema`.
BatchPtr Concatenate(const SchemaPtr& schema, std::span<const BatchPtr> batches);

}  // namespace lakekey::types
