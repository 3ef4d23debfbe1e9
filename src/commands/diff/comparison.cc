#include "commands/diff/comparison.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/arrow_status.h"
#include "types/batch.h"

namespace lakekey::diff {

Changes::Changes(Both<RowId> sizes, std::size_t columns, std::size_t examples)
    : deleted(RowSet::Sparse(sizes[kBefore])),
      inserted(RowSet::Sparse(sizes[kAfter])),
      updated(RowSet::Sparse(sizes[kAfter])),
      examples_(examples),
      column_counts_(columns) {}

void Changes::AddUpdates(const std::vector<std::vector<std::int32_t>>& changed, RowIds rows,
                         const std::function<RowId(std::int32_t)>& row_before) {
  if (std::ranges::all_of(changed, [](const auto& positions) { return positions.empty(); })) return;
  std::vector<std::uint8_t> is_updated(rows.size());
  for (const auto& positions : changed) {
    for (const std::int32_t position : positions) is_updated[position] = 1;
  }
  updated.AddWhere(rows, [&](std::size_t i) { return is_updated[i] != 0; });

  const std::scoped_lock lock(mutex_);
  for (std::size_t i = 0; i < changed.size(); ++i) column_counts_[i] += std::ssize(changed[i]);
  for (std::int32_t at = 0; at < std::ssize(rows) && examples_ > 0; ++at) {
    const bool is_full = first_updates_.size() == examples_;
    if (is_updated[at] == 0 || (is_full && rows[at] > first_updates_.rbegin()->first)) continue;
    if (is_full) first_updates_.erase(std::prev(first_updates_.end()));
    Update& update = first_updates_[rows[at]] = {row_before(at)};
    for (std::size_t i = 0; i < changed.size(); ++i) {
      if (std::ranges::binary_search(changed[i], at)) update.columns.push_back(i);
    }
  }
}

Comparison::Comparison(const Context& context, const Both<io::Input>& inputs,
                       const Columns& columns)
    : context_(context), columns_(columns) {
  for (const std::size_t side : kSides) {
    const types::RowSource& source = *inputs[side].rows;
    keys_[side] = std::make_unique<keys::Projection>(context, source, columns.KeyTerms(side));
    values_[side] = std::make_unique<keys::Projection>(context, source, columns.AllTerms(side));
    arrow::FieldVector fields;
    auto next = values_[side]->schema()->fields().begin();
    for (const ColumnPair& pair : columns.pairs) {
      const bool is_absent = pair.terms[side].text.empty();
      fields.push_back(arrow::field("", is_absent ? arrow::null() : (*next++)->type()));
    }
    fields.push_back(arrow::field("", arrow::int64()));
    schemas_[side] = arrow::schema(std::move(fields));
  }
}

void Comparison::Read(std::size_t side, std::size_t part, const RowSet& wanted,
                      const Visitor& visit) const {
  values_[side]->ReadPart(part, wanted, [&](const BatchPtr& read, RowIds rows) {
    std::vector<ArrayPtr> arrays;
    int next = 0;
    for (const ColumnPair& pair : columns_.pairs) {
      arrays.push_back(pair.terms[side].text.empty()
                           ? std::make_shared<arrow::NullArray>(read->num_rows())
                           : read->column(next++));
    }
    arrow::Int64Builder numbers;
    Ok(numbers.AppendValues(rows.data(), std::ssize(rows)));
    arrays.push_back(Ok(numbers.Finish()));
    const BatchPtr batch = types::MakeBatch(schemas_[side], read->num_rows(), std::move(arrays));
    for (std::int64_t first = 0; first < batch->num_rows(); first += kMaxBatchRows)
      visit(batch->num_rows() > kMaxBatchRows ? batch->Slice(first, kMaxBatchRows) : batch);
  });
}

RowIds RowsOf(const BatchPtr& batch) {
  return {batch->column_data().back()->GetValues<RowId>(1),
          static_cast<std::size_t>(batch->num_rows())};
}

}  // namespace lakekey::diff
