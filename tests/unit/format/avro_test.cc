#include <arrow/array/array_base.h>
#include <arrow/util/key_value_metadata.h>
#include <gmock/gmock.h>

#include <functional>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "base/numbers.h"
#include "format/avro/batch_decoder.h"
#include "format/avro/container.h"
#include "format/avro/json.h"
#include "format/text_fixture.h"
#include "types/text/json.h"

namespace lakekey::format::avro {
namespace {

using testing::HasSubstr;

constexpr std::string_view kEveryType = R"({"type":"record","name":"a.Row","fields":[
  {"name":"flag","type":"boolean"},
  {"name":"id","type":["int","long"],"field-id":7},
  {"name":"text","type":["null","string"]},
  {"name":"kind","type":{"type":"enum","name":"Kind","symbols":["A","B"]}},
  {"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}},
  {"name":"big","type":{"type":"bytes","logicalType":"big-decimal"}},
  {"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},
  {"name":"time","type":{"type":"int","logicalType":"time-millis"}},
  {"name":"tags","type":{"type":"map","values":["float","Kind","null"],"key-id":8,"value-id":9}},
  {"name":"more","type":{"type":"array","items":"Row","element-id":10}}]})";

std::string Long(std::int64_t value) {
  std::string bytes;
  AppendVarint(bytes, (static_cast<std::uint64_t>(value) << 1U) ^ (value < 0 ? UINT64_MAX : 0));
  return bytes;
}

std::string Bytes(std::string_view text) { return Long(std::ssize(text)).append(text); }

// The blocks of `tags` have a negative count, and then their size.
std::string EveryTypeRow(int depth) {
  const std::string entry = Bytes("k") + Long(1) + Long(0);
  return "\x01" + Long(1) + Long(-5) + Long(1) + Bytes("é\"") + Long(1) + Bytes("\x04\xd2") +
         Bytes(Bytes("\xff") + Long(1)) + Long(1500) + Long(61'000) + Long(-1) + Bytes(entry) +
         Long(0) + (depth > 0 ? Long(1) + EveryTypeRow(depth - 1) : "") + Long(0);
}

std::string ContainerOf(std::string_view schema, std::int64_t records, std::string_view block,
                        std::string_view codec = "null") {
  const std::string sync(16, 's');
  return std::string(kContainerMagic) + Long(2) + Bytes("avro.schema") + Bytes(schema) +
         Bytes("avro.codec") + Bytes(codec) + Long(0) + sync + Long(records) + Bytes(block) + sync;
}

using JsonWriter = void (*)(const Node&, Cursor&, std::string&);

std::string JsonOf(const Schema& schema, std::string_view bytes, JsonWriter append) {
  Cursor cursor(bytes);
  std::string json;
  append(schema.row(), cursor, json);
  cursor.RequireEnd();
  return json;
}

void DecodeAsArrow(const Schema& schema, std::string_view bytes) {
  std::vector<int> columns(ToArrow(schema.row())->num_fields());
  std::iota(columns.begin(), columns.end(), 0);
  BatchDecoder decoder(schema, columns);
  Cursor cursor(bytes);
  decoder.Append(cursor);
  for (const ArrayPtr& array : decoder.Finish()) EXPECT_TRUE(array->ValidateFull().ok());
}

void ReadContainer(const std::string& bytes) {
  static const Context kContext({.threads = 1});
  const auto open = [&] { return std::make_shared<text_test::MemoryFile>(bytes); };
  const auto source = OpenContainerFiles(kContext, "f", {{"f", open}});
  std::vector<types::Column> columns;
  for (const std::string& name : source->column_names()) columns.push_back({name});
  const auto scan = source->Prepare(columns);
  for (std::size_t part = 0; part < source->parts().size(); ++part)
    scan->Read(part, [](const BatchPtr& batch, RowId) { EXPECT_TRUE(batch->ValidateFull().ok()); });
}

// Empty if `step` succeeds. The input alone may be to blame.
std::string RefusalOf(const std::function<void()>& step) {
  try {
    step();
    return "";
  } catch (const Error& error) {
    EXPECT_THAT(error.kind(),
                testing::AnyOf(ErrorKind::kBadInput, ErrorKind::kLimit, ErrorKind::kUnsupported))
        << error.what();
    return error.what();
  }
}

std::string Mutated(std::string bytes, std::mt19937& random) {
  for (auto edits = 1 + (random() % 3); edits > 0 && !bytes.empty(); --edits) {
    const std::size_t at = random() % bytes.size();
    switch (random() % 5) {
      case 0:
        bytes.erase(at, 1 + (random() % 8));
        break;
      case 1:
        bytes.insert(at, bytes.substr(random() % bytes.size(), random() % 40));
        break;
      case 2:
        bytes.replace(at, 1, Long(static_cast<std::int64_t>(UINT64_MAX >> (random() % 64))));
        break;
      default:
        bytes[at] = static_cast<char>(random() % 2 == 0 ? random() % 8 : random());
    }
  }
  return bytes;
}

TEST(Avro, WritesPlainJsonAndConnectsJson) {
  const Schema schema(kEveryType);
  EXPECT_EQ(JsonOf(schema, EveryTypeRow(0), AppendJson),
            R"({"flag":true,"id":-5,"text":"é\"","kind":"B","price":12.34,"big":"-0.1",)"
            R"("at":"1970-01-01T00:00:01.500Z","time":"00:01:01","tags":{"k":{"member1":"A"}},)"
            R"("more":[]})");
  EXPECT_THAT(JsonOf(schema, EveryTypeRow(0), AppendConnectJson), HasSubstr(R"("price":"BNI=")"));
  EXPECT_THAT(ConnectSchemaOf(schema.root()),
              HasSubstr(R"("name":"org.apache.kafka.connect.data.Decimal",)"
                        R"("parameters":{"scale":"2","connect.decimal.precision":"4"})"));
}

TEST(Avro, KeepsFieldIds) {
  const SchemaPtr columns = ToArrow(Schema(kEveryType).row());
  const auto id_of = [](const FieldPtr& field) {
    return field->metadata()->Get("PARQUET:field_id").ValueOr("");
  };
  const TypePtr entry = columns->GetFieldByName("tags")->type()->field(0)->type();
  EXPECT_EQ(id_of(columns->GetFieldByName("id")), "7");
  EXPECT_EQ(id_of(entry->field(0)), "8");
  EXPECT_EQ(id_of(entry->field(1)), "9");
  EXPECT_EQ(id_of(columns->GetFieldByName("more")->type()->field(0)), "10");
}

TEST(Avro, RefusesWhatIsOutOfProportionToItsInput) {
  const auto refusal = [](std::string_view schema, std::int64_t records, std::string_view block) {
    return RefusalOf([&] { ReadContainer(ContainerOf(schema, records, block)); });
  };
  EXPECT_THAT(refusal(R"({"type":"array","items":"null"})", 1, Long(INT64_MIN) + Long(0)),
              HasSubstr("expand"));
  EXPECT_THAT(refusal(R"("null")", INT64_MAX, ""), HasSubstr("claims"));
  EXPECT_THAT(refusal(R"("bytes")", 1, Long(INT64_MAX)), HasSubstr("past the end"));
  EXPECT_THAT(refusal(R"({"type":"record","name":"A","fields":[{"name":"a","type":"A"}]})", 1, ""),
              HasSubstr("nests too deep"));
  EXPECT_THAT(refusal(kEveryType, 1, EveryTypeRow(500)), HasSubstr("nests too deep"));
  EXPECT_EQ(refusal(kEveryType, 1, EveryTypeRow(200)), "");
  EXPECT_THAT(refusal(std::string(100'000, '[') + std::string(100'000, ']'), 1, ""),
              HasSubstr("levels deep"));
  std::string doubling = R"({"type":"fixed","name":"T0","size":0})";
  for (int level = 1; level < 50; ++level) {
    doubling = Str(R"({{"type":"record","name":"T{}","fields":[{{"name":"a","type":{}}},)"
                   R"({{"name":"b","type":"T{}"}}]}})",
                   level, doubling, level - 1);
  }
  EXPECT_THAT(refusal(doubling, 1, ""), HasSubstr("too many fields"));
  EXPECT_THAT(RefusalOf([] {
                ReadContainer(ContainerOf("\"int\"", 1, "\xff\xff\xff\xff\x03....", "snappy"));
              }),
              HasSubstr("not valid snappy"));
}

TEST(Avro, MutatedValuesGiveValidOutputOrAnError) {
  const Schema schema(kEveryType);
  std::mt19937 random(1);
  types::JsonReader reader;
  int decoded = 0;
  for (int i = 0; i < 5000; ++i) {
    const std::string bytes = Mutated(EveryTypeRow(i % 3), random);
    RefusalOf([&] { DecodeAsArrow(schema, bytes); });
    for (const JsonWriter append : {JsonWriter{AppendJson}, JsonWriter{AppendConnectJson}}) {
      std::string json;
      if (!RefusalOf([&] { json = JsonOf(schema, bytes, append); }).empty()) continue;
      ++decoded;
      EXPECT_NO_THROW(reader.Validate(json)) << json;
      Cursor skipped(bytes);
      skipped.Skip(schema.row());
      EXPECT_EQ(skipped.remaining(), 0);
    }
  }
  EXPECT_GT(decoded, 200);
}

TEST(Avro, MutatedSchemasAndFilesGiveValidOutputOrAnError) {
  const std::vector<std::string> words = {
      R"("null")", R"("long")",         R"("bytes")", R"("Row")", R"("fixed")", R"("array")",
      R"("date")", R"(["null","Row"])", "[]",         "{}",       "-1",         "1e99"};
  const std::vector<std::string> codecs = {"null", "deflate", "snappy", "zstandard", "bzip2"};
  const std::string row = EveryTypeRow(1);
  std::mt19937 random(2);
  int read = 0;
  for (int i = 0; i < 1500; ++i) {
    // A string is replaced whole, so that the schema is still JSON.
    std::string schema(kEveryType);
    const std::size_t begin = schema.find(":\"", random() % schema.size());
    if (begin != std::string::npos)
      schema.replace(begin + 1, schema.find('"', begin + 2) - begin,
                     words[random() % words.size()]);
    for (const std::string& file :
         {ContainerOf(schema, 1, row), Mutated(ContainerOf(kEveryType, 2, row + row), random),
          ContainerOf("\"bytes\"", 1, Mutated(row, random), codecs[i % codecs.size()])}) {
      read += RefusalOf([&] { ReadContainer(file); }).empty() ? 1 : 0;
    }
  }
  EXPECT_GT(read, 100);
}

}  // namespace
}  // namespace lakekey::format::avro
