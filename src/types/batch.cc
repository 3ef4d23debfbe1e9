#include "types/batch.h"

#include <arrow/array/array_dict.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <utility>

#include "base/arrow_status.h"

namespace lakekey::types {
namespace {

// Arrow's Take has no kernel for string and binary views, at any depth. Slices serve every type.
ArrayPtr TakeBySlices(const arrow::Array& array, std::span<const std::int32_t> positions) {
  std::vector<ArrayPtr> runs = {array.Slice(0, 0)};
  for (std::size_t begin = 0, end = 0; begin < positions.size(); begin = end) {
    for (++end; end < positions.size() && positions[end] == positions[end - 1] + 1;) ++end;
    runs.push_back(array.Slice(positions[begin], static_cast<std::int64_t>(end - begin)));
  }
  return Ok(arrow::Concatenate(runs));
}

}  // namespace

std::int64_t RowCount(const BatchPtr& batch) { return batch->num_rows(); }

std::int64_t ByteCount(const BatchPtr& batch) { return arrow::util::TotalBufferSize(*batch); }

BatchPtr MakeBatch(const SchemaPtr& schema, std::int64_t rows, std::vector<ArrayPtr> columns) {
  arrow::FieldVector fields = schema->fields();
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (columns[i]->type_id() != fields[i]->type()->id()) {
      fields[i] = fields[i]->WithType(columns[i]->type());
    }
  }
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields), schema->metadata()), rows,
                                  std::move(columns));
}

ArrayPtr Decode(const ArrayPtr& array) {
  if (array->type_id() != arrow::Type::DICTIONARY) return array;
  const auto& encoded = static_cast<const arrow::DictionaryArray&>(*array);
  return Ok(arrow::compute::Take(*encoded.dictionary(), *encoded.indices()));
}

BatchPtr TakeRows(const BatchPtr& batch, std::span<const std::int32_t> positions) {
  const arrow::Int32Array indices(std::ssize(positions),
                                  arrow::Buffer::Wrap(positions.data(), positions.size()));
  std::vector<ArrayPtr> columns;
  for (const ArrayPtr& column : batch->columns()) {
    auto taken =
        arrow::compute::Take(*column, indices, arrow::compute::TakeOptions::NoBoundsCheck());
    columns.push_back(taken.status().IsNotImplemented() ? TakeBySlices(*column, positions)
                                                        : Ok(std::move(taken)));
  }
  return arrow::RecordBatch::Make(batch->schema(), indices.length(), std::move(columns));
}

BatchPtr Concatenate(const SchemaPtr& schema, std::span<const BatchPtr> batches) {
  std::int64_t rows = 0;
  for (const BatchPtr& batch : batches) rows += batch->num_rows();
  std::vector<ArrayPtr> columns;
  for (int i = 0; i < schema->num_fields(); ++i) {
    const TypePtr& type = schema->field(i)->type();
    std::vector<ArrayPtr> pieces;
    for (const BatchPtr& batch : batches) {
      pieces.push_back(type->id() == arrow::Type::DICTIONARY ? batch->column(i)
                                                             : Decode(batch->column(i)));
    }
    // MakeEmptyArray fails on an extension type inside a list or struct.
    if (pieces.empty()) pieces.push_back(Ok(arrow::MakeArrayOfNull(type, 0)));
    columns.push_back(pieces.size() == 1 ? pieces.front() : Ok(arrow::Concatenate(pieces)));
  }
  return arrow::RecordBatch::Make(schema, rows, std::move(columns));
}

}  // namespace lakekey::types
