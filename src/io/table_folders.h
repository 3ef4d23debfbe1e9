#pragma once

// A table's folder also holds removed and half-written files, which only its metadata tells from
// the rest. So nothing in it is read as a plain file, and nothing else is written there.

#include <string>

#include "catalog/folders.h"

namespace lakekey::io {

[[noreturn]] void ThrowNotPlainFiles(const catalog::TableFolder& table);
/// Refuses a source that is a table or is inside one. It may be a glob.
void RequirePlainFiles(const std::string& source);

/// Refuses an output that is a table or is inside one. Pipes pass.
void RequireOutsideTables(const std::string& output);
/// Like RequireOutsideTables, but a hidden folder in a Delta table passes, since vacuums skip it.
void RequirePlaceForCheckpoint(const std::string& folder);
/// Refuses to make a Delta table inside another table, or under a name that promises a file.
void RequirePlaceForTable(const std::string& path);

}  // namespace lakekey::io
