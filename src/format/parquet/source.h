#pragma once

#include <memory>
#include <string>
#include <vector>

#include "format/file_format.h"
#include "types/row_source.h"

namespace lakekey::format {

/// Parquet files united by column name. A column that a file lacks is NULL there, and one whose
/// types differ takes the narrowest type that holds them all.
std::unique_ptr<types::RowSource> OpenParquet(const Context& context, std::string name,
                                              std::vector<NamedInput> files);

}  // namespace lakekey::format
