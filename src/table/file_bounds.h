// File skipping, for predicate pushdown: what the metadata says of a column, without opening a
// file.

#pragma once

#include <optional>
#include <string>

#include "table/table_source.h"

namespace lakekey::table {

/// For each file, values that none of a column's go below or above. NULL: unknown.
struct FileBounds {
  ArrayPtr lower;
  ArrayPtr upper;
};

/// For each file, whether it may have a row in which the column is NULL, or is not.
ArrayPtr MayHaveNulls(const TableSource& source, const std::string& column);
ArrayPtr MayHaveValues(const TableSource& source, const std::string& column);
/// For each file, whether its partition allows the value that `text` spells. Null if that rules out
/// no file, or if lakekey would spell the value otherwise.
ArrayPtr MayHold(const TableSource& source, const std::string& column, const std::string& text);

/// For whole numbers, dates, times and text, whose recorded bounds are exact.
std::optional<FileBounds> ReadBounds(const TableSource& source, const std::string& column);

/// Whether the column is known to have no NULL in any file.
bool RecordsNoNulls(const TableSource& source, const std::string& column);

/// The column's value in each file, if it is a partition column, or a constant in all of them.
/// Otherwise null.
ArrayPtr PartitionValues(const TableSource& source, const std::string& column);

}  // namespace lakekey::table
