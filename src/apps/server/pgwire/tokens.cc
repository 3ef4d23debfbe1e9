#include "apps/server/pgwire/tokens.h"

#include "apps/server/pgwire/wire.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "sql/postgres/parser/tokens.h"

namespace lakekey::serve {

std::string_view Statement::TextOf(std::size_t first, std::size_t end) const {
  const auto place = [&](std::size_t token) {
    return token < tokens.size() ? tokens[token].position.offset : text.size();
  };
  return std::string_view(text).substr(place(first), place(end) - place(first));
}

std::optional<std::size_t> Statement::OffsetOf(std::size_t token) const {
  if (!offset) return std::nullopt;
  return *offset + text.size() - TextOf(token).size();
}

bool StartsQuery(const Token& token) {
  return IsAny(token, {"select", "with", "values", "table", "("});
}

std::vector<Statement> SplitStatements(std::string_view sql) {
  RequireText(sql);
  const Tokens all = sql::Tokenize(sql, Dialect::kDuckDb);
  std::vector<Statement> statements;
  for (const std::span<const Token> own : sql::SplitStatements(all)) {
    const std::size_t begin = own[0].position.offset;
    // A semicolon or the end follows.
    const std::size_t end = own.data()[own.size()].position.offset;
    Statement& statement = statements.emplace_back(
        std::string(sql.substr(begin, end - begin)),
        Tokens(own.begin(), StartsQuery(own[0]) ? own.begin() + 1 : own.end()), begin);
    for (Token& token : statement.tokens) token.position.offset -= begin;
    for (const Token& token : own) {
      if (token.kind != TokenKind::kParameter) continue;
      statement.parameters.push_back(ParseWhole<std::size_t>(token.text.substr(1)).value_or(0));
    }
  }
  return statements;
}

const Token& Cursor::Next() {
  if (AtEnd()) ThrowUnexpected();
  return Advance();
}

std::string Cursor::Name() {
  if (!Peek().IsName()) ThrowUnexpected();
  const Token& token = Advance();
  return token.kind == TokenKind::kQuotedName ? token.value : Lower(token.text);
}

bool Cursor::SeesString() const {
  return Peek().kind == TokenKind::kString || Peek().kind == TokenKind::kEscapedString;
}

std::string Cursor::String() {
  if (!SeesString()) ThrowUnexpected();
  return sql::postgres::PostgresTokens(Advance().text)[0].value;
}

std::string Cursor::Value() {
  if (SeesString()) return String();
  if (Peek().IsName()) return Name();
  std::string number = TakeOneOf({"+", "-"}) == "-" ? "-" : "";
  if (Peek().kind != TokenKind::kNumber && !Sees(".")) ThrowUnexpected();
  do {
    number += Advance().text;
  } while ((Peek().kind == TokenKind::kNumber || Sees(".")) && Peek().space.empty());
  return number;
}

std::string_view Cursor::Item() {
  const std::size_t first = at();
  for (int depth = 0; depth > 0 || !SeesAny({",", ")"}); Next()) {
    depth += static_cast<int>(SeesAny({"(", "["})) - static_cast<int>(SeesAny({")", "]"}));
  }
  if (at() == first) ThrowUnexpected();
  return statement_.TextOf(first, at());
}

void Cursor::Expect(std::string_view phrase) {
  if (!Take(phrase)) ThrowUnexpected();
}

void Cursor::RequireEnd() const {
  if (!AtEnd()) ThrowUnexpected();
}

void Cursor::ThrowUnexpected() const {
  PgError error(PgError::kSyntax, AtEnd()
                                      ? "syntax error at end of input"
                                      : Str("syntax error at or near {}", Quote(Peek().text, '"')));
  if (const auto offset = statement_.OffsetOf(at())) error.At(*offset);
  throw PgError(error);
}

bool StatementOption::AsFlag() const {
  const std::string text = list.empty() ? value.value_or("true") : "";
  if (sql::IsAny(text, {"true", "on", "1"})) return true;
  if (sql::IsAny(text, {"false", "off", "0"})) return false;
  throw PgError(PgError::kSyntax, Str("{} requires a Boolean value", name));
}

const std::string& StatementOption::AsText() const {
  if (!value) throw PgError(PgError::kSyntax, Str("{} requires a parameter", name));
  return *value;
}

std::vector<StatementOption> TakeOptions(Cursor& words) {
  std::vector<StatementOption> options = words.CommaList([&] {
    StatementOption option{words.Name()};
    if (words.Take("(")) {
      option.list = words.CommaList([&] { return words.Value(); });
      words.Expect(")");
    } else if (!words.SeesAny({",", ")"})) {
      option.value = words.Take("*") ? "*" : words.Value();
    }
    return option;
  });
  words.Expect(")");
  return options;
}

}  // namespace lakekey::serve
