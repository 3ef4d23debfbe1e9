#include <arrow/extension/json.h>
#include <arrow/extension/uuid.h>

#include "format/text_fixture.h"
#include "types/convert.h"

namespace lakekey::format::text_test {
namespace {

using arrow::TimeUnit;

struct Sample {
  TypePtr type;
  const char* json;  // As Arrow reads it.
  const char* text;  // As lakekey writes it.
};

std::vector<Sample> Samples() {
  const TypePtr point = arrow::struct_({{"x", arrow::float64()}, {"y", arrow::utf8()}});
  return {
      {arrow::boolean(), "true", "true"},
      {arrow::int8(), "-128", "-128"},
      {arrow::uint64(), "18446744073709551615", "18446744073709551615"},
      {arrow::float16(), "1.5", "1.5"},
      {arrow::float32(), "0.1", "0.1"},
      {arrow::float64(), "100000", "100000.0"},
      {arrow::float64(), "5e-324", "5e-324"},
      {arrow::float64(), "-Inf", "-Infinity"},
      {arrow::decimal32(5, 2), R"("-1.50")", "-1.50"},
      {arrow::decimal128(18, 12), R"("-0.000000000001")", "-0.000000000001"},
      {arrow::decimal256(50, 1), R"("1234567890123456789012345678901234567890.5")",
       "1234567890123456789012345678901234567890.5"},
      {arrow::date32(), "-719893", "-0001-01-01"},
      {arrow::date64(), "86400000", "1970-01-02"},
      {arrow::timestamp(TimeUnit::SECOND), "253402300800", "+10000-01-01T00:00:00"},
      {arrow::timestamp(TimeUnit::NANO, "Asia/Tokyo"), "-1", "1969-12-31T23:59:59.999999999Z"},
      {arrow::time32(TimeUnit::MILLI), "3600500", "01:00:00.500"},
      {arrow::duration(TimeUnit::MILLI), "-1500", "PT-1.500S"},
      {arrow::large_utf8(), R"("a,\"b")", "a,\"b"},
      {arrow::utf8_view(), R"("longer than twelve")", "longer than twelve"},
      {arrow::binary(), R"("hi")", "aGk="},
      {arrow::fixed_size_binary(2), R"("hi")", "aGk="},
      {arrow::large_list(point), R"([{"x": 1, "y": "\n"}, null])", R"([{"x":1.0,"y":"\n"},null])"},
      {arrow::list_view(arrow::int32()), "[1, 2]", "[1,2]"},
      {arrow::fixed_size_list(arrow::int32(), 2), "[1, 2]", "[1,2]"},
      {arrow::map(arrow::int32(), arrow::date32()), "[[7, 0]]", R"({"7":"1970-01-01"})"},
  };
}

TEST(TextWriter, WritesEveryTypeSoThatItReadsBack) {
  for (const auto& [type, json, text] : Samples()) {
    SCOPED_TRACE(type->ToString());
    const ArrayPtr array = ArrayOf(type, Str("[{0}, null, {0}]", json))->Slice(1);
    EXPECT_EQ(TextsOf(*array), (Texts{"NULL", text}));
    const auto batch = arrow::RecordBatch::Make(arrow::schema({{"k", arrow::int8()}, {"v", type}}),
                                                2, {ArrayOf(arrow::int8(), "[1, 2]"), array});
    for (const Format format : {Format::kCsv, Format::kJsonl}) {
      const Opened opened({TextHeader(*batch->schema(), format) + TextRows(*batch, format)},
                          format);
      EXPECT_TRUE(opened.Read({{"v", types::View::kStored, type}})->column(0)->Equals(array));
    }
  }
}

TEST(TextWriter, WritesValidJson) {
  EXPECT_EQ(ValueJson(*ArrayOf(arrow::float64(), "[NaN]"), 0), R"("NaN")");
  EXPECT_EQ(ValueJson(*ArrayOf(arrow::decimal128(3, 2), R"(["1.50"])"), 0), R"("1.50")");
  EXPECT_EQ(ValueJson(*ArrayOf(arrow::utf8(), R"(["\u0001\\"])"), 0), R"("\u0001\\")");
  EXPECT_EQ(ValueJson(*ArrayOf(arrow::null(), "[null]"), 0), "null");
  const ArrayPtr claimed = types::Convert(ArrayOf(arrow::utf8(), R"(["{ \"a\":\n1}", "1,2"])"),
                                          arrow::extension::json());
  EXPECT_EQ(ValueJson(*claimed, 0), R"({"a":1})");
  EXPECT_EQ(ValueJson(*claimed, 1), R"("1,2")");
  const char* uuid = R"("00112233-4455-6677-8899-aabbccddeeff")";
  EXPECT_EQ(
      ValueJson(
          *types::Convert(ArrayOf(arrow::utf8(), Str("[{}]", uuid)), arrow::extension::uuid()), 0),
      uuid);
}

// The converted values, or the position of the one that is refused.
std::string Converted(const TypePtr& from, std::string_view json, const TypePtr& to) {
  try {
    const ArrayPtr array = types::Convert(ArrayOf(from, json), to);
    Ok(array->ValidateFull());
    EXPECT_TRUE(array->type()->Equals(to));
    std::string text;
    for (const std::string& value : TextsOf(*array)) text += (text.empty() ? "" : " ") + value;
    return text;
  } catch (const types::ConversionError& error) {
    return Str("refused at {}", error.position());
  }
}

TEST(Convert, KeepsEveryDigitOrRefuses) {
  const TypePtr micros = arrow::timestamp(TimeUnit::MICRO);
  EXPECT_EQ(Converted(arrow::int64(), "[1, null, 300]", arrow::int8()), "refused at 2");
  EXPECT_EQ(Converted(arrow::int64(), "[1, 9007199254740993]", arrow::float64()), "refused at 1");
  EXPECT_EQ(Converted(arrow::int32(), "[1, 16777217]", arrow::float32()), "refused at 1");
  EXPECT_EQ(Converted(arrow::int64(), "[12]", arrow::decimal128(4, 2)), "12.00");
  EXPECT_EQ(Converted(arrow::float64(), "[2, 2.5]", arrow::int32()), "refused at 1");
  EXPECT_EQ(Converted(arrow::float64(), "[NaN]", arrow::int32()), "refused at 0");
  EXPECT_EQ(Converted(arrow::float64(), "[0.1, 0.123456789012]", arrow::float32()), "refused at 1");
  EXPECT_EQ(Converted(arrow::float64(), "[0.1, 0.125]", arrow::decimal128(9, 2)), "refused at 1");
  EXPECT_EQ(Converted(arrow::decimal128(20, 19),
                      R"(["0.1000000000000000000", "0.1234567890123456789"])", arrow::float64()),
            "refused at 1");
  EXPECT_EQ(Converted(arrow::decimal128(5, 2), R"(["1.50"])", arrow::decimal128(2, 1)), "1.5");
  EXPECT_EQ(Converted(micros, "[0, 1]", arrow::date32()), "refused at 1");
  EXPECT_EQ(Converted(micros, "[1000, 1]", arrow::timestamp(TimeUnit::MILLI)), "refused at 1");
  EXPECT_EQ(Converted(arrow::date32(), "[0, 2932896]", arrow::timestamp(TimeUnit::NANO)),
            "refused at 1");
  EXPECT_EQ(Converted(micros, "[0]", arrow::timestamp(TimeUnit::NANO, "UTC")),
            "1970-01-01T00:00:00Z");
  EXPECT_EQ(Converted(arrow::int64(), "[null, 20240309]", micros), "refused at 1");
  EXPECT_EQ(Converted(arrow::utf8(), R"(["13/01/2024", "01/02/2024"])", arrow::date32()),
            "refused at 1");
  EXPECT_EQ(Converted(arrow::utf8(), R"(["1,234.5", "1,234"])", arrow::float64()), "refused at 1");
  EXPECT_EQ(Converted(arrow::null(), "[null]", arrow::list(micros)), "NULL");
  EXPECT_EQ(
      Converted(arrow::utf8(), R"(["a", "a"])", arrow::dictionary(arrow::int8(), arrow::utf8())),
      "a a");
}

TEST(Convert, PairsStructFieldsByName) {
  const TypePtr from = arrow::list(arrow::struct_({{"a", arrow::int64()}, {"b", arrow::utf8()}}));
  const TypePtr to =
      arrow::large_list(arrow::struct_({{"c", arrow::utf8()}, {"A", arrow::int8()}}));
  EXPECT_EQ(Converted(from, R"([[{"a": 1}, null], null])", to), R"([{"c":null,"A":1},null] NULL)");
  EXPECT_EQ(Converted(from, R"([[{"a": 1}, {"a": 2}], [], [{"b": "x"}]])", to), "refused at 2");
}

TEST(CommonType, HoldsBothOrIsNull) {
  const auto common = [](const TypePtr& a, const TypePtr& b) {
    const TypePtr type = types::CommonType(a, b);
    return type ? type->ToString() : "none";
  };
  EXPECT_EQ(common(arrow::uint8(), arrow::int8()), "int16");
  EXPECT_EQ(common(arrow::uint64(), arrow::int8()), "decimal128(20, 0)");
  EXPECT_EQ(common(arrow::int32(), arrow::decimal128(5, 2)), "decimal128(12, 2)");
  EXPECT_EQ(common(arrow::int32(), arrow::float32()), "double");
  EXPECT_EQ(common(arrow::null(), arrow::date32()), "date32[day]");
  EXPECT_EQ(common(arrow::dictionary(arrow::int8(), arrow::utf8()), arrow::large_utf8()), "string");
  EXPECT_EQ(common(arrow::timestamp(TimeUnit::MILLI), arrow::timestamp(TimeUnit::NANO)),
            "timestamp[ns]");
  EXPECT_EQ(common(arrow::timestamp(TimeUnit::MILLI), arrow::timestamp(TimeUnit::MILLI, "UTC")),
            "none");
  EXPECT_EQ(common(arrow::int64(), arrow::utf8()), "none");
  EXPECT_EQ(common(arrow::list(arrow::struct_({{"a", arrow::int8()}})),
                   arrow::list(arrow::struct_({{"b", arrow::utf8()}, {"a", arrow::int64()}}))),
            "list<item: struct<a: int64, b: string>>");
}

}  // namespace
}  // namespace lakekey::format::text_test
