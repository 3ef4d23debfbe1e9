#pragma once

#include <string>

#include "lakekey/sql.h"

// What the servers, mcp and serve, do alike before they fork.
namespace lakekey::sandbox {

/// Confines the lake, fills in the limits and loads DuckDB. Throws if a limit is unusable, or if
/// the lake lacks a table or column that is listed. It starts no thread.
void Confine(const char* command, LakeOptions& lake, const QueryOptions& query,
             Resources& resources);

/// What a forked process works with: it spills to `folder` at half of the memory that ends it.
Resources OfChild(const Resources& limits, const std::string& folder);

}  // namespace lakekey::sandbox
