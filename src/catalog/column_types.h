// The types of a new table's columns. Before a table is named, they are Delta's.

#pragma once

#include <span>
#include <string>
#include <string_view>

#include "types/arrow_fwd.h"

namespace lakekey::catalog {

/// The field with the type that `table`, which need not exist and may be "", gives a new column.
FieldPtr AsColumnOf(const std::string& table, const FieldPtr& field);

/// Columns as text that can be stored, each with the type that a new table would give it.
std::string EncodeColumns(std::span<const FieldPtr> columns);

/// The columns of such a text. Errors name `origin`.
SchemaPtr DecodeColumns(std::string_view text, std::string_view origin);

}  // namespace lakekey::catalog
