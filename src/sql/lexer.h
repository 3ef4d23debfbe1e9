#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakekey/dialect.h"

/// The tokens of SQL text in every dialect, and the quoting that turns names and text into tokens.
/// DuckDB has the lexical rules of Postgres, so Dialect::kDuckDb serves for both.
namespace lakekey::sql {

/// A place in SQL text. Lines and columns count from 1, and a column is one Unicode character.
struct Position {
  std::size_t offset = 0;  ///< In bytes.
  int line = 1;
  int column = 1;

  /// The position that follows `text`, which starts at this one.
  Position After(std::string_view text) const;
};

enum class TokenKind : std::uint8_t {
  kWord,           ///< A keyword or a bare name.
  kQuotedName,     ///< `name` in Spark, and "name" in DuckDB.
  kString,         ///< 'text'. In Spark also "text" and r'raw'.
  kEscapedString,  ///< DuckDB's E'text\n' and $tag$text$tag$, which only DuckDB decodes.
  kNumber,         ///< With its suffix: 10L. In DuckDB a point or a sign is a token of its own.
  kParameter,      ///< DuckDB's $1.
  kSymbol,         ///< An operator or a punctuation mark. `>>` is two of them, as types need.
  kUnclosed,       ///< A quote that runs to the end of the text.
  kEnd,            ///< After the last token. Its text is empty.
};

/// Alternatives, each of them one word or symbol.
using Words = std::initializer_list<std::string_view>;

struct Token {
  TokenKind kind = TokenKind::kEnd;
  std::string text;   ///< As written.
  std::string value;  ///< Of a kString or a kQuotedName, what it means; otherwise the text.
  /// The white space before the token. One space stands for comments, but a grain comment is kept.
  std::string space;
  Position position;
  /// On the name of an aggregate, the tables that a grain comment in its brackets names.
  std::vector<std::string> grain;

  /// Whether this is that symbol, or that bare word in any case.
  bool Is(std::string_view word_or_symbol) const;
  bool IsName() const { return kind == TokenKind::kWord || kind == TokenKind::kQuotedName; }
  /// The offset just past the token.
  std::size_t end() const { return position.offset + text.size(); }
};

inline const Token kEndToken;

/// Whether the text is one of the words, in any case.
bool IsAny(std::string_view text, Words words);
inline bool IsAny(const Token& token, Words words) { return IsAny(token.text, words); }

/// A callback for an open quote or comment, a stray character, or bytes that are not UTF-8.
using LexErrorHandler = std::function<void(Position, const std::string& reason, std::string hint)>;

/// The tokens of `source`, without spaces, comments and hints. The last one is kEnd. Any text has
/// tokens, unless `on_error` throws.
std::vector<Token> Tokenize(std::string_view source, Dialect dialect,
                            const LexErrorHandler& on_error = {});
/// A piece of DuckDB SQL as one token, after a space and with the kind of its first token.
Token Fragment(std::string sql);
/// The statements between semicolons that are not empty, from the result of Tokenize.
std::vector<std::span<const Token>> SplitStatements(std::span<const Token> tokens);
/// The text of the tokens, with their spaces between them.
std::string Spell(std::span<const Token> tokens);

/// "/* grain: a, b */", which states that an aggregate counts the rows of those tables.
std::string GrainComment(const std::vector<std::string>& tables);

std::string QuoteName(std::string_view name, Dialect dialect = Dialect::kDuckDb);
/// The parts with dots between them, each quoted unless it has the form of a bare name.
std::string DottedName(const std::vector<std::string>& parts, Dialect dialect = Dialect::kDuckDb);
/// A string literal of DuckDB's.
std::string QuoteText(std::string_view text);

/// Reads tokens, which it borrows, from left to right. A phrase is words and symbols with spaces
/// between them. Each parser derives from this class, and adds errors in its own words.
class TokenCursor {
 public:
  /// Peek gives `end` past the last of the tokens.
  explicit TokenCursor(std::span<const Token> tokens, const Token& end = kEndToken,
                       std::size_t at = 0)
      : tokens_(tokens), end_(&end), at_(at) {}

  std::size_t at() const { return at_; }
  bool AtEnd() const { return Peek().kind == TokenKind::kEnd; }
  const Token& Peek(std::size_t ahead = 0) const {
    return at_ + ahead < tokens_.size() ? tokens_[at_ + ahead] : *end_;
  }
  bool Sees(std::string_view phrase) const { return Length(phrase) > 0; }
  bool SeesAny(Words words, std::size_t ahead = 0) const { return IsAny(Peek(ahead), words); }

  /// Passes the next token, unless it is the end, and returns it.
  const Token& Advance() { return AtEnd() ? Peek() : tokens_[at_++]; }
  /// Passes the phrase if it comes next.
  bool Take(std::string_view phrase);
  /// Passes the first of the phrases that comes next, and returns it. Empty if none does.
  std::string_view TakeOneOf(Words phrases);
  bool TakeAny(Words phrases) { return !TakeOneOf(phrases).empty(); }
  void Seek(std::size_t token) { at_ = token; }
  /// The results of `read` for one or more items with commas between them.
  template <typename Read>
  auto CommaList(const Read& read) {
    std::vector<decltype(read())> items;
    do {
      items.push_back(read());
    } while (Take(","));
    return items;
  }

 private:
  /// How many tokens the phrase has if it comes next, and otherwise 0.
  std::size_t Length(std::string_view phrase) const;

  std::span<const Token> tokens_;
  const Token* end_;
  std::size_t at_;
};

}  // namespace lakekey::sql
