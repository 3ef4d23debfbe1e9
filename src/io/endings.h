#pragma once

// What the ending of a name says about a file. Letter case does not matter.

#include <optional>
#include <string>
#include <string_view>

#include "format/compression.h"
#include "lakekey/options.h"

namespace lakekey::io {

format::Compression CompressionOf(std::string_view path);
/// By the ending before any .gz, .zst or .bz2.
std::optional<Format> FormatOf(std::string_view path);

/// Whether the name promises text without saying which format, as .txt does.
bool HasPlainTextEnding(std::string_view path);
/// Whether the name promises rows in a form that lakekey does not read, as .xlsx and .zip do.
bool HasUnreadableEnding(std::string_view path);
/// Refuses such a source, by the name of its kind.
void RequireReadableEnding(const std::string& path);

/// Whether the name promises a file that lakekey reads but does not write: ORC, Avro or bzip2.
bool HasReadOnlyEnding(std::string_view path);
/// Refuses to make a table or a folder under a name that promises a file.
void RequireNoFileEnding(const std::string& path);

}  // namespace lakekey::io
