#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sql/lexer.h"

namespace lakekey::serve {

using sql::Token;
using sql::TokenKind;
using Tokens = std::vector<Token>;

struct Statement {
  /// The text from the token `first` up to the token `end`, or to the end.
  std::string_view TextOf(std::size_t first, std::size_t end = std::string::npos) const;
  /// Where that token is in the client's message, in bytes.
  std::optional<std::size_t> OffsetOf(std::size_t token) const;

  std::string text;
  Tokens tokens;  ///< Their offsets count from the start of `text`. Of a query, only the first.
  std::optional<std::size_t> offset;    ///< Of `text` in the message that is being answered.
  std::vector<std::size_t> parameters;  ///< The n of each $n in it.
};

/// The statements between semicolons that hold more than comments.
std::vector<Statement> SplitStatements(std::string_view sql);

/// Whether the token can begin a query.
bool StartsQuery(const Token& token);

/// Reads one statement, and reports mistakes as Postgres does.
class Cursor : public sql::TokenCursor {
 public:
  explicit Cursor(const Statement& statement)
      : TokenCursor(statement.tokens), statement_(statement) {}

  const Statement& statement() const { return statement_; }

  /// The next token. At the end it is a PgError.
  const Token& Next();
  /// An identifier: without its quotes, or else in lower case.
  std::string Name();
  bool SeesString() const;
  /// What a string literal means.
  std::string String();
  /// A string, a name, or a number with its sign.
  std::string Value();
  /// Passes an item of a list in parentheses, up to its comma or the closing one. Gives its text.
  std::string_view Item();
  void Expect(std::string_view phrase);
  void RequireEnd() const;
  [[noreturn]] void ThrowUnexpected() const;

 private:
  const Statement& statement_;
};

/// One of the options in parentheses that COPY and EXPLAIN take.
struct StatementOption {
  /// Without a value it is true. Anything but a boolean is a PgError.
  bool AsFlag() const;
  const std::string& AsText() const;

  std::string name;
  std::optional<std::string> value;
  std::vector<std::string> list;
};

/// Reads the list after its opening parenthesis.
std::vector<StatementOption> TakeOptions(Cursor& words);

}  // namespace lakekey::serve
