#pragma once

#include <optional>
#include <span>
#include <string>

#include "sql/duckdb/duckdb.h"

namespace lakekey::sql {

/// A function, if one of the expressions has any, whose value may differ on another day, on another
/// machine or with another release. Macros are looked into. A name among `columns` is no function.
std::optional<std::string> FindUnstableFunction(Connection& connection,
                                                std::span<const std::string> expressions,
                                                std::span<const std::string> columns);

}  // namespace lakekey::sql
