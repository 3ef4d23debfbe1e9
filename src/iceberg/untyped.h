// Marks for the fields that have had no value to infer a type from. A schema has no place for them,
// so each is a property with the id of a column or of a struct's field.

#pragma once

#include <cstdint>
#include <map>

#include "table/definition.h"

namespace lakekey::iceberg {

/// Records the marks of a column that was made from `given`.
void NoteUntyped(const table::Field& column, const arrow::Field& given,
                 table::Properties& properties);
void ForgetUntyped(const table::Field& column, table::Properties& properties);
/// For fields that get new ids.
void MoveUntyped(const std::map<std::int64_t, std::int64_t>& new_ids,
                 table::Properties& properties);

/// Gives a column its recorded marks, at every depth. Returns whether it has any.
bool MarkUntyped(const table::Properties& properties, table::Field& column);

}  // namespace lakekey::iceberg
