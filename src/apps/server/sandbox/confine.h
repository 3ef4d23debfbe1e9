#pragma once

#include <map>
#include <string>
#include <vector>

#include "lakekey/sql.h"

// What the servers, mcp and serve, do alike before they fork.
namespace lakekey::sandbox {

using TableLists = std::map<std::string, std::vector<std::string>>;

/// Confines the lake, fills in the limits and loads DuckDB. Throws if a limit is unusable, or if
/// the lake lacks a table or column that is listed. It starts no thread. `lists` are those that
/// will take the place of `lake.only`, by the names of their users.
void Confine(const char* command, LakeOptions& lake, const QueryOptions& query,
             Resources& resources, const TableLists& lists = {});

/// What a forked process works with: it spills to `folder` at half of the memory that ends it.
Resources OfChild(const Resources& limits, const std::string& folder);

}  // namespace lakekey::sandbox
