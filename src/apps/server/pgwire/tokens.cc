#include "apps/server/pgwire/tokens.h"

#include "apps/server/pgwire/wire.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"

namespace lakekey::serve {

std::vector<Tokens> SplitStatements(std::string_view sql) {
  RequireText(sql);
  const Tokens tokens = sql::Tokenize(sql, Dialect::kDuckDb);
  return Map(sql::SplitStatements(tokens), [](auto own) { return Tokens(own.begin(), own.end()); });
}

std::string NameOf(const Token& token) {
  return token.kind == TokenKind::kQuotedName ? token.value : Lower(token.text);
}

const Token& Cursor::Next() {
  if (AtEnd()) throw PgError(PgError::kSyntax, "syntax error at end of input");
  return Advance();
}

void Cursor::RequireEnd() const {
  if (AtEnd()) return;
  throw PgError(PgError::kSyntax, Str("syntax error at or near {}", Quote(Peek().text, '"')));
}

}  // namespace lakekey::serve
