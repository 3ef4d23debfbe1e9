#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/context.h"

namespace lakekey::tune {

/// Streams a file's content, decompressing gzip, zstd, or Java's framings of lz4, lzf and snappy,
/// as its magic bytes say. Returns false if the file is truncated within a compressed block.
bool Decompress(const Context& context, const std::string& path,
                const std::function<void(std::string_view)>& visit);

}  // namespace lakekey::tune
