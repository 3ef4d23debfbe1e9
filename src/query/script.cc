#include "query/script.h"

#include <span>

#include "base/error.h"
#include "base/ranges.h"
#include "sql/duckdb/duckdb.h"
#include "sql/lexer.h"

namespace lakekey::query {
namespace {

// Reads a query, or CREATE [OR REPLACE] [TEMPORARY] VIEW name [(columns)] AS query.
ScriptStatement ReadStatement(std::string_view script, std::span<const sql::Token> tokens) {
  // The last token is left for the query.
  sql::TokenCursor in(tokens.first(tokens.size() - 1));
  const auto take_names = [&](std::string_view separator) {
    std::vector<std::string> names;
    while (!in.AtEnd() && (names.empty() || in.Take(separator)))
      names.push_back(in.Advance().value);
    return names;
  };
  if (in.Take("explain"))
    throw sql::SqlError("EXPLAIN cannot run here", Msg("add `--explain` instead"));
  ScriptStatement statement;
  if (in.Take("create")) {
    if (in.Take("or")) in.Take("replace");
    in.TakeAny({"temporary", "temp"});
    if (!in.Take("view")) {
      throw sql::SqlError("only a view can be created here",
                          Msg("write a query's rows with `-o OUT`"));
    }
    statement.view = take_names(".");
    const bool has_columns = in.Take("(");
    if (has_columns) statement.columns = take_names(",");
    if ((has_columns && !in.Take(")")) || !in.Take("as")) {
      throw sql::SqlError("cannot read the CREATE VIEW statement",
                          "write CREATE VIEW name [(columns)] AS query");
    }
  }
  const std::size_t begin = tokens[in.at()].position.offset;
  statement.query = script.substr(begin, tokens.back().end() - begin);
  return statement;
}

}  // namespace

std::vector<ScriptStatement> SplitScript(std::string_view sql, Dialect dialect) {
  if (sql.size() > kMaxSqlBytes) {
    throw Error(ErrorKind::kLimit, Str("the SQL is longer than {} MiB", kMaxSqlBytes >> 20),
                "put long lists of values in a file, and join to it");
  }
  const std::vector<sql::Token> tokens = sql::Tokenize(sql, dialect);
  return Map(sql::SplitStatements(tokens), std::bind_front(ReadStatement, sql));
}

}  // namespace lakekey::query
