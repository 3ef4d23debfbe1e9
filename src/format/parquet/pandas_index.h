#pragma once

#include <string_view>

#include "types/arrow_fwd.h"

// pandas stores an index that has no name as columns `__index_level_N__`. Those of whole numbers
// label rows, and take no part when whole rows are compared. Text and times are data, named or not.
namespace lakekey::format {

/// Field metadata on such a column.
inline constexpr const char* kRowLabelKey = "lakekey.row_label";

inline bool HasRowLabelName(std::string_view name) {
  return name.starts_with("__index_level_") && name.ends_with("__");
}

/// Marks the fields that the schema's pandas metadata gives as such columns.
SchemaPtr MarkRowLabels(const SchemaPtr& schema);

bool IsRowLabel(const arrow::Field& field);

}  // namespace lakekey::format
