#pragma once

#include <string>
#include <string_view>

#include "sql/postgres/runtime/datum.h"

// Bytes to and from text. Bad text is a PgError.
namespace lakekey::sql::postgres {

/// Takes both the hex format and the escape format.
datum::Bytes ReadBytea(std::string_view text);
/// Two digits in lower case for each byte.
std::string HexDigits(std::string_view bytes);
/// The usual spelling, from any that Postgres takes.
std::string ReadUuid(std::string_view text);

}  // namespace lakekey::sql::postgres
