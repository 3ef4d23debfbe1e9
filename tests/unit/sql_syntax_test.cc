#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "base/error.h"
#include "base/text.h"
#include "sql/duckdb/parser.h"
#include "sql/lexer.h"

namespace lakekey::sql {
namespace {

using testing::ElementsAre;

std::vector<std::string> StatementsIn(std::string_view script, Dialect dialect) {
  const std::vector<Token> tokens = Tokenize(script, dialect);
  std::vector<std::string> texts;
  for (const auto statement : SplitStatements(tokens)) texts.push_back(Spell(statement));
  return texts;
}

TEST(Lexer, ScriptsSplitOnlyAtSemicolonsBetweenTokens) {
  const std::string_view script = "SELECT ';\\';' -- ;\n;; /* ; /* ; */ */ SELECT `;`";
  EXPECT_THAT(StatementsIn(script, Dialect::kDatabricks),
              ElementsAre("SELECT ';\\';'", "SELECT `;`"));
  EXPECT_EQ(Tokenize(script, Dialect::kDatabricks)[4].position.line, 2);
  EXPECT_THAT(StatementsIn(R"(e'\';' ; '\'; $a$;$$;$a$; "a;""b"; `;`)", Dialect::kDuckDb),
              ElementsAre(R"(e'\';')", R"('\')", "$a$;$$;$a$", R"("a;""b")", "`", "`"));
}

TEST(Lexer, ACommentEndsWhereItsEngineEndsIt) {
  EXPECT_THAT(StatementsIn("a --\rb --\\\nc", Dialect::kDuckDb), ElementsAre("a b c"));
  EXPECT_THAT(StatementsIn("a --\rb --\\\nc", Dialect::kDatabricks), ElementsAre("a b"));
}

TEST(Lexer, ADollarSignWithinANameStartsNothing) {
  std::vector<TokenKind> kinds;
  for (const Token& token : Tokenize("a$b$ $1 a$1 $b$ $1 $b$ 'x", Dialect::kDuckDb))
    kinds.push_back(token.kind);
  using enum TokenKind;
  EXPECT_THAT(kinds, ElementsAre(kWord, kParameter, kWord, kEscapedString, kUnclosed, kEnd));
}

TEST(Lexer, DuckDbFindsTheSameStatementsInRandomText) {
  Connection duckdb(Database({.memory_limit_bytes = 1 << 28}));
  const std::vector<std::string> pieces = {"'",   "'",  "\"",         "e'",      "\\", "$$",
                                           "$a$", "a",  " ",          "--",      "/*", "*/",
                                           "\n",  "\r", ";SELECT 1 ", ";SELECT "};
  std::mt19937 random(5);
  int parsed = 0;
  for (int round = 0; round < 2'000; ++round) {
    std::string text = "SELECT ";
    for (auto left = 1 + (random() % 6); left > 0; --left) text += pieces[random() % pieces.size()];
    const ParsedSql theirs = TryParse(duckdb, text);
    if (!theirs.error.empty()) continue;
    ++parsed;
    ASSERT_EQ(StatementsIn(text, Dialect::kDuckDb).size(), theirs.queries.size()) << text;
  }
  EXPECT_GT(parsed, 50);
}

// Each T is a table, in all the places that DuckDB's grammar has for one.
TEST(ParseTree, LosesNothingAndHidesNoTable) {
  Connection duckdb(Database({.memory_limit_bytes = 1 << 28}));
  for (
      const std::string sql : {
          "select distinct on ((from T)) t.* exclude (a, t.b) replace ((from T) as c) rename (d as "
          "e), columns(x -> (from T)) from T t(a) at (version => (from T)) tablesample 1% where "
          "(from T) group by rollup (a, (from T)) having (from T) qualify (from T) order by (from "
          "T) desc nulls first limit (from T) offset (from T)",
          "select f(distinct (from T) order by (from T)) filter ((from T)), lag(a, (from T), (from "
          "T) ignore nulls) over (partition by (from T) order by (from T) rows between (from T) "
          "preceding and (from T) following), sum(a order by (from T)) filter ((from T)) over ()",
          "select case when (from T) then (from T) else (from T) end, (from T)::decimal(3, 1)[], "
          "(from T) collate c, (from T) between (from T) and (from T), (from T) not in (1, (from "
          "T)), (from T) > any (from T), exists (from T), try((from T)), (from T)[1:(from T)], "
          "((from T)).x, not (from T), a is true, 9999999999, 1.5, null, '', #1, $1 group by all",
          "with recursive r(n) using key (n) as (from T union from T), s as (from T) from T union "
          "all by name (from T except all from T) intersect from T limit (from T) %",
          "from T a asof left join T b using (x) natural full join T c positional join T d anti "
          "join range((from T)) with ordinality e(n) on (from T) join (values ((from T))) f on 1",
          "from T pivot (sum((from T)) for a in (1, 2) group by b)",
          "from (describe from T) a join (summarize from T) b on 1",
      }) {
    const Node tree = ParseQuery(duckdb, sql);
    const auto theirs =
        duckdb.Query(Str("SELECT json_deserialize_sql(json_serialize_sql({}))", QuoteText(sql)));
    EXPECT_EQ(Print(duckdb, tree),
              static_cast<const arrow::StringArray&>(*theirs->column(0)).Value(0));
    int tables = 0;
    AnyNode(tree, [&](const Node& node) {
      tables += static_cast<int>(node.kind == NodeKind::kTable);
      return false;
    });
    EXPECT_EQ(tables, std::ranges::count(sql, 'T')) << sql;
  }
}

TEST(ParseTree, PrintsDoublesAndCrossJoinsAsTheyWereMeant) {
  Connection duckdb(Database({.memory_limit_bytes = 1 << 28}));
  EXPECT_EQ(Print(duckdb, ParseQuery(duckdb, "SELECT 1e3 AS x FROM a CROSS JOIN b")),
            "SELECT CAST('1000.0' AS DOUBLE) AS x FROM a INNER JOIN b ON (true)");
}

}  // namespace
}  // namespace lakekey::sql
