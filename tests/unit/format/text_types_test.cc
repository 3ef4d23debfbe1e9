#include "types/type_names.h"

#include <chrono>

#include "base/text.h"
#include "format/text/type_inference.h"
#include "format/text_fixture.h"
#include "types/text/calendar.h"

namespace lakekey::format::text_test {
namespace {

using testing::HasSubstr;

// The column, or the error, that these values give.
std::string Read(const Texts& values, types::View view, const TextOptions& options = {},
                 const TypePtr& type = nullptr, char delimiter = ',') {
  std::string csv = Str("k{}v\n", delimiter);
  for (const std::string& value : values) csv += Str("k{}{}\n", delimiter, Quote(value, '"'));
  std::string result;
  const std::string error =
      ErrorOf([&] { result = Opened({csv}, Format::kCsv, options).Typed({"v", view, type}); });
  return result.empty() ? error : result;
}

std::string Stored(const Texts& values) { return Read(values, types::View::kStored); }
std::string Key(const Texts& values) { return Read(values, types::View::kStoredKey); }
std::string Ordered(const Texts& values) { return Read(values, types::View::kOrdered); }
std::string Stated(const Texts& values, const std::string& type) {
  return Read(values, types::View::kWritten, {.types = {{"V", type}}});
}

TEST(TextTypes, StoredLosesNoDigit) {
  EXPECT_EQ(Stored({"-9223372036854775808", ""}), "int64: -9223372036854775808 NULL");
  EXPECT_EQ(Stored({"9223372036854775808"}), "decimal128(38, 0): 9223372036854775808");
  EXPECT_EQ(Stored({"1.5", "-0.25", "3"}), "decimal128(18, 2): 1.50 -0.25 3.00");
  EXPECT_EQ(Stored({"1e3", "0.30000000000000004", "NaN"}),
            "double: 1000.0 0.30000000000000004 NaN");
  EXPECT_EQ(Stored({"TRUE", "false"}), "bool: true false");
  EXPECT_EQ(Stored({"2024-02-29"}), "date32[day]: 2024-02-29");
  EXPECT_EQ(Stored({"2024-03-09", "2024-03-09 08:00:00.5"}),
            "timestamp[us]: 2024-03-09T00:00:00 2024-03-09T08:00:00.500");
  EXPECT_EQ(Stored({"2024-03-09T00:30:00.000000001+01:00"}),
            "timestamp[ns, tz=UTC]: 2024-03-08T23:30:00.000000001Z");
  for (const Texts& values : std::vector<Texts>{{"007", "7"},
                                                {"+15550100"},
                                                {"1" + std::string(38, '0')},
                                                {"1e3", "9007199254740993"},
                                                {"1e999"},
                                                {"2023-02-29"},
                                                {"1,5"},
                                                {"01/02/2024"},
                                                {"1", "N/A"},
                                                {"2024-03-09T08:00:00Z", "2024-03-09T08:00:00"}}) {
    EXPECT_EQ(Stored(values), "string: " + Join(values, " "));
  }
}

TEST(TextTypes, StoredKeysStayDistinct) {
  EXPECT_EQ(Key({"1", "-20"}), "int64: 1 -20");
  EXPECT_EQ(Key({"1.50", "2.00"}), "decimal128(18, 2): 1.50 2.00");
  EXPECT_EQ(Key({"true", "false"}), "bool: true false");
  for (const Texts& values :
       std::vector<Texts>{{"1", "1.0"},
                          {"0", "-0"},
                          {"1", " 1"},
                          {".5", "0.5"},
                          {"1e1", "10"},
                          {"true", "TRUE"},
                          {"2024-03-09T08:00:00", "2024-03-09 08:00:00"},
                          {"2024-03-09T08:00+01:00", "2024-03-09T09:00+02:00"}}) {
    EXPECT_EQ(Key(values), "string: " + Join(values, " "));
  }
}

TEST(TextTypes, OrdersNumbersByValue) {
  EXPECT_EQ(Ordered({"9", "010", " +11 "}), "int64: 9 10 11");
  EXPECT_EQ(Ordered({"1,234.5", "(2)", "3-", "\u22124", "$5"}),
            "decimal128(18, 1): 1234.5 -2.0 -3.0 -4.0 5.0");
  EXPECT_EQ(Ordered({"1.234", "2,5", "1\u00a0000,25 €"}),
            "decimal128(18, 2): 1234.00 2.50 1000.25");
  EXPECT_EQ(Ordered({"1,234", "12,34,567"}), "int64: 1234 1234567");
  EXPECT_EQ(Ordered({"1.234", "5%", "1e-1"}), "decimal128(18, 3): 1.234 0.050 0.100");
  EXPECT_EQ(Ordered({"1", "inf"}), "double: 1.0 Infinity");
  EXPECT_EQ(Ordered({std::string(40, '9')}), "decimal256(76, 0): " + std::string(40, '9'));
  EXPECT_EQ(Ordered({"a", "b", "c", "1"}), "string: a b c 1");
}

TEST(TextTypes, OrdersTimesByValue) {
  for (const char* spelling :
       {"2024-03-19 14:05", "2024/3/19 14:05:00", "19.03.2024 14:05", "3/19/24 2:05 PM",
        "19-Mar-24 14:05", "20240319T140500", "March 19th, 2024 at 2:05\u202fp.m.",
        "Tue, 19 Mar 2024 14:05:00", "Tue Mar 19 14:05:00 2024"}) {
    EXPECT_EQ(Ordered({spelling}), "timestamp[us]: 2024-03-19T14:05:00") << spelling;
  }
  EXPECT_EQ(Ordered({"01/02/2024", "13/02/2024"}), "date32[day]: 2024-02-01 2024-02-13");
  EXPECT_EQ(Ordered({"01/02/2024", "02/13/2024"}), "date32[day]: 2024-01-02 2024-02-13");
  EXPECT_EQ(Ordered({"2024-03-09 08:00:00 UTC", "2024-03-09 08:00-0530"}),
            "timestamp[us, tz=UTC]: 2024-03-09T08:00:00Z 2024-03-09T13:30:00Z");
  EXPECT_EQ(Ordered({"9:30", "12:01 am"}), "time64[ns]: 09:30:00 00:01:00");
}

TEST(TextTypes, RefusesToOrderWhatIsMixedOrAmbiguous) {
  EXPECT_THAT(Ordered({"9", "N/A", "10"}),
              HasSubstr(R"(f1, line 3, column "v": "N/A" is not a number)"));
  EXPECT_THAT(Ordered({"?", "?", "?", "9"}),
              HasSubstr("--null '?'; to compare the column as text, add --types 'v=text'"));
  EXPECT_THAT(Ordered({"2024-03-09", "2024-02-30"}), HasSubstr("is not a date"));
  EXPECT_THAT(Ordered({"1", "NaN"}), HasSubstr("--null NaN"));
  EXPECT_THAT(Ordered({"01/02/2024"}), HasSubstr("'v=date month-first'"));
  EXPECT_THAT(Ordered({"13/02/2024", "02/13/2024"}), HasSubstr("line 3"));
  EXPECT_THAT(Ordered({"1,234", "999"}), HasSubstr("decimal-comma"));
  EXPECT_THAT(Read({"1.234", "999"}, types::View::kOrdered, {}, nullptr, ';'),
              HasSubstr("decimal-comma"));
  EXPECT_THAT(Ordered({"1.5", "2,5"}), HasSubstr("different decimal marks"));
  EXPECT_THAT(Ordered({"$1", "2 €"}), HasSubstr("different units"));
  EXPECT_THAT(Ordered({"2024-03-09 08:00Z", "2024-03-09 09:00"}), HasSubstr("'v=timestamptz'"));
  EXPECT_EQ(Read({"9", "N/A"}, types::View::kOrdered, {.nulls = {"N/A"}}), "int64: 9 NULL");
}

TEST(TextTypes, FollowsStatedTypes) {
  EXPECT_EQ(Stated({"007"}, "INT"), "int32: 7");
  EXPECT_EQ(Stated({"01/02/03"}, "date month-first"), "date32[day]: 2003-01-02");
  EXPECT_EQ(Stated({"01/02/03"}, "date year-first"), "date32[day]: 2001-02-03");
  EXPECT_EQ(Stated({"01/02/2024", "13/02/2024", "20240309"}, "date"),
            "date32[day]: 2024-02-01 2024-02-13 2024-03-09");
  EXPECT_EQ(Stated({"1,234"}, "decimal(5, 3) decimal-comma"), "decimal128(5, 3): 1.234");
  EXPECT_EQ(Stated({"[1, null]"}, "bigint[]"), "list<item: int64>: [1,null]");
  EXPECT_EQ(Read({"007"}, types::View::kVerbatim, {.types = {{"v", "int"}}}), "string: 007");
  EXPECT_THAT(Stated({"1.5", "1.25"}, "decimal(5,1)"),
              HasSubstr(R"(line 3, column "v": "1.25" does not fit)"));
  EXPECT_THAT(Stated({"1"}, "decimal(99)"), HasSubstr("usage: \"decimal(99)\" is not a type"));
  EXPECT_THAT(ErrorOf([] { Opened({"amount\n"}, Format::kCsv, {.types = {{"amont", "int"}}}); }),
              HasSubstr("did you mean \"amount\""));
  EXPECT_THAT(Read({"127", "128"}, types::View::kWritten, {}, arrow::int8()), HasSubstr("line 3"));
}

TEST(TextTypes, LooksAtTheWholeColumn) {
  std::string csv = "a,b\n";
  while (csv.size() < (5U << 20U)) csv += "1234567890,1234567890\n";
  const Opened opened({csv + "0.5,x\n"});
  const auto scan = opened.source().Prepare({{"a"}, {"b"}});
  EXPECT_EQ(scan->schema()->ToString(), "a: decimal128(18, 1)\nb: string");
}

TEST(TextTypes, InfersAFewValues) {
  EXPECT_TRUE(InferAndConvert(ArrayOf(arrow::utf8(), R"(["9", null, "10"])"), types::View::kStored)
                  ->Equals(ArrayOf(arrow::int64(), "[9, null, 10]")));
}

TEST(Calendar, AgreesWithTheStandardLibrary) {
  for (int days = -800'000; days < 3'000'000; days += std::abs(days) < 50'000 ? 1 : 97) {
    const std::chrono::year_month_day expected{std::chrono::sys_days{std::chrono::days{days}}};
    const types::Date date = types::ToDate(days);
    ASSERT_EQ(date.year, static_cast<int>(expected.year()));
    ASSERT_EQ(date.month, static_cast<unsigned>(expected.month()));
    ASSERT_EQ(date.day, static_cast<unsigned>(expected.day()));
    ASSERT_EQ(types::ToDays(date), days);
  }
}

}  // namespace
}  // namespace lakekey::format::text_test
