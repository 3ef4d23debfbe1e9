#include "keys/nulls.h"

#include <arrow/array/array_dict.h>
#include <arrow/record_batch.h>
#include <arrow/util/bit_util.h>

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

std::vector<std::uint8_t> FindNulls(std::span<const ArrayPtr> columns, RowIds rows,
                                    RowSet& null_keys) {
  std::vector<std::uint8_t> flags;
  for (const ArrayPtr& column : columns) {
    const std::int64_t nulls = column->ComputeLogicalNullCount();
    if (nulls == 0) continue;
    flags.resize(rows.size());
    std::uint8_t* flag = flags.data();
    const std::uint8_t* validity = column->null_bitmap_data();
    const std::int64_t offset = column->offset();
    const bool is_in_bitmap = validity != nullptr && nulls == column->null_count();
    for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
      flag[i] |= static_cast<std::uint8_t>(
          is_in_bitmap ? !arrow::bit_util::GetBit(validity, offset + i) : HasNull({&column, 1}, i));
    }
  }
  if (!flags.empty()) null_keys.AddWhere(rows, [&](std::size_t i) { return flags[i]; });
  return flags;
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
