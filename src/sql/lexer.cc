#include "sql/lexer.h"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/functions.h"
#include "sql/utf8.h"

namespace lakekey::sql {
namespace {

// Spark's symbols of several characters, the longer ones first.
constexpr auto kSparkSymbols = std::to_array<std::string_view>(
    {"<=>", "?::", "<>", "!=", "<=", ">=", "==", "!<", "!>", "||", "|>", "::", "->", "=>", "<<"});
constexpr std::string_view kSparkMarks = "()[]{},.;:+-*/%=<>!~&|^?@$";
// DuckDB parses its own operators, so only those that serve translates need to be whole.
constexpr auto kDuckDbSymbols =
    std::to_array<std::string_view>({"!~~*", "!~~", "!~*", "~~*", "~~~", "!~", "~~", "~*", "::"});
// What word processors and web pages leave between words, and Spark skips.
constexpr auto kWideSpaces = std::to_array<std::string_view>(
    {"\u00A0", "\u1680", "\u2002", "\u2003", "\u2009", "\u2028", "\u202F", "\u3000", "\uFEFF"});

bool IsAsciiWord(char c) { return IsDigit(c) || c == '_' || IsLetter(c); }

bool IsAscii(char c) { return (c & 0x80) == 0; }

std::size_t CharacterBytes(char first) {
  const auto byte = static_cast<unsigned char>(first);
  if (byte < 0xC0) return 1;
  return byte < 0xE0 ? 2 : (byte < 0xF0 ? 3 : 4);
}

// The tables that a grain comment names, or none for any other comment.
std::vector<std::string> ReadGrainComment(std::string_view comment) {
  if (!comment.starts_with("/*") || !comment.ends_with("*/") || comment.size() < 4) return {};
  const std::string_view text = comment.substr(2, comment.size() - 4);
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos || !EqualsIgnoreCase(Trim(text.substr(0, colon)), "grain")) {
    return {};
  }
  return Map(SplitList(text.substr(colon + 1)), Unquote);
}

// Gives each grain comment to the innermost aggregate whose brackets hold it or end just before it.
void AttachGrainComments(std::vector<Token>& tokens) {
  std::vector<Token*> aggregates = {nullptr};  // For each open bracket.
  Token* closed = nullptr;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    Token* owner = aggregates.back() != nullptr ? aggregates.back() : closed;
    std::vector<std::string> grain = ReadGrainComment(Trim(tokens[i].space));
    if (owner != nullptr && !grain.empty()) owner->grain = std::move(grain);
    closed = nullptr;
    if (tokens[i].Is("(") && i > 0) {
      const std::string name = Lower(tokens[i - 1].value);
      const bool is_aggregate = HasTrait(name, Trait::kRepeatSensitive) ||
                                HasTrait(name, Trait::kRepeatSensitive, Dialect::kDatabricks);
      aggregates.push_back(is_aggregate ? &tokens[i - 1] : aggregates.back());
    } else if (tokens[i].Is(")") && aggregates.size() > 1) {
      closed = aggregates.back();
      aggregates.pop_back();
    }
  }
}

class Lexer {
 public:
  Lexer(std::string_view source, Dialect dialect, LexErrorHandler on_error = {})
      : source_(source),
        is_spark_(dialect == Dialect::kDatabricks),
        on_error_(std::move(on_error)) {}

  Token Next() {
    const std::size_t gap = at_;
    grain_comment_ = {};
    SkipSpace();
    const std::string_view space = source_.substr(gap, at_ - gap);
    Token token{.space = std::string(Trim(space).empty() ? space : " "),
                .position = start_ = PositionOf(at_)};
    if (!grain_comment_.empty()) token.space = Str(" {} ", grain_comment_);
    if (!AtEnd()) token.kind = is_spark_ ? ScanSpark(token.value) : ScanDuckDb(token.value);
    token.text = source_.substr(start_.offset, at_ - start_.offset);
    if (token.kind != TokenKind::kString && token.kind != TokenKind::kQuotedName) {
      token.value = token.text;
    }
    return token;
  }

 private:
  std::string_view Rest() const { return source_.substr(at_); }
  char Peek(std::size_t ahead = 0) const { return ahead < Rest().size() ? Rest()[ahead] : '\0'; }
  bool AtEnd() const { return at_ == source_.size(); }

  Position PositionOf(std::size_t offset) const {
    return start_.After(source_.substr(start_.offset, offset - start_.offset));
  }

