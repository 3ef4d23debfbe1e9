#include "format/parquet/pandas_index.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

namespace lakekey::format {

SchemaPtr MarkRowLabels(const SchemaPtr& schema) {
  if (!schema->metadata() ||
      std::ranges::none_of(schema->fields(), HasRowLabelName, &arrow::Field::name))
    return schema;
  const auto pandas =
      nlohmann::json::parse(schema->metadata()->Get("pandas").ValueOr(""), nullptr, false);
  const auto index = pandas.find("index_columns");
  if (index == pandas.end()) return schema;
  arrow::FieldVector fields = schema->fields();
  for (FieldPtr& field : fields) {
    if (!HasRowLabelName(field->name()) || !arrow::is_integer(field->type()->id()) ||
        std::find(index->begin(), index->end(), field->name()) == index->end()) {
      continue;
    }
    field = field->WithMergedMetadata(arrow::key_value_metadata({kRowLabelKey}, {"pandas"}));
  }
  return arrow::schema(std::move(fields), schema->metadata());
}

bool IsRowLabel(const arrow::Field& field) {
  return field.metadata() && field.metadata()->Contains(kRowLabelKey);
}

}  // namespace lakekey::format
