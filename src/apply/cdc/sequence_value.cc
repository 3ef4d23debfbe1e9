#include "apply/cdc/sequence_value.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <mutex>
#include <ranges>

#include "base/arrow_status.h"
#include "keys/encoding.h"
#include "types/batch.h"
#include "types/convert.h"

namespace lakekey::apply {
namespace {

// With a word in it, TextOrderCheck does not take the text for a number or a time of another
// format.
constexpr const char* kTextSuffix = "+next";

template <typename Scalar>
table::ScalarPtr NextNumber(const arrow::Scalar& scalar) {
  auto next = std::make_shared<Scalar>(static_cast<const Scalar&>(scalar));
  using Limits = std::numeric_limits<decltype(next->value)>;
  if (!(next->value < Limits::max())) return nullptr;
  if constexpr (Limits::is_integer) {
    ++next->value;
  } else {
    next->value = std::nextafter(next->value, Limits::max());
  }
  return next;
}

// Null if there is no next value.
table::ScalarPtr NextValue(const arrow::Scalar& value) {
  switch (value.is_valid ? value.type->id() : arrow::Type::NA) {
    case arrow::Type::INT8:
      return NextNumber<arrow::Int8Scalar>(value);
    case arrow::Type::INT16:
      return NextNumber<arrow::Int16Scalar>(value);
    case arrow::Type::INT32:
      return NextNumber<arrow::Int32Scalar>(value);
    case arrow::Type::INT64:
      return NextNumber<arrow::Int64Scalar>(value);
    case arrow::Type::FLOAT:
      return NextNumber<arrow::FloatScalar>(value);
    case arrow::Type::DOUBLE:
      return NextNumber<arrow::DoubleScalar>(value);
    case arrow::Type::DATE32:
      return NextNumber<arrow::Date32Scalar>(value);
    case arrow::Type::TIMESTAMP:
      return NextNumber<arrow::TimestampScalar>(value);
    case arrow::Type::STRING:
      return std::make_shared<arrow::StringScalar>(value.ToString() + kTextSuffix);
    case arrow::Type::DECIMAL128: {
      const arrow::Decimal128 next =
          static_cast<const arrow::Decimal128Scalar&>(value).value + arrow::Decimal128(1);
      if (!next.FitsInPrecision(static_cast<const arrow::DecimalType&>(*value.type).precision()))
        return nullptr;
      return std::make_shared<arrow::Decimal128Scalar>(next, value.type);
    }
    case arrow::Type::STRUCT: {
      std::vector<table::ScalarPtr> fields = static_cast<const arrow::StructScalar&>(value).value;
      for (table::ScalarPtr& field : fields | std::views::reverse) {
        const table::ScalarPtr next = NextValue(*field);
        if (!next) continue;
        field = next;
        return std::make_shared<arrow::StructScalar>(std::move(fields), value.type);
      }
      return nullptr;
    }
    default:
      return nullptr;
  }
}

}  // namespace

SequenceValue::SequenceValue(std::span<const ArrayPtr> columns, std::int64_t row) {
  for (const ArrayPtr& column : columns)
    parts_.push_back(Ok(types::Decode(column->Slice(row, 1))->GetScalar(0)));
  Encode();
}

void SequenceValue::Encode() {
  std::vector<ArrayPtr> columns;
  for (const table::ScalarPtr& part : parts_)
    columns.push_back(Ok(arrow::MakeArrayFromScalar(*part, 1)));
  bytes_ = keys::EncodedRows(columns, 1)[0];
}

std::optional<std::int64_t> SequenceValue::AsInteger() const {
  if (empty()) return std::nullopt;
  const ArrayPtr value = Ok(arrow::MakeArrayFromScalar(*parts_.front(), 1));
  return arrow::Int64Array(types::Convert(value, arrow::int64())->data())[0];
}

SequenceValue SequenceValue::Successor() const {
  SequenceValue successor = *this;
  for (table::ScalarPtr& part : successor.parts_ | std::views::reverse) {
    const table::ScalarPtr next = NextValue(*part);
    if (!next) continue;
    part = next;
    successor.Encode();
    break;
  }
  return successor;
}

SequenceValue GreatestSequence(
    const keys::Projection& columns, const RowSet& rows,
    const std::function<std::vector<ArrayPtr>(const BatchPtr&)>& parts_of) {
  std::mutex mutex;
  SequenceValue greatest;
  columns.ForEach(rows, "reading sequences", [&](const BatchPtr& batch, RowIds /*rows*/) {
    const std::vector<ArrayPtr> parts = parts_of ? parts_of(batch) : batch->columns();
    const std::int64_t count = parts.front()->length();
    const keys::EncodedRows sequences(parts, count);
    std::int64_t best = 0;
    for (std::int64_t row = 1; row < count; ++row) {
      if (sequences[row] > sequences[best]) best = row;
    }
    const std::scoped_lock lock(mutex);
    if (sequences[best] > greatest.bytes()) greatest = {parts, best};
  });
  return greatest;
}

}  // namespace lakekey::apply
