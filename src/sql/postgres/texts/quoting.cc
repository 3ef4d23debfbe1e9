// Text that holds SQL: format, the quote functions and parse_ident.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/postgres/error.h"
#include "sql/postgres/numbers/number_text.h"
#include "sql/postgres/texts/characters.h"
#include "sql/postgres/texts/runtime.h"
#include "sql/postgres/translate.h"

namespace lakekey::sql::postgres {
namespace {

std::string QuoteLiteral(std::string_view text) {
  return (Contains(text, "\\") ? "E" : "") + ReplaceAll(Quote(text, '\''), "\\", "\\\\");
}

// A specifier is %[position$][-][width | * | *position$] and one of s, I and L.
class Formatter {
 public:
  Formatter(std::string_view format, const ViewArray& arguments)
      : rest_(format), arguments_(arguments) {}

  std::string Run() {
    std::string result;
    for (std::size_t at = 0; (at = rest_.find('%')) < rest_.size();) {
      result += rest_.substr(0, at);
      rest_.remove_prefix(at + 1);
      result += Take('%') ? "%" : Specifier();
      RequireFitsValue(std::ssize(result));
    }
    return result.append(rest_);
  }

 private:
  [[noreturn]] static void Fail(const std::string& message, const char* hint = "") {
    throw PgError(PgError::kBadValue, message, std::string(hint));
  }

  static constexpr const char* kPercentHint = R"(For a single "%" use "%%".)";

  bool Take(char c) {
    if (rest_.empty()) Fail("unterminated format() type specifier", kPercentHint);
    if (rest_.front() != c) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::optional<std::int32_t> Digits() {
    const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789"));
    if (digits.empty()) return std::nullopt;
    rest_.remove_prefix(digits.size());
    const auto number = ParseWhole<std::int32_t>(digits);
    if (!number) throw PgError(PgError::kOutOfRange, "number is out of range");
    return number;
  }

  // Without a position, the one after the last.
  MaybeView Argument(std::optional<std::int32_t> position) {
    if (position == 0) Fail("format specifies argument 0, but arguments are numbered from 1");
    last_ = position.value_or(last_ + 1);
    if (last_ > std::ssize(arguments_)) Fail("too few arguments for format()");
    return arguments_[last_ - 1];
  }

  std::string Specifier() {
    std::optional<std::int32_t> position;
    std::optional<std::int32_t> width = Digits();
    std::optional<std::int32_t> width_position;
    bool is_left_aligned = false;
    bool has_star = false;
    if (!width || Take('$')) {
      position = width;
      while (Take('-')) is_left_aligned = true;
      has_star = Take('*');
      width = Digits();
      if (has_star && width && !Take('$')) Fail("width argument position must be ended by \"$\"");
      width_position = width;
    }
    const char type = Take('s') ? 's' : Take('I') ? 'I' : Take('L') ? 'L' : '\0';
    if (type == '\0') {
      Fail(Str("unrecognized format() type specifier \"{}\"", FirstCharacter(rest_)), kPercentHint);
    }
    const std::int64_t signed_width =
        has_star ? ReadInteger(Argument(width_position).value_or("0"), 32) : width.value_or(0);
    std::string text = Converted(type, Argument(position));
    if (signed_width == std::numeric_limits<std::int32_t>::min()) {
      throw PgError(PgError::kOutOfRange, "number is out of range");
    }
    RequireFitsValue(std::abs(signed_width));
    const auto spaces = std::max<std::int64_t>(std::abs(signed_width) - CountCharacters(text), 0);
    return text.insert(is_left_aligned || signed_width < 0 ? text.size() : 0, spaces, ' ');
  }

  static std::string Converted(char type, MaybeView value) {
    if (type == 's') return std::string(value.value_or(""));
    if (type == 'L') return value ? QuoteLiteral(*value) : "NULL";
    if (!value) throw PgError("22004", "null values cannot be formatted as an SQL identifier");
    return QuoteIdentifier(*value);
  }

  std::string_view rest_;
  const ViewArray& arguments_;
  std::int32_t last_ = 0;
};

std::string FormatText(std::string_view format, const std::optional<ViewArray>& arguments) {
  return Formatter(format, arguments.value_or(ViewArray())).Run();
}

// How many bytes at the front are one identifier, or 0.
std::size_t IdentifierSize(std::string_view text) {
  std::size_t size = 0;
  if (text.starts_with('"')) {
    while (size < text.size() && text[size] == '"') {
      size = text.find('"', size + 1);
      if (size++ == std::string_view::npos) return 0;
    }
    return size == 2 ? 0 : size;
  }
  for (const char c : text) {
    const bool may_start = IsLetter(c) || c == '_' || (c & 0x80) != 0;
    if (!may_start && (size == 0 || (!IsDigit(c) && c != '$'))) break;
    ++size;
  }
  return size;
}

std::vector<std::string> ParseIdentifiers(std::string_view text, bool is_strict) {
  std::vector<std::string> names;
  std::string_view rest = TrimBlanks(text);
  while (const std::size_t size = IdentifierSize(rest)) {
    const std::string_view name = rest.substr(0, size);
    names.push_back(name.starts_with('"') ? Unquote(name) : Lower(name));
    rest = TrimBlanks(rest.substr(size));
    if (!rest.starts_with('.')) {
      if (rest.empty() || !is_strict) return names;
      break;
    }
    rest = TrimBlanks(rest.substr(1));
  }
  throw PgError(PgError::kBadValue, Str("string is not a valid identifier: \"{}\"", text));
}

constexpr auto kQuotingRuntime = std::array{
    Scalar<FormatText>("pg_format"),
    Scalar<QuoteIdentifier>("pg_quote_ident"),
    Scalar<QuoteLiteral>("pg_quote_literal"),
    Scalar<ParseIdentifiers>("pg_parse_ident"),
};

}  // namespace

std::span<const RuntimeFunction> QuotingRuntime() { return kQuotingRuntime; }

}  // namespace lakekey::sql::postgres
