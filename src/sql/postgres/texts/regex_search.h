#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lakekey::sql::postgres {

/// Postgres's regexp_like. A mistake in the pattern or the flags is a PgError.
bool RegexpLike(std::string_view text, std::string_view pattern, std::string_view flags);

/// A pattern with which DuckDB's regexp_matches answers as regexp_like does with these arguments.
/// Nothing if there is none, or they have a mistake, which counts only once a row meets it.
std::optional<std::string> PatternForDuckDb(std::string_view pattern, std::string_view flags);

}  // namespace lakekey::sql::postgres
