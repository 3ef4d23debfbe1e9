#pragma once

#include <set>
#include <string_view>

#include "sql/duckdb/duckdb.h"

namespace lakekey::sql::postgres {

struct RuntimeFunction;

/// For a function that is in none of the runtime's tables. It must outlive the database.
void Register(Connection& connection, const RuntimeFunction& function);
/// Whether translations may call a function of this name that DuckDB itself lacks.
bool IsRuntimeFunction(std::string_view name);

/// Gives one database the runtime's functions, each when it is first needed.
class RuntimeRegistry {
 public:
  /// Registers those that the SQL calls.
  void Provide(Connection& connection, std::string_view sql);

 private:
  std::set<std::string_view> registered_;
};

}  // namespace lakekey::sql::postgres
