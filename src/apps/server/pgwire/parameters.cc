#include "apps/server/pgwire/parameters.h"

#include <algorithm>

#include "apps/server/pgwire/wire.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "query/script.h"

namespace lakekey::serve {
namespace {

constexpr Oid kUnknownOid = 705;

// The narrowest DECIMAL that holds all of the numbers as they are written.
std::string DecimalFor(const Elements& numbers) {
  constexpr std::size_t kMaxDigits = 38;
  std::size_t whole = 1;
  std::size_t scale = 0;
  for (const auto& number : numbers) {
    const std::string text = number.value_or("");
    const std::size_t exponent_at = std::min(text.find_first_of("eE"), text.size());
    if (text.find_first_not_of("+-.0123456789eE") != std::string::npos) return "DOUBLE";
    const std::int64_t exponent = std::clamp<std::int64_t>(
        std::strtol(text.c_str() + std::min(exponent_at + 1, text.size()), nullptr, 10), -999, 999);
    const std::string_view digits = std::string_view(text).substr(0, exponent_at);
    const std::size_t point = std::min(digits.find('.'), digits.size());
    const std::size_t first = std::min(digits.find_first_not_of("+-0"), point);
    whole = std::max<std::int64_t>(whole, static_cast<std::int64_t>(point - first) + exponent);
    scale = std::max<std::int64_t>(scale,
                                   std::ranges::count_if(digits.substr(point), IsDigit) - exponent);
  }
  if (whole + scale > kMaxDigits) {
    throw PgError("22003", Str("a numeric parameter has over {} digits", kMaxDigits),
                  "round it, or send it as a float");
  }
  return Str("DECIMAL({},{})", whole + scale, scale);
}

// Where DuckDB reads a type's text otherwise than Postgres writes it.
void Respell(const PgType& type, std::string& text) {
  if (type.layout == Layout::kBytes && text.starts_with("\\x")) {
    std::string escaped;
    for (std::size_t at = 2; at < text.size(); at += 2) escaped += "\\x" + text.substr(at, 2);
    text = std::move(escaped);
  } else if (type.category == 'D' && text.ends_with(" BC")) {
    text.erase(text.size() - 3);
    text.insert(std::min(text.find(' '), text.size()), " (BC)");
  } else if (type.layout == Layout::kInterval) {
    std::erase(text, '+');
  }
}

std::string StringLiteral(const std::optional<std::string>& text) {
  if (text) RequireText(*text);
  return text ? sql::QuoteText(*text) : "NULL";
}

Elements ValuesIn(const PgType& type, bool is_array, std::string_view value, bool is_binary) {
  if (!is_array) return {is_binary ? ToText(type, value) : std::string(value)};
  if (is_binary) return ElementsOf(type, value);
  if (auto elements = ParseArray(value)) return std::move(*elements);
  throw PgError("22P02", "a parameter is not an array of one dimension");
}

// The n of $n, and otherwise 0.
std::size_t ParameterNumber(const Token& token) {
  if (token.kind != TokenKind::kParameter) return 0;
  return ParseWhole<std::size_t>(token.text.substr(1)).value_or(0);
}

// Of such words as ":: int8 [ ]". A type of several words is left open.
Oid TypeOfCast(Cursor words) {
  if (!words.Take("::") || words.AtEnd()) return 0;
  const Token& name = words.Next();
  if (words.TakeAny({"(", "with", "without", "precision", "varying"})) return 0;
  for (const PgType& type : PgTypes()) {
    if (name.Is(type.name) || name.Is(type.spelling) || (name.Is("int") && type.name == "int4")) {
      return words.Take("[") ? type.array_oid : type.oid;
    }
  }
  return 0;
}

}  // namespace

std::vector<Oid> ParameterTypes(const Tokens& statement, std::vector<Oid> given) {
  constexpr std::size_t kMaxParameters = 65'535;
  for (Cursor words(statement); !words.AtEnd();) {
    const std::size_t number = ParameterNumber(words.Next());
    if (number > kMaxParameters) throw PgError("42P02", Str("there is no parameter ${}", number));
    given.resize(std::max(given.size(), number));
    if (number > 0 && given[number - 1] == 0) given[number - 1] = TypeOfCast(words);
  }
  return given;
}

std::string ListLiteral(const Elements& elements) {
  return Str("[{}]", Join(Map(elements, StringLiteral)));
}

std::string Literal(Oid oid, std::optional<std::string_view> value, bool is_binary) {
  const PgType* type = FindType(oid);
  if (type == nullptr) {
    if (value && is_binary && oid != 0 && oid != kUnknownOid) {
      throw PgError(PgError::kUnsupported, Str("a binary parameter has the unknown type {}", oid),
                    "send it as text");
    }
    return StringLiteral(std::optional<std::string>(value));
  }
  const bool is_array = oid == type->array_oid;
  Elements values = value ? ValuesIn(*type, is_array, *value, is_binary) : Elements();
  for (auto& text : values) {
    if (text) Respell(*type, *text);
  }
  std::string sql = !value ? "NULL" : is_array ? ListLiteral(values) : StringLiteral(values[0]);
  // Text stays a bare literal, which can be a pattern, or be compared with a date.
  if (value && !is_array && type->in_duckdb == "VARCHAR") return sql;
  return Str("(CAST({} AS {}{}))", sql,
             type->layout == Layout::kNumeric ? DecimalFor(values) : type->in_duckdb,
             is_array ? "[]" : "");
}

Tokens Substitute(Tokens statement, std::span<const std::string> literals) {
  std::size_t bytes = 0;
  for (Token& token : statement) {
    const std::size_t number = ParameterNumber(token);
    if (number > literals.size()) throw PgError("42P02", Str("there is no parameter ${}", number));
    if (number > 0) token = sql::Fragment(literals[number - 1]);
    bytes += token.text.size();
    if (bytes > query::kMaxSqlBytes) {
      throw PgError(
          PgError::kLimit,
          Str("the query is longer than {} MiB with its parameters", query::kMaxSqlBytes >> 20),
          "put long lists of values in a table of the lake, and join to it");
    }
  }
  return statement;
}

}  // namespace lakekey::serve
