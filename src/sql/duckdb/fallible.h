#pragma once

namespace lakekey::sql {

/// Tells DuckDB that a duckdb_scalar_function may fail. Otherwise it calls the function on values
/// that a filter or a CASE has ruled out: ahead of the filter, or on a whole Parquet dictionary.
void MarkFallible(void* function);

}  // namespace lakekey::sql
