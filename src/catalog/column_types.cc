#include "catalog/column_types.h"

#include <arrow/type.h>

#include "delta/schema.h"

namespace lakekey::catalog {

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
