#pragma once

#include <memory>

#include "io/pipes.h"
#include "io/sink.h"

namespace lakekey::io {

/// A pipe; a file, if the path has a format's ending; or else a folder of files.
std::unique_ptr<Sink> OpenFileSink(const Context& context, const Output& output, Format format);

}  // namespace lakekey::io
