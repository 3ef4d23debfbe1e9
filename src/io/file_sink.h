#pragma once

#include <memory>

#include "format/parquet/stored_pages.h"
#include "io/pipes.h"
#include "io/sink.h"

namespace lakekey::io {

/// A pipe; a file, if the path has a format's ending; or else a folder of files.
std::unique_ptr<Sink> OpenFileSink(const Context& context, const Output& output, Format format);

/// Says which parts of the next feed are stored row groups, whose pages a sink of files may copy.
void OfferStoredRowGroups(Sink& sink, format::StoredRowGroups groups);

}  // namespace lakekey::io
