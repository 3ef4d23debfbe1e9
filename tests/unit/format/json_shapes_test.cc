#include "format/text/json_shapes.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "base/text.h"

namespace lakekey::format {
namespace {

// Match leaves the lines near the end of a text to the parser.
std::string Padded(std::string_view line) { return std::string(line) + std::string(200, '\n'); }

void LearnLine(JsonShapes& shapes, std::string_view line, std::size_t only = 0) {
  types::JsonReader reader;
  const auto members = reader.Members(Trim(line));
  std::vector<std::size_t> columns(only > 0 ? only : members.size());
  std::iota(columns.begin(), columns.end(), 0);
  shapes.Learn(line, members, columns, only > 0);
}

TEST(JsonShapes, MatchesPlainValuesAndLeavesOthersToTheParser) {
  JsonShapes shapes;
  LearnLine(shapes, "{\"a\": 1}\n");
  for (const std::string value :
       {"0", "-0", "-12.50", "1e5", "2.5E-308", "1234567890123456789012345678901", "true", "false",
        "null", R"("")", R"("a\"b\\\/\n\u00e9")", "\"h\u00e9, \u4e16\u754c, and over sixteen\""}) {
    const std::string text = Padded("{\"a\": " + value + "}");
    ASSERT_EQ(shapes.Match(text), value.size() + 8) << value;
    ASSERT_EQ(shapes.values().size(), 1);
    EXPECT_EQ(shapes.values().front().json, value);
  }
  for (const std::string value : {"",
                                  "-",
                                  "01",
                                  "-01",
                                  "1.",
                                  ".5",
                                  "1e",
                                  "1e+",
                                  "+1",
                                  "1 2",
                                  "1-2",
                                  "tru",
                                  "nulll",
                                  "NaN",
                                  "[1]",
                                  "{}",
                                  R"("\x")",
                                  R"("\u12g4")",
                                  R"("\ud800")",
                                  "\"\t\"",
                                  "\"\xe9\"",
                                  "\"\xc3\xa9\x01\"",
                                  R"("a)",
                                  "123456789012345678901234567890123"}) {
    EXPECT_EQ(shapes.Match(Padded("{\"a\": " + value + "}")), 0) << value;
  }
}

TEST(JsonShapes, SkipsWhatFollowsTheLastWantedValue) {
  JsonShapes shapes;
  LearnLine(shapes, "{\"a\":1,\"b\":[2]}\n", 1);
  const std::string text = Padded("{\"a\":7,\"c\":{}}\r");
  EXPECT_EQ(shapes.Match(text), 16);
  ASSERT_EQ(shapes.values().size(), 1);
  EXPECT_EQ(shapes.values().front().json, "7");
}

TEST(JsonShapes, AgreesWithTheParserOnMutatedLines) {
  const std::vector<std::string> samples = {
      "{\"a\":-1.5e3,\"a rather long key\":\"x\\n\\u00e9 \xc3\xa9\",\"c\":null,\"d\":true}\n",
      "{\"a\":10,\"d\":\"more than sixteen bytes of text\"}\r\n",
      "{ \"a\" : 0.25 , \"c\" : false }\n"};
  JsonShapes shapes;
  for (const std::string& sample : samples) LearnLine(shapes, sample);
  constexpr std::string_view kBytes = "{}[]\",:\\ 019-+.eEundD8\t\n\r\x01\x7f\xc3\xa9";
  types::JsonReader reader;
  int matched = 0;
  for (unsigned seed = 0; seed < 30'000; ++seed) {
    std::minstd_rand random(seed * 2'654'435'761U);
    std::string line = samples[seed % samples.size()];
    for (unsigned i = (random() % 3) + 1; i > 0; --i) {
      line.replace(random() % line.size(), random() % 2, random() % 2,
                   kBytes[random() % kBytes.size()]);
    }
    const std::string text = Padded(line);
    const std::size_t size = shapes.Match(text);
    if (size == 0) continue;
    ++matched;
    const std::string_view json = Trim(std::string_view(text).substr(0, size));
    ASSERT_EQ(json.find_first_of("\r\n"), std::string_view::npos) << line;
    ASSERT_NO_THROW(reader.Validate(json)) << line;
    const auto members = reader.Members(json);
    ASSERT_EQ(members.size(), shapes.values().size()) << line;
    for (std::size_t i = 0; i < members.size(); ++i)
      ASSERT_EQ(members[i].json, shapes.values()[i].json) << line;
  }
  EXPECT_GT(matched, 3000);
}

}  // namespace
}  // namespace lakekey::format
