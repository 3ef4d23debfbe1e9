#include "sql/postgres/parser/tokens.h"

#include <simdjson.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/postgres/error.h"
#include "sql/utf8.h"

namespace lakekey::sql::postgres {
namespace {

constexpr std::string_view kOperatorCharacters = "+-*/<>=~!@#%^&|`?";

[[noreturn]] void FailAt(std::size_t offset, const std::string& message,
                         const char* code = PgError::kSyntax) {
  throw PgError(PgError(code, message).At(offset));
}

// Decodes the escapes of E'...' and U&'...'.
class Unescaper {
 public:
  Unescaper(std::string_view text, std::size_t offset) : rest_(text), offset_(offset) {}

  std::string Backslashes() {
    while (!rest_.empty()) {
      const char c = Next();
      if (c == '\'') Next();
      c == '\\' ? Backslash() : void(out_ += c);
    }
    if (Contains(out_, std::string_view("\0", 1)) || !simdjson::validate_utf8(out_)) {
      FailAt(offset_, "invalid byte sequence for encoding \"UTF8\"", "22021");
    }
    return Finished();
  }

  std::string Unicode(char escape) {
    while (!rest_.empty()) {
      const char c = Next();
      if (c != escape || rest_.starts_with(escape)) {
        out_ += c == escape ? Next() : c;
        continue;
      }
      const bool is_long = rest_.starts_with('+');
      if (is_long) Next();
      CodePoint(is_long ? 6 : 4, PgError::kSyntax);
    }
    return Finished();
  }

 private:
  char Next() { return std::exchange(rest_, rest_.substr(1))[0]; }

  std::optional<std::uint32_t> Digits(std::size_t least, std::size_t most, int base) {
    std::uint32_t code = 0;
    const std::string_view some = rest_.substr(0, most);
    const auto count = static_cast<std::size_t>(
        std::from_chars(some.data(), some.data() + some.size(), code, base).ptr - some.data());
    if (count < least) return std::nullopt;
    rest_.remove_prefix(count);
    return code;
  }

  void Backslash() {
    if (const auto octal = Digits(1, 3, 8)) {
      out_ += static_cast<char>(*octal);
      return;
    }
    constexpr std::string_view kLetters = "bfnrtv";
    const char c = Next();
    if (c == 'u' || c == 'U') return CodePoint(c == 'u' ? 4 : 8, "22025");
    if (const auto byte = c == 'x' ? Digits(1, 2, 16) : std::nullopt) {
      out_ += static_cast<char>(*byte);
    } else {
      out_ += kLetters.find(c) < kLetters.size() ? "\b\f\n\r\t\v"[kLetters.find(c)] : c;
    }
  }

  void CodePoint(std::size_t digits, const char* error_code) {
    std::optional<std::uint32_t> code = Digits(digits, digits, 16);
    if (!code) FailAt(offset_, "invalid Unicode escape", error_code);
    if (*code == 0 || *code > 0x10FFFF) FailAt(offset_, "invalid Unicode escape value");
    if ((*code >> 10 == 0x37) != (high_ != 0) || (high_ != 0 && high_at_ != out_.size())) {
      FailAt(offset_, "invalid Unicode surrogate pair");
    }
    if (*code >> 10 == 0x36) {
      high_ = *code;
      high_at_ = out_.size();
      return;
    }
    if (high_ != 0) code = 0x10000 + ((std::exchange(high_, 0) & 0x3FF) << 10) + (*code & 0x3FF);
    AppendUtf8(*code, out_);
  }

  std::string Finished() {
    if (high_ != 0) FailAt(offset_, "invalid Unicode surrogate pair");
    return std::move(out_);
  }

  std::string_view rest_;
  std::size_t offset_;
  std::string out_;
  std::uint32_t high_ = 0;  // The first half of a surrogate pair.
  std::size_t high_at_ = 0;
};

class TokenJoiner {
 public:
  explicit TokenJoiner(std::string_view source)
      : source_(source),
        raw_(Tokenize(source, Dialect::kDuckDb,
                      [](Position at, const std::string& why, const std::string&) {
                        FailAt(at.offset, why);
                      })) {}

  std::vector<Token> Run() {
    while (raw_[at_].kind != TokenKind::kEnd) {
      const Token& token = raw_[at_];
      if (token.kind == TokenKind::kNumber || (token.Is(".") && IsDigit(CharAt(token.end())))) {
        Number();
      } else if (IsOperator(token)) {
        Operators();
      } else if (token.Is(":") && CharAt(token.end()) == '=') {
        raw_[at_ + 1].text = "=>";  // The older way to name an argument.
        out_.push_back(std::move(raw_[at_ + 1]));
        at_ += 2;
      } else if (token.Is("u") && CharAt(token.end()) == '&' &&
                 (CharAt(token.end() + 1) == '\'' || CharAt(token.end() + 1) == '"')) {
        UnicodeText();
      } else {
        Plain();
      }
    }
    out_.push_back(raw_[at_]);
    return std::move(out_);
  }

 private:
  char CharAt(std::size_t offset) const { return offset < source_.size() ? source_[offset] : '\0'; }

  std::size_t SkipDigits(std::size_t at, int base) const {
    const auto is_digit = [&](char c) {
      return base == 16 ? std::isxdigit(static_cast<unsigned char>(c)) != 0
                        : c >= '0' && c < '0' + base;
    };
    while (is_digit(CharAt(at)) || (CharAt(at) == '_' && is_digit(CharAt(at + 1)))) ++at;
    return at;
  }

