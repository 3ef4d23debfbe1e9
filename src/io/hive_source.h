#pragma once

#include <memory>
#include <string>

#include "types/row_source.h"

namespace lakekey::io {

/// Adds a column for each `name=value` folder between `root` and the source's files. A column that
/// the files hold themselves is read from them.
std::unique_ptr<types::RowSource> WithHivePartitions(std::unique_ptr<types::RowSource> source,
                                                     const std::string& root);

}  // namespace lakekey::io
