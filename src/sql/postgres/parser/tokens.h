#pragma once

#include <string_view>
#include <vector>

#include "sql/lexer.h"

namespace lakekey::sql::postgres {

/// The shared lexer's tokens with the rest of Postgres's rules: numbers and operators are whole,
/// every string is a decoded kString, and a word's value is in lower case. Throws PgError.
std::vector<Token> PostgresTokens(std::string_view source);

bool IsOperator(const Token& token);

}  // namespace lakekey::sql::postgres
