#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sql/lexer.h"

namespace lakekey::serve {

using sql::Token;
using sql::TokenKind;
using Tokens = std::vector<Token>;

/// The statements between semicolons that hold more than comments.
std::vector<Tokens> SplitStatements(std::string_view sql);

/// A token as an identifier: without its quotes, or else in lower case.
std::string NameOf(const Token& token);

/// Reads one statement, and reports mistakes as Postgres does.
class Cursor : public sql::TokenCursor {
 public:
  explicit Cursor(std::span<const Token> tokens) : TokenCursor(tokens) {}

  /// The next token. At the end it is a PgError.
  const Token& Next();
  void RequireEnd() const;
};

}  // namespace lakekey::serve
