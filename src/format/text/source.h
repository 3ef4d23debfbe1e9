#pragma once

#include <memory>
#include <string>
#include <vector>

#include "format/file_format.h"
#include "types/row_source.h"

namespace lakekey::format {

/// CSV, TSV or JSONL files, plain or compressed with gzip, zstd or bzip2, united by column name.
/// The source borrows `context`.
std::unique_ptr<types::RowSource> OpenText(const Context& context, std::string name,
                                           std::vector<NamedInput> files, Format format,
                                           const TextOptions& options);

}  // namespace lakekey::format
