#pragma once

// Spark's default log store for S3 tests for a commit's name and then writes it, so it can replace
// a commit of ours that lands in between.

#include <span>
#include <string>

#include "base/context.h"
#include "delta/snapshot.h"

namespace lakekey::delta {

/// On a commit that was made after RequireNoSpark. The next search of the history ends there.
inline constexpr const char* kNoSparkTag = "lakekey.v1.noSparkBefore";

/// Whether the table is on S3, and the user has not accepted the risk.
bool GuardsAgainstSpark(const Context& context, const std::string& table);

/// Refuses a table whose log still has a commit by Spark or Databricks.
void RequireNoSpark(const Snapshot& snapshot);
void RequireNoSpark(const std::string& table, std::span<const table::Commit> commits);

}  // namespace lakekey::delta
