#pragma once

#include <memory>
#include <string>

#include "format/text/plain_text.h"
#include "storage/storage.h"

namespace lakekey::format {

/// A copy of the file in `spool`, out of gzip, zstd or bzip2 and from `encoding` into UTF-8.
/// Null if the file is not compressed and no encoding is given. A well-known binary format is
/// refused by name.
std::shared_ptr<storage::InputFile> DecompressAndTranscode(const storage::InputFile& file,
                                                           const std::string& name,
                                                           const std::string& encoding,
                                                           Spool& spool);

}  // namespace lakekey::format
