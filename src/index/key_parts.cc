#include "index/key_parts.h"

#include <arrow/type.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <stdexcept>

#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/text.h"
#include "index/cache_dir.h"
#include "index/declarations.h"
#include "keys/projection.h"
#include "sql/duckdb/determinism.h"
#include "sql/duckdb/parser.h"
#include "sql/duckdb/simple_expression.h"
#include "sql/lexer.h"
#include "table/table_source.h"

namespace lakekey::index {
namespace {

constexpr std::size_t kMaxExpressionBytes = 4096;

std::vector<sql::Token> TokensOf(std::string_view text) {
  std::vector<sql::Token> tokens = sql::Tokenize(text, Dialect::kDuckDb);
  tokens.pop_back();
  return tokens;
}

std::string TextOf(std::span<const sql::Token> tokens) {
  return std::string(Trim(sql::Spell(tokens)));
}

sql::Connection OpenParser() {
  constexpr std::int64_t kParserBytes = 64'000'000;
  return sql::Connection(sql::Database({.memory_limit_bytes = kParserBytes}));
}

// Only the parser can tell a column from a function, a field, a type or a unit of the same name.
bool StandsForColumn(sql::Connection& connection, std::vector<sql::Token> tokens, std::size_t at) {
  const std::string probe = "lakekey_probe";
  tokens[at].text = sql::QuoteName(probe);
  const auto is_probe = [&](const sql::Node& node) {
    // In a chained call such as name.lower(), the column is parsed as the function's schema.
    if (node.IsCall()) return (node.catalog.empty() ? node.schema : node.catalog) == probe;
    return node.kind == sql::NodeKind::kColumn && node.names.front() == probe;
  };
  return std::ranges::any_of(sql::TryParse(connection, "SELECT " + TextOf(tokens)).queries,
                             [&](const sql::Node& query) { return sql::AnyNode(query, is_probe); });
}

bool IsSameToken(const sql::Token& a, const sql::Token& b) {
  return a.IsName() && b.IsName() ? EqualsIgnoreCase(a.value, b.value) : a.text == b.text;
}

bool IsSamePart(const std::string& a, const std::string& b) {
  return IsSameName(a, b) || std::ranges::equal(TokensOf(a), TokensOf(b), IsSameToken);
}

void RequireDeterministic(const Context& context, const table::TableSource& table,
                          const std::vector<std::string>& expressions) {
  const char* hint = "compute it from the row's own columns, or store its value in a column";
  if (!HasNames(table.column_names(), keys::ColumnsUsed(context, table, expressions)))
    throw Error(ErrorKind::kUsage, "a key cannot use _file, since rows move between files", hint);
  sql::Connection connection = OpenParser();
  if (const auto name = sql::FindUnstableFunction(connection, expressions, table.column_names())) {
    throw Error(ErrorKind::kUsage,
                Str("a key cannot use {}, which may give another value the next time", *name),
                hint);
  }
}

}  // namespace

std::vector<std::string> RequireParts(const Context& context, const table::DefinitionPtr& table,
                                      const std::vector<std::string>& parts) {
  return RequireParts(context, table, UniqueKey{parts}).columns;
}

UniqueKey RequireParts(const Context& context, const table::DefinitionPtr& table,
                       const UniqueKey& key) {
  if (key.where.empty() && AsColumns(*table, key.columns))
    return {RequireColumns(*table, key.columns)};
  std::vector<std::string> expressions = key.columns;
  if (!key.where.empty()) expressions.push_back(key.where);
  std::erase_if(expressions,
                [&](const std::string& text) { return AsColumns(*table, {text}).has_value(); });
  for (const std::string& text : expressions) {
    if (text.size() <= kMaxExpressionBytes) continue;
    throw Error(ErrorKind::kLimit,
                Str("an expression of a key has over {} bytes", Grouped(kMaxExpressionBytes)),
                "store its value in a column, and declare the key on that");
  }
  const table::TableSource no_rows(context, table, {});
  const keys::Projection bound(context, no_rows, keys::Terms(key.columns));
  if (!key.where.empty()) keys::RowsWhere(context, no_rows, RowSet(0), key.where);
  RequireDeterministic(context, no_rows, expressions);
  UniqueKey spelled = FromTemplate(*table, ToTemplate(*table, key));
  for (const std::string& part : spelled.columns) {
    if (std::ranges::count_if(spelled.columns, std::bind_front(IsSamePart, part)) > 1)
      throw Error(ErrorKind::kUsage, Str("the key names {} twice", part), "name it once");
  }
  return spelled;
}

bool AreSameParts(std::span<const std::string> a, std::span<const std::string> b) {
  return std::ranges::is_permutation(a, b, IsSamePart);
}

bool IsSameKey(const UniqueKey& a, const UniqueKey& b) {
  return AreSameParts(a.columns, b.columns) && IsSamePart(a.where, b.where);
}

std::vector<std::string> ColumnsRead(const Context& context, const table::DefinitionPtr& table,
                                     const std::vector<std::string>& parts) {
  if (auto columns = AsColumns(*table, parts)) return *std::move(columns);
  return keys::ColumnsUsed(context, table::TableSource(context, table, {}), parts);
}

std::vector<std::string> ColumnsMentioned(std::span<const std::string> columns,
                                          const UniqueKey& key) {
  std::vector<std::string> mentioned;
  const auto add = [&](const std::string& name) {
    const auto column = FindName(columns, name);
    if (column && !Contains(mentioned, columns[*column])) mentioned.push_back(columns[*column]);
    return column.has_value();
  };
  const auto add_all = [&](const std::string& text) {
    if (add(text)) return;
    for (const sql::Token& token : TokensOf(text)) {
      if (token.IsName()) add(token.value);
    }
  };
  std::ranges::for_each(key.columns, add_all);
  if (!key.where.empty()) add_all(key.where);
  return mentioned;
}

std::vector<std::string> FilteredParts(const table::Definition& table, const UniqueKey& key) {
  if (key.where.empty()) return key.columns;
  const auto filtered = [&](const std::string& value) {
    return Str("CASE WHEN ({}) THEN {} END", key.where, value);
  };
  std::vector<std::string> terms = Map(key.columns, [&](const std::string& part) {
    return AsColumns(table, {part}) ? part : filtered(part);
  });
  if (terms == key.columns) terms.push_back(filtered("true"));
  return terms;
}

std::string DescribeParts(const table::Definition& table, const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) {
    const std::vector<std::string> columns = ColumnsMentioned(table.column_names(), {{part}});
    text += DescribeColumns(table, columns);
    if (FindName(table.column_names(), part)) continue;
    // An expression finds the fields of a struct by their names.
    for (const std::string& column : columns)
      text += table.schema()->GetFieldByName(column)->type()->ToString() + ";";
    text += Str("as {};", Quote(part, '\''));
  }
  return text;
}

