#pragma once

// Standard input and output, devices and named pipes. A named pipe whose other end nobody opens
// within ten seconds is an error.

#include <memory>
#include <string>

#include "base/context.h"
#include "format/file_format.h"
#include "storage/storage.h"

namespace lakekey::io {

/// "-", or a device or named pipe.
bool IsPipe(const std::string& path);

/// Copies all that comes through a pipe to the temporary folder, since sources are read many times.
format::NamedInput SpoolPipe(const Context& context, const std::string& path);

/// Opens a pipe for writing. The file borrows `context`.
std::unique_ptr<storage::OutputFile> OpenPipe(const Context& context, const std::string& path);

}  // namespace lakekey::io