  void Fail(std::size_t offset, const std::string& reason, std::string hint) const {
    if (on_error_) on_error_(PositionOf(offset), reason, std::move(hint));
  }

  /// The length of the first of the texts that comes next, or 0.
  std::size_t Match(std::span<const std::string_view> texts) const {
    const auto found = std::ranges::find_if(
        texts, [this](std::string_view text) { return Rest().starts_with(text); });
    return found == texts.end() ? 0 : found->size();
  }

  /// The next whole character, or one byte of what is none.
  std::string_view TakeCharacter() {
    std::string_view character = Rest().substr(0, CharacterBytes(Peek()));
    if (!IsAscii(Peek()) && !simdjson::validate_utf8(character)) {
      Fail(at_, "the text is not UTF-8", "save it as UTF-8");
      character = character.substr(0, 1);
    }
    at_ += character.size();
    return character;
  }

  void TakeStrayCharacter() {
    const std::size_t start = at_;
    const std::string_view stray = TakeCharacter();
    if (!on_error_) return;
    const bool is_control = stray.size() == 1 && (stray[0] < ' ' || stray[0] == '\x7F');
    Fail(start,
         is_control ? Str("unexpected byte {:#04x}", static_cast<int>(stray[0]))
                    : Str("unexpected character {}", stray),
         "put a name with unusual characters in backticks, and text in plain quotes");
  }

  std::size_t WideSpaceLength() const {
    if (is_spark_) return IsAscii(Peek()) ? 0 : Match(kWideSpaces);
    return at_ == 0 && source_.starts_with("\uFEFF") ? 3 : 0;  // A byte order mark.
  }

  void SkipSpace() {
    while (!AtEnd()) {
      if (Peek() == ' ' || (Peek() >= '\t' && Peek() <= '\r')) {
        ++at_;
      } else if (const std::size_t wide = WideSpaceLength(); wide > 0) {
        at_ += wide;
      } else if (Rest().starts_with("--")) {
        // In Spark a backslash at the end of a line carries the comment on.
        while (!AtEnd() && Peek() != '\n' && Peek() != '\r') {
          at_ += is_spark_ && Rest().starts_with("\\\n") ? 2 : 1;
        }
      } else if (Rest().starts_with("/*")) {
        SkipBlockComment();
      } else {
        return;
      }
    }
  }

  void SkipBlockComment() {
    const std::size_t start = at_;
    std::size_t depth = 0;
    do {
      if (AtEnd())
        return Fail(start, "this comment is not closed", "end it with */; comments nest");
      const bool opens = Rest().starts_with("/*");
      const bool closes = Rest().starts_with("*/");
      depth = depth + (opens ? 1 : 0) - (closes ? 1 : 0);
      at_ += opens || closes ? 2 : 1;
    } while (depth > 0);
    const std::string_view comment = source_.substr(start, at_ - start);
    if (!ReadGrainComment(comment).empty()) grain_comment_ = comment;
  }

  TokenKind ScanSpark(std::string& value) {
    const char c = Peek();
    if ((c == 'r' || c == 'R') && (Peek(1) == '\'' || Peek(1) == '"')) {
      ++at_;
      return ScanQuoted(TokenKind::kString, Escapes::kNone, value);
    }
    if (c == '\'' || c == '"') return ScanQuoted(TokenKind::kString, Escapes::kBackslash, value);
    if (c == '`') return ScanQuoted(TokenKind::kQuotedName, Escapes::kDoubledQuote, value);
    if (const std::size_t length = SparkNumberLength(); length > 0) {
      at_ += length;
      return TokenKind::kNumber;
    }
    if (IsAsciiWord(c) || !IsAscii(c)) {
      while (IsAsciiWord(Peek()) || (!IsAscii(Peek()) && WideSpaceLength() == 0)) {
        IsAscii(Peek()) ? void(++at_) : TakeStrayCharacter();
      }
      return TokenKind::kWord;
    }
    if (kSparkMarks.find(c) == std::string_view::npos) {
      TakeStrayCharacter();
    } else {
      at_ += std::max<std::size_t>(Match(kSparkSymbols), 1);
    }
    return TokenKind::kSymbol;
  }

