#include "catalog/column_types.h"

#include <arrow/type.h>

#include "catalog/catalog.h"
#include "delta/schema.h"
#include "iceberg/new_table.h"

namespace lakekey::catalog {

FieldPtr AsColumnOf(const std::string& table, const FieldPtr& field) {
  if (IsBareName(table) && IsIcebergName(table)) return iceberg::AsColumn(field);
  return DecodeColumns(EncodeColumns({&field, 1}), field->name())->field(0);
}

std::string EncodeColumns(std::span<const FieldPtr> columns) {
  return delta::AppendColumns("", columns);
}

SchemaPtr DecodeColumns(std::string_view text, std::string_view origin) {
  arrow::FieldVector fields;
  for (const table::Field& field : delta::ParseSchema(text, false, origin))
    fields.push_back(table::ToArrow(field));
  return arrow::schema(std::move(fields));
}

}  // namespace lakekey::catalog