  std::size_t NumberEnd(std::size_t start) const {
    const char letter = CharAt(start) == '0' ? static_cast<char>(CharAt(start + 1) | 0x20) : '\0';
    if (letter == 'x' || letter == 'o' || letter == 'b') {
      const std::size_t end = SkipDigits(start + 2, letter == 'x' ? 16 : letter == 'o' ? 8 : 2);
      return end > start + 2 ? end : start + 1;
    }
    std::size_t end = SkipDigits(start, 10);
    if (CharAt(end) == '.' && CharAt(end + 1) != '.') {
      end = IsDigit(CharAt(end + 1)) ? SkipDigits(end + 1, 10) : end + 1;
    }
    if ((CharAt(end) | 0x20) != 'e') return end;
    const std::size_t digits = end + (CharAt(end + 1) == '+' || CharAt(end + 1) == '-' ? 2 : 1);
    return IsDigit(CharAt(digits)) ? SkipDigits(digits, 10) : end;
  }

  void Number() {
    const Position start = raw_[at_].position;
    const std::size_t end = NumberEnd(start.offset);
    while (raw_[at_].position.offset < end) ++at_;
    const char next = CharAt(end);
    if (raw_[at_ - 1].end() != end || IsLetter(next) || next == '_' || (next & 0x80) != 0) {
      FailAt(start.offset, "trailing junk after numeric literal");
    }
    std::string text(source_.substr(start.offset, end - start.offset));
    std::string value = Lower(text);
    std::erase(value, '_');
    out_.push_back({TokenKind::kNumber, std::move(text), std::move(value), "", start});
  }

  // An operator is the longest run of its characters, but one of SQL's own does not end in a sign.
  void Operators() {
    Position position = raw_[at_].position;
    std::string run;
    while (IsOperator(raw_[at_]) && raw_[at_].position.offset == position.offset + run.size()) {
      run += raw_[at_++].text;
    }
    std::size_t length = run.size();
    if (run.find_first_of("~!@#%^&|`?") == std::string::npos) {
      while (length > 1 && (run[length - 1] == '+' || run[length - 1] == '-')) --length;
    }
    for (std::size_t from = 0; from < run.size(); from += std::exchange(length, 1)) {
      const std::string text = run.substr(from, length);
      out_.push_back({TokenKind::kSymbol, text, text == "!=" ? "<>" : text, "", position});
      position = position.After(text);
    }
  }

  // Strings with only a line break between them are one.
  bool Continues() const {
    const Token& next = raw_[at_];
    if (next.kind != TokenKind::kString) return false;
    const std::string_view gap = source_.substr(last_end_, next.position.offset - last_end_);
    return gap.find_first_of("\r\n") != std::string_view::npos && !Contains(gap, "/*");
  }

  Token Pass() {
    last_end_ = raw_[at_].end();
    return std::move(raw_[at_++]);
  }

  void UnicodeText() {
    const Position start = raw_[at_].position;
    at_ += 2;
    Token token = Pass();
    while (token.kind == TokenKind::kString && Continues()) token.value += Pass().value;
    char escape = '\\';
    if (raw_[at_].Is("uescape")) {
      const Token& given = raw_[at_ + 1];
      if (given.kind != TokenKind::kString || given.value.size() != 1 ||
          Contains("0123456789abcdef+'\" \t\r\n", Lower(given.value))) {
        FailAt(given.position.offset, "invalid Unicode escape character");
      }
      escape = given.value[0];
      at_ += 2;
    }
    token.value = Unescaper(token.value, start.offset).Unicode(escape);
    token.position = start;
    out_.push_back(std::move(token));
  }

  void Plain() {
    Token token = Pass();
    const std::size_t offset = token.position.offset;
    const std::string_view text = token.text;
    if (token.kind == TokenKind::kWord) token.value = Lower(text);
    if (token.kind == TokenKind::kQuotedName && token.value.empty()) {
      FailAt(offset, "zero-length delimited identifier");
    }
    if (IsAny(token, {"b", "x"}) && CharAt(token.end()) == '\'') {
      FailAt(offset, "a bit string is not supported", PgError::kUnsupported);
    }
    if (token.Is("n") && CharAt(token.end()) == '\'') token.text = token.value = "nchar";
    if (token.kind == TokenKind::kEscapedString && text[0] == '$') {
      const std::size_t tag = text.find('$', 1) + 1;
      token.value = text.substr(tag, text.size() - (2 * tag));
      token.kind = TokenKind::kString;
    } else if (token.kind == TokenKind::kEscapedString) {
      token.value = Unescaper(text.substr(2, text.size() - 3), offset).Backslashes();
      token.kind = TokenKind::kString;
      while (Continues()) {
        const std::string more = Pass().text;
        // The shared lexer has not seen a backslash as an escape there.
        if (Contains(more, "\\'")) FailAt(offset, "a continued string has an escaped quote");
        token.value +=
            Unescaper(std::string_view(more).substr(1, more.size() - 2), offset).Backslashes();
      }
    } else if (token.kind == TokenKind::kString) {
      while (Continues()) token.value += Pass().value;
    }
    out_.push_back(std::move(token));
  }

  std::string_view source_;
  std::vector<Token> raw_;
  std::size_t at_ = 0;
  std::size_t last_end_ = 0;
  std::vector<Token> out_;
};

}  // namespace

std::vector<Token> PostgresTokens(std::string_view source) { return TokenJoiner(source).Run(); }

bool IsOperator(const Token& token) {
  return token.kind == TokenKind::kSymbol &&
         kOperatorCharacters.find(token.text[0]) != std::string_view::npos;
}

}  // namespace lakekey::sql::postgres