  TokenKind ScanDuckDb(std::string& value) {
    const char c = Peek();
    if ((c == 'e' || c == 'E') && Peek(1) == '\'') {
      ++at_;
      return ScanQuoted(TokenKind::kEscapedString, Escapes::kBackslash, value);
    }
    if (c == '\'') return ScanQuoted(TokenKind::kString, Escapes::kDoubledQuote, value);
    if (c == '"') return ScanQuoted(TokenKind::kQuotedName, Escapes::kDoubledQuote, value);
    // A dollar sign within a name starts neither a parameter nor a quote.
    const bool is_name = !IsDigit(c) && (IsAsciiWord(c) || !IsAscii(c));
    const auto continues = [&](char next) {
      return IsAsciiWord(next) || !IsAscii(next) || (is_name && next == '$');
    };
    std::size_t length = 1;
    while (continues(Peek(length))) ++length;
    if (is_name || IsDigit(c) || (c == '$' && IsDigit(Peek(1)))) {
      at_ += length;
      return is_name ? TokenKind::kWord : (c == '$' ? TokenKind::kParameter : TokenKind::kNumber);
    }
    if (c == '$' && Peek(length) == '$') {
      const std::string_view tag = Rest().substr(0, length + 1);
      const std::size_t close = source_.find(tag, at_ + tag.size());
      if (close == std::string_view::npos) return Unclosed(at_, tag);
      at_ = close + tag.size();
      return TokenKind::kEscapedString;
    }
    at_ += std::max<std::size_t>(Match(kDuckDbSymbols), 1);
    return TokenKind::kSymbol;
  }

  /// 0 if no number starts here. Digits that run on into letters are a name, such as 2nd.
  std::size_t SparkNumberLength() const {
    std::size_t n = 0;
    while (IsDigit(Peek(n))) ++n;
    const std::size_t whole = n;
    if (Peek(n) == '.' && (whole > 0 || IsDigit(Peek(n + 1)))) {
      for (++n; IsDigit(Peek(n));) ++n;
    }
    if (n == 0) return 0;
    const bool fraction = n > whole;
    if (Peek(n) == 'e' || Peek(n) == 'E') {
      std::size_t digits = n + (Peek(n + 1) == '+' || Peek(n + 1) == '-' ? 2 : 1);
      while (IsDigit(Peek(digits))) n = ++digits;
    }
    std::size_t end = n;
    while (IsAsciiWord(Peek(end))) ++end;
    const std::string suffix = Lower(Rest().substr(n, end - n));
    if (suffix.empty() || suffix == "d" || suffix == "f" || suffix == "bd") return end;
    if (n == whole && (suffix == "l" || suffix == "s" || suffix == "y")) return end;
    return fraction ? whole : 0;
  }

  /// The escapes within quotes. Each kind includes the kinds before it.
  enum class Escapes : std::uint8_t { kNone, kDoubledQuote, kBackslash };

  TokenKind ScanQuoted(TokenKind kind, Escapes escapes, std::string& value) {
    const std::size_t start = at_;
    const char quote = source_[at_++];
    while (!AtEnd()) {
      if (Peek() == quote) {
        ++at_;
        if (escapes == Escapes::kNone || Peek() != quote) return kind;
      } else if (Peek() == '\\' && escapes == Escapes::kBackslash) {
        ++at_;
        if (is_spark_ && ScanSparkEscape(value)) continue;
      }
      value += TakeCharacter();
    }
    return Unclosed(start, source_.substr(start, 1));
  }

  TokenKind Unclosed(std::size_t start, std::string_view quote) {
    Fail(start, "this quote is not closed", Str("end it with {}", quote));
    at_ = source_.size();
    return TokenKind::kUnclosed;
  }

  std::optional<std::uint32_t> DigitsAt(std::size_t ahead, std::size_t count, int base) const {
    if (Rest().size() < ahead + count) return std::nullopt;
    const char* first = Rest().data() + ahead;
    std::uint32_t code = 0;
    if (std::from_chars(first, first + count, code, base).ptr != first + count) return std::nullopt;
    return code;
  }

  /// Decodes what follows a backslash. False if the next character stands for itself.
  bool ScanSparkEscape(std::string& value) {
    const std::size_t start = at_ - 1;
    const char c = Peek();
    std::optional<std::uint32_t> code;
    std::size_t length = 3;
    if (c == 'u' || c == 'U') {
      length = c == 'u' ? 5 : 9;
      code = DigitsAt(1, length - 1, 16);
    } else if (c == '0' || c == '1') {
      code = DigitsAt(0, 3, 8);
    }
    if (code) {
      at_ += length;
      const auto low = Rest().starts_with("\\u") ? DigitsAt(2, 4, 16) : std::nullopt;
      if (*code >> 10 == 0x36 && low && *low >> 10 == 0x37) {
        code = 0x10000 + ((*code & 0x3FF) << 10) + (*low & 0x3FF);
        at_ += 6;
      }
      if (*code > 0x10FFFF || *code >> 11 == 0x1B) {
        Fail(start, "this escape is not a Unicode character", "write a backslash itself as \\\\");
      }
      AppendUtf8(*code, value);
      return true;
    }
    constexpr std::string_view kLetters = "0bnrtZ";
    constexpr std::string_view kMeanings("\0\b\n\r\t\x1A", 6);
    if (const std::size_t known = kLetters.find(c); known != std::string_view::npos) {
      value += kMeanings[known];
      ++at_;
      return true;
    }
    if (c == '%' || c == '_') value += '\\';  // LIKE's wildcards stay escaped.
    return false;
  }

