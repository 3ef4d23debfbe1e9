#include "keys/nulls.h"

#include <arrow/array/array_dict.h>
#include <arrow/record_batch.h>

#include <algorithm>

namespace lakekey::keys {

bool MayHaveNulls(std::span<const ArrayPtr> columns) {
  return std::ranges::any_of(
      columns, [](const ArrayPtr& column) { return column->ComputeLogicalNullCount() > 0; });
}

bool HasNull(std::span<const ArrayPtr> columns, std::int64_t position) {
  return std::ranges::any_of(columns, [&](const ArrayPtr& column) {
    if (column->IsNull(position)) return true;
    if (column->type_id() != arrow::Type::DICTIONARY) return false;
    const auto& encoded = static_cast<const arrow::DictionaryArray&>(*column);
    return encoded.dictionary()->IsNull(encoded.GetValueIndex(position));
  });
}

RowSet TakeNulls(const Projection& columns, RowSet& rows, bool all) {
  RowSet nulls(rows.size());
  columns.ForEach(rows, "looking for NULLs", [&](const BatchPtr& batch, RowIds ids) {
    if (!MayHaveNulls(batch->columns())) return;
    for (std::int64_t i = 0; i < batch->num_rows(); ++i) {
      const auto is_null = [&](const ArrayPtr& column) { return HasNull({&column, 1}, i); };
      if (all ? std::ranges::all_of(batch->columns(), is_null)
              : std::ranges::any_of(batch->columns(), is_null))
        nulls.Add(ids[i]);
    }
  });
  rows.RemoveAll(nulls);
  return nulls;
}

}  // namespace lakekey::keys
