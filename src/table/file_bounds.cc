#include "table/file_bounds.h"

#include <arrow/array/builder_base.h>
#include <arrow/scalar.h>
#include <arrow/type_traits.h>
#include <algorithm>

#include "base/arrow_status.h"
#include "base/text.h"

namespace lakekey::table {
namespace {

std::size_t ColumnIn(const TableSource& source, const std::string& column) {
  return RequireName(source.column_names(), column, source.name());
}

ColumnBounds BoundsIn(const DataFile& file, const Definition& table, std::size_t column) {
  if (!table.IsPartitionColumn(column)) return file.Bounds(table.columns()[column]);
  const ScalarPtr value = file.PartitionValue(table.columns()[column], table.path());
  return {value, value, value->is_valid};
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

}  // namespace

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
  return source.definition()->IsPartitionColumn(at) ? CollectBounds(source, at).lower : nullptr;
}

}  // namespace lakekey::table
