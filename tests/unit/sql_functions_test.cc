#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <gtest/gtest.h>

#include "base/text.h"
#include "sql/duckdb/duckdb.h"
#include "sql/duckdb/tree.h"
#include "sql/spark/functions.h"

namespace lakekey::sql {
namespace {

// The names that a query of DuckDB's catalog gives, and that fail the test.
std::vector<std::string> Unknown(const std::string& where, bool (*test)(const Node&)) {
  Connection connection(Database({.memory_limit_bytes = 1 << 28}));
  const auto rows =
      connection.Query("SELECT DISTINCT function_name FROM duckdb_functions() WHERE " + where);
  EXPECT_GT(rows->num_rows(), 0);
  std::vector<std::string> names;
  for (std::int64_t i = 0; i < rows->num_rows(); ++i) {
    const std::string name = static_cast<const arrow::StringArray&>(*rows->column(0)).GetString(i);
    if (!test({.kind = NodeKind::kCall, .name = name})) names.push_back(name);
  }
  return names;
}

TEST(SqlFunctions, EveryAggregateOfDuckDbIsKnown) {
  const std::string windows =
      "'cume_dist', 'dense_rank', 'fill', 'first_value', 'lag', 'last_value', 'lead', "
      "'nth_value', 'ntile', 'percent_rank', 'rank', 'rank_dense', 'row_number'";
  EXPECT_EQ(Unknown("function_type = 'aggregate' AND function_name NOT IN (" + windows + ")",
                    IsAggregate),
            std::vector<std::string>());
}

TEST(SqlFunctions, EveryVolatileFunctionOfDuckDbIsKnown) {
  EXPECT_EQ(Unknown("stability = 'VOLATILE' AND function_name NOT IN "
                    "('error', 'write_log', 'lakekey_has')",
                    IsVolatile),
            std::vector<std::string>());
}

TEST(SqlFunctions, AStarInTheTableMatchesAPrefix) {
  EXPECT_TRUE(HasTrait("duckdb_settings", Trait::kInspectsEngine));
  EXPECT_FALSE(HasTrait("duckdb", Trait::kInspectsEngine));
  EXPECT_FALSE(HasTrait("duckdb_settings", Trait::kInspectsEngine, Dialect::kDatabricks));
}

// A pipeline skips a query whose inputs have not changed, unless the table marks a call in it.
TEST(SqlFunctions, EveryTranslationThatVariesIsKnown) {
  int varying = 0;
  for (const auto group :
       {spark::NumberFunctions(), spark::TextFunctions(), spark::TimeFunctions()}) {
    for (const spark::Function& function : group) {
      const auto uses = [&](const char* call) {
        return function.pattern.find(call) != std::string::npos;
      };
      if (!uses("now()") && !uses("random()") && !uses("uuid()")) continue;
      for (const std::string& name : SplitList(function.names)) {
        ++varying;
        const Trait trait = uses("now()") ? Trait::kReadsClock : Trait::kVolatile;
        EXPECT_TRUE(HasTrait(name, trait, Dialect::kDatabricks)) << name;
      }
    }
  }
  EXPECT_GE(varying, 8);
}

}  // namespace
}  // namespace lakekey::sql
