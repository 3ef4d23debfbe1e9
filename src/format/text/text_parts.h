#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "format/text/text_file.h"

namespace lakekey::format {

/// A file whose every record has been checked.
struct CheckedFile {
  std::unique_ptr<TextFile> file;
  std::vector<TextPart> parts;            ///< In order, and none without rows.
  std::vector<std::int64_t> first_lines;  ///< The line on which each part starts.
};

/// Opens the files and cuts them into parts, on all threads. An error names its file and line.
std::vector<CheckedFile> CheckFiles(std::vector<NamedInput> inputs, Format format,
                                    const TextOptions& options, Spool& spool);

}  // namespace lakekey::format
