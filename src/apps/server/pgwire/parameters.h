#pragma once

// The translator makes constants of parameters, so the guard and the choice of files see them.

#include <cstdint>
#include <string>
#include <string_view>

#include "sql/postgres/types.h"

namespace lakekey::serve {

/// The type that a client gave in a Parse message. For 0 it is kUnknown.
sql::postgres::Type ParameterType(std::int32_t oid);

/// Postgres's text for a value of a Bind message. Malformed bytes are a PgError.
std::string ParameterText(const sql::postgres::Type& type, std::string_view value, bool is_binary);

}  // namespace lakekey::serve
