#pragma once

#include <cstddef>
#include <vector>

#include "query/scope.h"

// DuckDB's shorthands, spelled out as the plain SQL that they stand for. Each function throws
// BindFailure for a form that it does not know.
namespace lakekey::query {

/// The name of the unions that an UNPIVOT becomes, which have a branch for each of its columns.
inline constexpr const char* kUnpivotUnion = "unpivot";

inline constexpr std::size_t kMaxPivotColumns = 10'000;

/// The expressions that one with a `*` or COLUMNS in it stands for, under the names that it gives
/// them. Any other expression stands for itself.
std::vector<NamedValue> ExpandStars(sql::Connection& connection, const Scope& scope,
                                    const Node& expression);

/// A PIVOT as a grouped SELECT, or an UNPIVOT as a UNION ALL. `source` has the columns of its
/// input.
Node ExpandPivot(sql::Connection& connection, const Scope& source, const Node& pivot);

/// Turns x.f(y) into f(x, y).
void ExpandMethodCall(Node& call);

}  // namespace lakekey::query
