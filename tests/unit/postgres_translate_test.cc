#include <gtest/gtest.h>

#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "sql/lexer.h"
#include "sql/postgres/translate.h"

namespace lakekey::sql::postgres {
namespace {

Table FindTestTable(const std::vector<std::string>& name, std::optional<std::int64_t> /*version*/) {
  Table table{"public", name.back(), QuoteName(name.back())};
  if (name.back() == "g") {
    table.columns = {{"k", Kind::kInt4}, {"name", Kind::kText}, {"rate", Type::Decimal(6, 3)}};
    return table;
  }
  table.columns = {{"id", Kind::kInt4},
                   {"k", Kind::kInt4},
                   {"sm", Kind::kInt2},
                   {"i", Kind::kInt4},
                   {"big", Kind::kInt8},
                   {"n", Type::Decimal(10, 2)},
                   {"m", Type::Decimal(20, 6)},
                   {"f", Kind::kFloat8},
                   {"r", Kind::kFloat4},
                   {"s", Kind::kText},
                   {"u", Kind::kText},
                   {"b", Kind::kBool},
                   {"d", Kind::kDate},
                   {"ts", Kind::kTimestamp},
                   {"tz", Kind::kTimestampTz},
                   {"xs", Type(Kind::kInt4).Array()},
                   {"ws", Type(Kind::kText).Array()}};
  return table;
}

std::vector<std::vector<Token>> PostgresForms() {
  std::ifstream file(LAKEKEY_SOURCE_DIR "/tests/differential/pg_forms.sql");
  std::vector<std::vector<Token>> forms;
  for (std::string line; std::getline(file, line);) {
    std::vector<Token> tokens =
        Tokenize(line.substr(line.starts_with('!') ? 1 : 0), Dialect::kDuckDb);
    tokens.pop_back();
    if (!tokens.empty()) forms.push_back(std::move(tokens));
  }
  return forms;
}

TEST(PostgresTranslate, AMutatedQueryIsTranslatedOrGetsAnErrorWithItsPlace) {
  const std::vector<std::vector<Token>> forms = PostgresForms();
  ASSERT_GT(forms.size(), 100U);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto any = [&](auto& items) { return items.begin() + (random() % items.size()); };
  const std::vector<std::string> operands = {"NULL",   "$1",       "'1'",      "g",
                                             "t.*",    "xs",       "1.50",     "ROW()",
                                             "(k, n)", "random()", "count(*)", "(SELECT k)"};
  int translated = 0;
  for (int round = 0; round < 3000; ++round) {
    std::vector<Token> tokens = *any(forms);
    const auto at = any(tokens);
    if (round % 8 == 0) {
      tokens.erase(at, round % 16 == 0 ? tokens.end() : at + 1);
    } else {
      *at = Fragment(round % 8 < 3 ? any(*any(forms))->text : *any(operands));
    }
    const std::string query = Spell(tokens);
    try {
      translated += static_cast<int>(!Translate(query, {.find_table = FindTestTable}).sql.empty());
    } catch (const PgError& error) {
      EXPECT_LE(error.offset().value_or(0), query.size()) << query;
    } catch (const std::exception& failure) {
      ADD_FAILURE() << query << "\n" << failure.what();
    }
  }
  EXPECT_GT(translated, 100);
}

}  // namespace
}  // namespace lakekey::sql::postgres
