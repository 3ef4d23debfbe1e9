#include "sql/postgres/parser/parser.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/numbers.h"
#include "sql/postgres/error.h"
#include "sql/postgres/translate.h"

namespace lakekey::sql::postgres {

Parser::Parser(const std::vector<Token>& tokens)
    : TokenCursor(tokens, tokens.back()), tokens_(tokens), closers_(tokens.size(), tokens.size()) {
  std::vector<std::size_t> open;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i].Is("(")) {
      open.push_back(i);
      Checked(static_cast<int>(open.size()));
    } else if (tokens[i].Is(")") && !open.empty()) {
      closers_[open.back()] = i;
      open.pop_back();
    }
  }
  tallest_ = 0;
}

Query Parser::Statement() {
  Query query = WholeQuery();
  while (Take(";")) {
  }
  if (!AtEnd()) Unexpected();
  return query;
}

Type Parser::WholeType() {
  const Expr name = TypeName();
  if (!AtEnd()) Unexpected();
  return name.type;
}

Parser::Nesting::Nesting(Parser& parser, int cost) : parser_(parser), cost_(cost) {
  if (parser.depth_ + cost > kMaxHeight) parser.Checked(parser.depth_ + cost);
  parser.depth_ += cost;
}

void Parser::Unexpected() const {
  constexpr std::size_t kShownBytes = 200;
  if (AtEnd()) Fail(PgError::kSyntax, "syntax error at end of input");
  const bool is_short = Peek().text.size() <= kShownBytes;
  Fail(PgError::kSyntax, Str("syntax error at or near \"{}\"", is_short ? Peek().text : "..."));
}

void Parser::Fail(const char* code, const std::string& message,
                  std::optional<std::size_t> offset) const {
  throw PgError(PgError(code, message).At(offset.value_or(Offset())));
}

void Parser::Unsupported(std::string_view what) const {
  Fail(PgError::kUnsupported, Str("{} is not supported", what));
}

void Parser::Expect(std::string_view phrase) {
  if (!Take(phrase)) Unexpected();
}

int Parser::Checked(int height) {
  if (height > kMaxHeight) {
    throw PgError(PgError(PgError::kTooComplex,
                          Str("the query is nested more than {} levels deep", kMaxHeight),
                          "move inner parts to WITH clauses")
                      .At(Offset()));
  }
  tallest_ = std::max(tallest_, height);
  return height;
}

bool Parser::SeesName(std::size_t ahead) const {
  const Token& token = Peek(ahead);
  return token.kind == TokenKind::kQuotedName ||
         (token.kind == TokenKind::kWord && KeywordOf(token.value) <= Keyword::kColumnName);
}

std::string Parser::Name() {
  if (!SeesName()) Unexpected();
  return Advance().value;
}

std::string Parser::Label() {
  if (!Peek().IsName()) Unexpected();
  return Advance().value;
}

std::vector<std::string> Parser::NameList() {
  Expect("(");
  std::vector<std::string> names = CommaList([&] { return Name(); });
  Expect(")");
  return names;
}

int Parser::Integer() {
  const auto number = ParseWhole<int>(Peek().value);
  if (Peek().kind != TokenKind::kNumber || !number) Unexpected();
  Advance();
  return *number;
}

Expr Parser::Node(Form form, std::size_t offset, std::string text, std::vector<Expr> args) {
  Expr node{form, offset, std::move(text), std::move(args)};
  for (const Expr& arg : node.args) node.height = std::max(node.height, arg.height + 1);
  Checked(node.height);
  return node;
}

bool Parser::SeesQuery(std::size_t ahead) const {
  for (; Peek(ahead).Is("("); ++ahead) {
    const std::size_t after = closers_[at() + ahead] + 1;
    if (after < tokens_.size() &&
        !IsAny(tokens_[after],
               {")", "union", "intersect", "except", "order", "limit", "offset", "fetch", "for"})) {
      return false;
    }
  }
  return SeesAny({"select", "with", "table"}, ahead) ||
         (Peek(ahead).Is("values") && Peek(ahead + 1).Is("("));
}

Type ParseType(std::string_view text) {
  const std::vector<Token> tokens = PostgresTokens(text);
  return Parser(tokens).WholeType();
}

}  // namespace lakekey::sql::postgres
