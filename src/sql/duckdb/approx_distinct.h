#pragma once

#include <cstdint>

#include "sql/duckdb/duckdb.h"

namespace lakekey::sql {

/// Registers the aggregate lakekey_approx_count_distinct(x [, rsd]) in the connection's database.
/// DuckDB cannot spill its sketches, so a query fails once they hold `memory_limit_bytes`.
///
/// The aggregate must not be called over a window or with an ORDER BY of its own. There DuckDB's C
/// API passes one state as if it were an array of them (duckdb/duckdb#21537).
void RegisterApproxDistinct(Connection& connection, std::int64_t memory_limit_bytes = INT64_MAX);

}  // namespace lakekey::sql
