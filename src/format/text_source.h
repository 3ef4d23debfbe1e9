#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/context.h"
#include "lakekey/options.h"
#include "storage/storage.h"
#include "types/row_source.h"

namespace lakekey::format {

/// A file that is opened whenever it is needed, so that a source holds no descriptors.
struct NamedInput {
  std::string name;
  std::function<std::shared_ptr<storage::InputFile>()> open;
  bool is_one_per_line = false;  ///< Of JSON: each line is a message, and must be one object.
};

/// CSV, TSV or JSONL files, plain or compressed with gzip, zstd or bzip2, united by column name.
/// The source borrows `context`.
std::unique_ptr<types::RowSource> OpenText(const Context& context, std::string name,
                                           std::vector<NamedInput> files, Format format,
                                           const TextOptions& options);

}  // namespace lakekey::format
