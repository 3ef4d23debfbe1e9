#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/context.h"
#include "format/text_source.h"
#include "types/row_source.h"

namespace lakekey::format {

/// ORC files, united by column name as Parquet files are. Each stripe is a part.
std::unique_ptr<types::RowSource> OpenOrc(const Context& context, std::string name,
                                          std::vector<NamedInput> files);

}  // namespace lakekey::format
