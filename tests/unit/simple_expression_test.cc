#include "sql/duckdb/simple_expression.h"

#include <arrow/array/array_base.h>
#include <arrow/json/from_string.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <gtest/gtest.h>

#include "base/arrow_status.h"
#include "sql/duckdb/expressions.h"

namespace lakekey::sql {
namespace {

// Only the last row has text that is not ASCII.
BatchPtr Accounts() {
  const TypePtr home = arrow::struct_({{"Zip", arrow::int32()}, {"city", arrow::utf8()}});
  return Ok(arrow::RecordBatch::FromStructArray(Ok(arrow::json::ArrayFromJSONString(
      arrow::struct_({{"id", arrow::int64()},
                      {"email", arrow::utf8()},
                      {"kind", arrow::dictionary(arrow::int32(), arrow::utf8())},
                      {"home", home},
                      {"a", arrow::boolean()},
                      {"b", arrow::boolean()},
                      {"order", arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")}}),
      R"([[1, " Ann@X ", "it's", [10, "Rome"], true, true, 0],
          [2, null, null, null, true, false, null],
          [3, "", "n", [null, " OSLO"], true, null, 5],
          [4, "\tAZaz@[`{\n", "n", [10, null], false, true, null],
          [null, "   ", "N", null, false, false, 1],
          [6, "a  b", "n", [3, ""], false, null, null],
          [7, "Q", "", [4, "x"], null, true, 2],
          [8, "q", "n", [5, "y"], null, false, null],
          [9, "z", "n", [6, "z"], null, null, 3],
          [0, "\u00a0ÉẞİΣ ", "n", [7, "Ö"], true, true, 4]])"))));
}

TEST(SimpleExpression, GivesWhatDuckDbGives) {
  const BatchPtr all = Accounts();
  const std::vector<std::string> columns = all->schema()->field_names();
  const Context forced({.stress = {.force = {"duckdb-expressions"}}});
  for (const std::string text : {"lower(trim(email))",
                                 "UPPER(\"Email\")",
                                 "trim(kind) -- why",
                                 "home.zip",
                                 "lower(home.CITY)",
                                 "kind = 'it''s'",
                                 "id <> 3",
                                 "home.zip != 10",
                                 "id = 99999999999",
                                 "a = true",
                                 "a AND b",
                                 "a OR b",
                                 "NOT a AND b OR a",
                                 "a OR b AND NOT a",
                                 "NOT id = 2",
                                 "NOT email IS NULL",
                                 "\"order\" IS NOT NULL",
                                 "(a OR b) IS NULL",
                                 "TRY(home.city)",
                                 "CASE WHEN (a) THEN true END",
                                 "CASE WHEN NOT b THEN id END",
                                 "CASE WHEN kind = 'n' THEN lower(email) END",
                                 "CASE WHEN b THEN home.zip END"}) {
    SCOPED_TRACE(text);
    const auto simple = SimpleExpression::Parse(text, columns);
    ASSERT_TRUE(simple.has_value());
    const Expressions ours(Context(), {text}, columns, "accounts");
    const Expressions theirs(forced, {text}, columns, "accounts");
    EXPECT_EQ(ours.inputs(), theirs.inputs());
    for (const BatchPtr& ascii : {all->Slice(0, 9), all->Slice(3, 5), all->Slice(0, 0)}) {
      const ArrayPtr values = simple.value().Evaluate(*ascii);
      ASSERT_NE(values, nullptr);
      EXPECT_TRUE(values->ValidateFull().ok());
      EXPECT_EQ(values->Diff(*theirs.Evaluate(*ascii).at(0)), "");
    }
    EXPECT_EQ(ours.Evaluate(*all).at(0)->Diff(*theirs.Evaluate(*all).at(0)), "");
  }
}

TEST(SimpleExpression, LeavesTheRestToDuckDb) {
  const std::vector<std::string> columns = Accounts()->schema()->field_names();
  for (const char* text :
       {"", "id = 1.5", "id = 1e3", "id = -1", "id < > 1", "id = 1 IS NULL", "order IS NULL",
        "lower(email", "trim(email, 'x')", "email.lower()", "nobody", "a b", "a; b", "a /* open",
        "kind = E'n'", "CASE WHEN a THEN id ELSE 0 END", "null", "NOT", "home."}) {
    EXPECT_FALSE(SimpleExpression::Parse(text, columns).has_value()) << text;
  }
  for (const char* text : {"lower(id)", "id = '1'", "NOT id", "home", "home.street", "email.x"})
    EXPECT_EQ(SimpleExpression::Parse(text, columns).value().Evaluate(*Accounts()), nullptr)
        << text;
}

}  // namespace
}  // namespace lakekey::sql