  std::string_view source_;
  bool is_spark_;
  LexErrorHandler on_error_;
  std::string_view grain_comment_;  // Before the token that is being read.
  std::size_t at_ = 0;
  Position start_;  // Of the latest token.
};

}  // namespace

Position Position::After(std::string_view text) const {
  Position after{offset + text.size(), line, column};
  for (const char c : text) {
    if (c == '\n') {
      ++after.line;
      after.column = 1;
    } else if ((c & 0xC0) != 0x80) {
      ++after.column;
    }
  }
  return after;
}

bool Token::Is(std::string_view word_or_symbol) const {
  return EqualsIgnoreCase(text, word_or_symbol);
}

bool IsAny(std::string_view text, Words words) {
  return std::ranges::any_of(words, std::bind_front(EqualsIgnoreCase, text));
}

std::vector<Token> Tokenize(std::string_view source, Dialect dialect,
                            const LexErrorHandler& on_error) {
  Lexer lexer(source, dialect, on_error);
  std::vector<Token> tokens;
  do {
    tokens.push_back(lexer.Next());
  } while (tokens.back().kind != TokenKind::kEnd);
  const auto has_comment = [](const Token& token) { return Contains(token.space, "/*"); };
  if (std::ranges::any_of(tokens, has_comment)) AttachGrainComments(tokens);
  return tokens;
}

Token Fragment(std::string sql) {
  Token token = Lexer(sql, Dialect::kDuckDb).Next();
  token.text = std::move(sql);
  token.space = " ";
  return token;
}

std::vector<std::span<const Token>> SplitStatements(std::span<const Token> tokens) {
  std::vector<std::span<const Token>> statements;
  for (std::size_t first = 0, i = 0; i < tokens.size(); ++i) {
    if (!tokens[i].Is(";") && tokens[i].kind != TokenKind::kEnd) continue;
    if (i > first) statements.push_back(tokens.subspan(first, i - first));
    first = i + 1;
  }
  return statements;
}

std::string Spell(std::span<const Token> tokens) {
  std::string sql;
  for (const Token& token : tokens) sql += (sql.empty() ? "" : token.space) + token.text;
  return sql;
}

std::string GrainComment(const std::vector<std::string>& tables) {
  const auto names = Map(tables, [](const std::string& table) { return DottedName({table}); });
  return Str("/* grain: {} */", Join(names));
}

std::string QuoteName(std::string_view name, Dialect dialect) {
  return Quote(name, dialect == Dialect::kDatabricks ? '`' : '"');
}

std::string DottedName(const std::vector<std::string>& parts, Dialect dialect) {
  std::vector<std::string> spelled;
  for (const std::string& part : parts) {
    const bool is_bare =
        !part.empty() && !IsDigit(part[0]) && std::ranges::all_of(part, IsAsciiWord);
    spelled.push_back(is_bare ? part : QuoteName(part, dialect));
  }
  return Join(spelled, ".");
}

std::string QuoteText(std::string_view text) { return Quote(text, '\''); }

std::size_t TokenCursor::Length(std::string_view phrase) const {
  std::size_t length = 0;
  for (std::size_t from = 0; from < phrase.size(); ++length) {
    const std::size_t to = std::min(phrase.find(' ', from), phrase.size());
    if (!Peek(length).Is(phrase.substr(from, to - from))) return 0;
    from = to + 1;
  }
  return length;
}

bool TokenCursor::Take(std::string_view phrase) {
  const std::size_t length = Length(phrase);
  at_ += length;
  return length > 0;
}

std::string_view TokenCursor::TakeOneOf(Words phrases) {
  const auto* taken = std::ranges::find_if(phrases, std::bind_front(&TokenCursor::Take, this));
  return taken == phrases.end() ? "" : *taken;
}

}  // namespace lakekey::sql
