#pragma once

#include <optional>
#include <span>

#include "sql/postgres/casts.h"

/// The parts of Unify that the choice of overloads and the analyzer use on their own.
namespace lakekey::sql::postgres {

/// The type to which all of these can be cast implicitly, if Postgres finds one. Text if all are
/// unknown.
std::optional<Type> FindCommonType(std::span<const Type> types);

/// Makes DuckDB hold values of one type, and the elements of arrays of it, in the same way.
/// None is left with a display scale, unless `keeps_scale` is set and none is an array.
void HoldAlike(std::span<Value* const> values, bool keeps_scale, Environment& environment);

/// Whether DuckDB compares the value itself as Postgres does.
inline bool IsOwnKey(const Value& value) { return Key(value) == value.sql; }

}  // namespace lakekey::sql::postgres