KeyTemplate ToTemplate(const table::Definition& table, const UniqueKey& key) {
  KeyTemplate stored;
  std::optional<sql::Connection> connection;
  const auto number_of = [&](const std::string& column) {
    if (!Contains(stored.columns, column)) stored.columns.push_back(column);
    return Str("${}", std::ranges::find(stored.columns, column) - stored.columns.begin() + 1);
  };
  const auto numbered = [&](const std::string& text) {
    if (const auto column = AsColumns(table, {text})) return number_of(column->front());
    if (!connection) connection = OpenParser();
    const std::vector<sql::Token> given = TokensOf(text);
    std::vector<sql::Token> tokens = given;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      const auto column = FindName(table.column_names(), given[i].value);
      if (!column || !given[i].IsName() || !StandsForColumn(*connection, given, i)) continue;
      tokens[i].text = number_of(table.column_names()[*column]);
      // A quoted name needs no space beside a word, and its number does.
      if (i > 0 && tokens[i - 1].kind == sql::TokenKind::kWord) tokens[i].space = " ";
      if (i + 1 < tokens.size() && tokens[i + 1].IsName()) tokens[i + 1].space = " ";
    }
    return TextOf(tokens);
  };
  stored.key.columns = Map(key.columns, numbered);
  if (!key.where.empty()) stored.key.where = numbered(key.where);
  return stored;
}

UniqueKey FromTemplate(const table::Definition& table, const KeyTemplate& stored) {
  const auto column_of = [&](const sql::Token& token) {
    return stored.columns.at(ParseInteger(token.text.substr(1)).value_or(0) - 1);
  };
  const auto is_number = [](const sql::Token& token) {
    return token.kind == sql::TokenKind::kParameter;
  };
  const auto spelled = [&](std::vector<sql::Token> tokens) {
    for (sql::Token& token : tokens) {
      if (!is_number(token)) continue;
      const std::string name = column_of(token);
      token.text = sql::MayStandBare(name) ? name : sql::QuoteName(name);
    }
    return TextOf(tokens);
  };
  const auto part = [&](const std::string& text) {
    const std::vector<sql::Token> tokens = TokensOf(text);
    if (tokens.size() == 1 && is_number(tokens.front())) return column_of(tokens.front());
    // A column such as "address.zip" would be taken in the expression's place.
    const std::string expression = spelled(tokens);
    return AsColumns(table, {expression}) ? Str("({})", expression) : expression;
  };
  if (stored.key.columns.empty()) throw std::out_of_range("it has no parts");
  return {Map(stored.key.columns, part), spelled(TokensOf(stored.key.where))};
}

}  // namespace lakekey::index
