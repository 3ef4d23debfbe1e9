#pragma once

#include <memory>
#include <string>
#include <vector>

#include "format/file_format.h"
#include "types/row_source.h"

namespace lakekey::format {

/// ORC files, united by column name as Parquet files are. Each stripe is a part.
std::unique_ptr<types::RowSource> OpenOrc(const Context& context, std::string name,
                                          std::vector<NamedInput> files);

/// Whether a file ends as ORC does. Text can start with the letters ORC, but does not end so.
bool HasOrcPostscript(const storage::InputFile& file);

}  // namespace lakekey::format
