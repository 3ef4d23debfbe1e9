#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

namespace lakekey::sql {

/// Where DuckDB computes with numbers or times otherwise than Postgres, serve's translations call a
/// function that stands in for DuckDB's: pg_numeric_avg for avg, or pg_float_add for +. Its name is
/// pg_, then int, float, numeric, decimal or time with any digits, and after another _ what it
/// stands in for. One for cast_* or finish_* only gives its first argument another form.
///
/// Gives the name or the symbol that `function` stands in for, or else `function` itself.
std::string_view PlainName(std::string_view function);

/// DuckDB cannot run such an aggregate over a frame that is spelled as its whole partition. The
/// frame starts this many rows back instead.
inline constexpr std::int64_t kAllRows = std::numeric_limits<std::int64_t>::max();

}  // namespace lakekey::sql
