#include "table/file_bounds.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_base.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/scalar.h>
#include <arrow/type_traits.h>
#include <algorithm>
#include <functional>

#include "base/arrow_status.h"
#include "base/text.h"
#include "table/stored.h"
#include "types/convert.h"
#include "types/text/render.h"

namespace lakekey::table {
namespace {

std::size_t ColumnIn(const TableSource& source, const std::string& column) {
  return RequireName(source.column_names(), column, source.name());
}

ColumnBounds BoundsIn(const DataFile& file, const Definition& table, std::size_t column) {
  const Field& field = table.columns()[column];
  const ScalarPtr value = table.IsPartitionColumn(column) ? file.PartitionValue(field, table.path())
                                                          : file.Constant(field);
  return value ? ColumnBounds{value, value, value->is_valid, !value->is_valid} : file.Bounds(field);
}

FileBounds CollectBounds(const TableSource& source, std::size_t column) {
  const Definition& table = *source.definition();
  const auto lower = Ok(arrow::MakeBuilder(table.columns()[column].type));
  const auto upper = Ok(arrow::MakeBuilder(table.columns()[column].type));
  for (const FilePtr& file : source.data_files()) {
    const ColumnBounds bounds = BoundsIn(*file, table, column);
    Ok(bounds.lower ? lower->AppendScalar(*bounds.lower) : lower->AppendNull());
    Ok(bounds.upper ? upper->AppendScalar(*bounds.upper) : upper->AppendNull());
  }
  return {Ok(lower->Finish()), Ok(upper->Finish())};
}

ArrayPtr TestFiles(const TableSource& source, const std::function<bool(const DataFile&)>& test) {
  arrow::BooleanBuilder passes;
  for (const FilePtr& file : source.data_files()) Ok(passes.Append(test(*file)));
  return Ok(passes.Finish());
}

}  // namespace

ArrayPtr MayHaveNulls(const TableSource& source, const std::string& column) {
  return TestFiles(source, [&, at = ColumnIn(source, column)](const DataFile& file) {
    return !BoundsIn(file, *source.definition(), at).has_no_nulls;
  });
}

ArrayPtr MayHaveValues(const TableSource& source, const std::string& column) {
  return TestFiles(source, [&, at = ColumnIn(source, column)](const DataFile& file) {
    return !BoundsIn(file, *source.definition(), at).has_only_nulls;
  });
}

ArrayPtr MayHold(const TableSource& source, const std::string& column, const std::string& text) {
  const Definition& table = *source.definition();
  const Field& field = table.columns()[ColumnIn(source, column)];
  const bool has_transforms = table.partition_by().size() > table.partition_columns().size();
  const bool is_bytes =
      field.type->id() == arrow::Type::BINARY || field.type->id() == arrow::Type::FIXED_SIZE_BINARY;
  if (!has_transforms || field.kind != Field::Kind::kPrimitive || is_bytes) {
    return nullptr;
  }
  ArrayPtr value;
  try {
    value = types::Convert(Repeat(arrow::StringScalar(text), 1), field.type);
  } catch (const types::ConversionError&) {
    return nullptr;
  }
  if (value->IsNull(0) || arrow::StringArray(types::RenderText(value)->data()).GetView(0) != text)
    return nullptr;
  const ScalarPtr scalar = Ok(value->GetScalar(0));
  const ArrayPtr passes =
      TestFiles(source, [&](const DataFile& file) { return file.MayHold(field, *scalar); });
  return arrow::BooleanArray(passes->data()).false_count() > 0 ? passes : nullptr;
}

std::optional<FileBounds> ReadBounds(const TableSource& source, const std::string& column) {
  const std::size_t at = ColumnIn(source, column);
  const Field& field = source.definition()->columns()[at];
  const arrow::Type::type type = field.type->id();
  const bool is_exact = arrow::is_integer(type) || type == arrow::Type::DATE32 ||
                        type == arrow::Type::TIMESTAMP || type == arrow::Type::STRING;
  if (!is_exact || !field.incomparable.empty()) return std::nullopt;
  return CollectBounds(source, at);
}

bool RecordsNoNulls(const TableSource& source, const std::string& column) {
  const std::size_t at = ColumnIn(source, column);
  return std::ranges::all_of(source.data_files(), [&](const FilePtr& file) {
    return BoundsIn(*file, *source.definition(), at).has_no_nulls;
  });
}

ArrayPtr PartitionValues(const TableSource& source, const std::string& column) {
  const std::size_t at = ColumnIn(source, column);
  const Field& field = source.definition()->columns()[at];
  const auto is_constant = [&](const FilePtr& file) { return file->Constant(field) != nullptr; };
  // Arrow builds no arrays of extension types.
  const bool is_known =
      source.definition()->IsPartitionColumn(at) ||
      (!source.data_files().empty() && field.type->id() != arrow::Type::EXTENSION &&
       std::ranges::all_of(source.data_files(), is_constant));
  return is_known ? CollectBounds(source, at).lower : nullptr;
}

}  // namespace lakekey::table
