#include <random>

#include "format/text_fixture.h"

namespace lakekey::format::text_test {
namespace {

using testing::AnyOf;
using testing::HasSubstr;
using testing::StartsWith;

std::string JsonlRefusal(const std::string& jsonl) {
  return ErrorOf([&] { Opened({jsonl}, Format::kJsonl).ReadAll(types::View::kStored); });
}

TEST(Jsonl, KeepsEverySpelling) {
  const std::string jsonl =
      R"({"k":1.0,"s":"a\"é","n":{"x": [1e3, null]}}
{"k":"1","s":"","n":50000000000000000001}
{"k":1,"s":null,"n":true}
)";
  const Opened opened({jsonl}, Format::kJsonl);
  EXPECT_EQ(opened.As(Format::kJsonl, types::View::kVerbatim), jsonl);
  EXPECT_EQ(opened.Typed({"k", types::View::kWritten}), R"(string: 1.0 "1" 1)");
  EXPECT_EQ(opened.Typed({"k", types::View::kOrdered}), "decimal128(18, 1): 1.0 1.0 1.0");
  EXPECT_EQ(opened.As(Format::kTsv),
            "k\ts\tn\n1.0\t\"a\"\"é\"\t\"{\"\"x\"\":[1e3,null]}"
            "\"\n1\t\"\"\t50000000000000000001\n1\t\ttrue\n");
}

TEST(Jsonl, ComparesStringsWithoutTheirEscapes) {
  const Opened opened({"{\"k\":\"\\u0041\"}\r\n\n {\"\\u006b\": \"A\"} \n{\"k\":2}\n{}"},
                      Format::kJsonl);
  EXPECT_EQ(opened.Typed({"k", types::View::kWritten}), R"(string: "A" "A" 2 NULL)");
  EXPECT_EQ(opened.source().LineOf(1), 3);
}

TEST(Jsonl, StoresObjectsAsStructsAndMixturesAsJson) {
  const Opened opened({R"({"o":{"a":1,"m":1},"l":[[1.5],[]],"s":"12","d":"2024-03-09","e":{}})",
                       R"({"o":{"b":true,"m":"x"},"l":null,"s":"13"})"},
                      Format::kJsonl);
  EXPECT_EQ(opened.Typed({"o"}), R"(struct<a: int64, m: string, b: bool>: {"a":1,"m":1,"b":null} )"
                                 R"({"a":null,"m":"x","b":true})");
  EXPECT_EQ(opened.Typed({"l"}), "list<item: list<item: decimal128(18, 1)>>: [[1.5],[]] NULL");
  EXPECT_EQ(opened.Typed({"s"}), "string: 12 13");
  EXPECT_EQ(opened.Typed({"d"}), "date32[day]: 2024-03-09 NULL");
  EXPECT_EQ(opened.Typed({"e"}), "string: {} NULL");
  EXPECT_EQ(opened.Typed({"o", types::View::kStored, arrow::map(arrow::utf8(), arrow::utf8())}),
            R"(map<string, string>: {"a":"1","m":"1"} {"b":"true","m":"x"})");
  const TypePtr narrow = arrow::struct_({{"a", arrow::int8()}, {"m", arrow::utf8()}});
  EXPECT_THAT(
      ErrorOf([&] { opened.Typed({"o", types::View::kStored, narrow}); }),
      HasSubstr(R"(f2, line 1, column "o": the type struct<a: int8, m: string> has no field "b")"));
}

TEST(Jsonl, TakesNullWordsOutOfEveryViewButVerbatim) {
  const std::string jsonl = "{\"v\":1}\n{\"v\":\"NA\"}\n";
  const Opened opened({jsonl}, Format::kJsonl, {.nulls = {"NA"}});
  EXPECT_EQ(opened.Typed({"v"}), "int64: 1 NULL");
  EXPECT_EQ(opened.As(Format::kJsonl, types::View::kVerbatim), jsonl);
}

TEST(Jsonl, NamesTheLineOfBadJson) {
  for (const char* line :
       {R"({"a":1)", R"({"a":01})", R"({"a":1.})", R"({"a":tru})", R"({"a":[1,]})", R"({"a":1,})",
        R"({a:1})", R"({"a":"\x"})", R"({"a":1}x)", R"({"a":{"b" 1}})", R"({"a":[1}})", R"({"a":})",
        R"({"a":1 2})", "7", R"({"a":"b})"}) {
    EXPECT_THAT(JsonlRefusal(Str("{{}}\n{}\n", line)),
                StartsWith("bad_input: f1, line 2: bad JSON"))
        << line;
  }
  EXPECT_THAT(JsonlRefusal(R"({"a":1,"a":2})"), HasSubstr(R"(the key "a" twice)"));
  EXPECT_THAT(JsonlRefusal("{}\n{\"a\":\"\xe9\"}"),
              HasSubstr("line 2: the byte 0xE9 is not UTF-8"));
  const auto nested = [](int depth) {
    return "{\"a\":" + std::string(depth, '[') + std::string(depth, ']') + "}";
  };
  EXPECT_EQ(JsonlRefusal(nested(63)), "no error");
  EXPECT_THAT(JsonlRefusal(nested(100'000)),
              StartsWith("limit: f1, line 1: JSON is nested over 64"));
}

TEST(Jsonl, ReadsOrRefusesMutatedLines) {
  const std::string sample = R"({"a":-1.5e3,"b":{"c":[1,{"d":"x\n"}],"e":null},"f":true})";
  constexpr std::string_view kBytes = "{}[]\",:\\ 1en\n";
  for (unsigned seed = 0; seed < 1000; ++seed) {
    std::mt19937 random(seed);
    std::string line = sample;
    for (unsigned i = (random() % 2) + 1; i > 0; --i) {
      line.replace(random() % line.size(), random() % 3, random() % 2,
                   kBytes[random() % kBytes.size()]);
    }
    EXPECT_THAT(JsonlRefusal(Str("{}\n{}", sample, line)),
                AnyOf("no error", StartsWith("bad_input: f1, line")))
        << line;
  }
}

}  // namespace
}  // namespace lakekey::format::text_test
