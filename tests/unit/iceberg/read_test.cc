#include <arrow/scalar.h>
#include <gmock/gmock.h>
#include <libdeflate.h>

#include <filesystem>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "iceberg/data_file.h"
#include "iceberg/schema.h"
#include "iceberg/snapshot.h"
#include "iceberg/summary.h"
#include "storage/storage.h"

namespace lakekey::iceberg {
namespace {

using testing::HasSubstr;

constexpr std::string_view kMetadata = R"json({"format-version":3,"table-uuid":"u","location":"/t",
"last-sequence-number":2,"last-updated-ms":9,"last-column-id":7,"current-schema-id":0,"schemas":[
{"schema-id":0,"identifier-field-ids":[1],"fields":[{"id":1,"name":"k","required":true,"type":"long"},
{"id":2,"name":"d","required":false,"type":"decimal(9, 2)","initial-default":"1.50"},
{"id":3,"name":"m","required":false,"initial-default":{"keys":["0a"],"values":[{"6":"2020-01-02"}]},
"type":{"type":"map","key-id":4,"key":"fixed[1]","value-id":5,"value-required":false,"value":{
"type":"struct","fields":[{"id":6,"name":"on","required":false,"type":"date"}]}}},
{"id":7,"name":"at","required":false,"type":"timestamp_ns"}]}],
"default-spec-id":0,"partition-specs":[{"spec-id":0,"fields":[
{"source-id":7,"field-id":1000,"name":"p","transform":"month"}]}],
"properties":{"schema.name-mapping.default":"[{\"field-id\":1,\"names\":[\"k\"]}]",
"lakekey.apps":"{\"sequence-number\":0,\"versions\":{\"job\":4}}"},
"current-snapshot-id":55,"refs":{"old":{"snapshot-id":77,"type":"tag"}},"snapshots":[
{"snapshot-id":77,"parent-snapshot-id":66,"sequence-number":1,"timestamp-ms":5,
"manifest-list":"/t/metadata/list1","summary":{"operation":"append"}},
{"snapshot-id":55,"parent-snapshot-id":77,"sequence-number":2,"timestamp-ms":6,
"manifest-list":"/t/metadata/list2","summary":{"operation":"delete"}}]})json";

constexpr std::string_view kListSchema = R"({"type":"record","name":"m","fields":[
{"name":"path","type":"string","field-id":500},{"name":"size","type":"long","field-id":501},
{"name":"spec","type":"int","field-id":502},{"name":"content","type":"int","field-id":517},
{"name":"sequence","type":"long","field-id":515},{"name":"id","type":"long","field-id":503},
{"name":"row","type":["null","long"],"field-id":520}]})";

constexpr std::string_view kEntrySchema = R"({"type":"record","name":"e","fields":[
{"name":"status","type":"int","field-id":0},{"name":"seq","type":["null","long"],"field-id":3},
{"name":"file","field-id":2,"type":{"type":"record","name":"f","fields":[
{"name":"content","type":"int","field-id":134},{"name":"path","type":"string","field-id":100},
{"name":"format","type":"string","field-id":101},{"name":"partition","field-id":102,"type":
{"type":"record","name":"p","fields":[{"name":"p","type":["null","int"],"field-id":1000}]}},
{"name":"rows","type":"long","field-id":103},{"name":"size","type":"long","field-id":104},
{"name":"lower","field-id":125,"type":{"type":"array","items":{"type":"record","name":"b","fields":[
{"name":"key","type":"int"},{"name":"value","type":"bytes"}]}}},
{"name":"for","type":["null","string"],"field-id":143},
{"name":"offset","type":"long","field-id":144},{"name":"length","type":"long","field-id":145}]}}]})";

std::string Long(std::int64_t value) {
  std::string bytes;
  AppendVarint(bytes, (static_cast<std::uint64_t>(value) << 1U) ^ (value < 0 ? UINT64_MAX : 0));
  return bytes;
}

std::string Text(std::string_view text) { return Long(std::ssize(text)).append(text); }

std::string Avro(std::string_view schema, const std::vector<std::string>& records) {
  const std::string sync(16, 's');
  return "Obj\x01" + Long(1) + Text("avro.schema") + Text(schema) + Long(0) + sync +
         Long(std::ssize(records)) + Text(Join(records, "")) + sync;
}

std::string Listed(std::string_view name, int content, int sequence, int snapshot) {
  return Text(Str("/t/metadata/{}", name)) + Long(9) + Long(0) + Long(content) + Long(sequence) +
         Long(snapshot) + (content == 0 ? Long(1) + Long(100) : Long(0));
}

// A data file of ten rows or, with a size, a vector of two for the file a.
std::string Added(std::string_view name, std::int64_t vector_size = 0) {
  const bool is_vector = vector_size > 0;
  return Long(1) + Long(0) + Long(is_vector ? 1 : 0) + Text(Str("/t/{}", name)) +
         Text(is_vector ? "puffin" : "parquet") + Long(1) + Long(13) + Long(is_vector ? 2 : 10) +
         Long(999) + Long(1) + Long(1) + Text(std::string("\7\0\0\0", 4)) + Long(0) +
         (is_vector ? Long(1) + Text("/t/a") : Long(0)) + Long(4) + Long(vector_size);
}

std::string VectorBlob() {
  const std::string body = "\xD1\xD3\x39\x64" + table::RowBitmap{1, 9}.Serialize();
  std::string blob;
  AppendBigEndian<std::uint32_t>(blob, body.size());
  blob += body;
  AppendBigEndian<std::uint32_t>(blob, libdeflate_crc32(0, body.data(), body.size()));
  return blob;
}

class IcebergReadTest : public testing::Test {
 protected:
  IcebergReadTest() {
    for (const auto& [name, bytes] : files_) Put(name, bytes);
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string PathOf(const std::string& name) const { return folder_ + "/" + name; }
  void Put(const std::string& name, std::string_view bytes) const {
    storage::Local().Put(PathOf(name), bytes, storage::Durability::kCache);
  }
  SnapshotPtr Open() const {
    const auto home = std::make_shared<Home>(MetadataFileClient(PathOf(kName)));
    return Snapshot::Open(home, home->Load());
  }

  void ReadEverything() const {
    const SnapshotPtr snapshot = Open();
    const table::SnapshotPtr copy =
        Snapshot::Import(snapshot->home(), snapshot->Export(snapshot->files()));
    for (const table::FilePtr& file : copy->files()) {
      EXPECT_TRUE(file->ReadDeletedRows({}, 0).AllBelow(*file->RecordedRows()));
      for (const table::Field& column : copy->definition()->columns()) file->Bounds(column);
    }
    for (const table::KeptVersion& kept : snapshot->ListVersions(std::nullopt))
      snapshot->ReadCommit(kept.version);
  }

  static constexpr const char* kName = "metadata/v1.metadata.json";
  std::string folder_ = std::filesystem::temp_directory_path() / ("lakekey-" + NewUuid());
  std::map<std::string, std::string> files_ = {
      {kName, std::string(kMetadata)},
      {"metadata/list1", Avro(kListSchema, {Listed("data", 0, 1, 77)})},
      {"metadata/list2",
       Avro(kListSchema, {Listed("data", 0, 1, 77), Listed("deletes", 1, 2, 55)})},
      {"metadata/data", Avro(kEntrySchema, {Added("a"), Added("b")})},
      {"metadata/deletes", Avro(kEntrySchema, {Added("vectors", std::ssize(VectorBlob()))})},
      {"vectors", "PFA1" + VectorBlob()}};
};

TEST_F(IcebergReadTest, EntriesInheritFromTheirList) {
  const SnapshotPtr snapshot = Open();
  ASSERT_EQ(snapshot->files().size(), 2);
  EXPECT_EQ(snapshot->files()[1]->base_row_id, 110);
  EXPECT_EQ(snapshot->files()[1]->default_row_commit_version, 1);
  EXPECT_THAT(snapshot->files()[0]->ReadDeletedRows({}, 10).Between(0, 10),
              testing::ElementsAre(1, 9));
  const std::vector<table::Field>& columns = snapshot->definition()->columns();
  EXPECT_EQ(snapshot->files()[0]->Bounds(columns[0]).lower->ToString(), "7");
  EXPECT_EQ(snapshot->files()[0]->Bounds(columns[3]).upper->ToString(),
            "1971-02-28 23:59:59.999999999");
  EXPECT_EQ(table::AppVersionOf(snapshot, "job"), 4);
  // The first commit is told from its own entries, since its parent has expired.
  EXPECT_EQ(snapshot->Ancestor(2), table::SnapshotId(66));
  EXPECT_EQ(snapshot->ReadCommit(table::SnapshotId(77)).files.added.size(), 2);
  EXPECT_EQ(snapshot->ReadCommit(table::SnapshotId(55)).files.removed.size(), 1);
}

TEST_F(IcebergReadTest, ReopeningReadsOnlyNewManifests) {
  const std::string current = R"("current-snapshot-id":)";
  Put(kName, ReplaceAll(std::string(kMetadata), current + "55", current + "77"));
  const SnapshotPtr first = Open();
  Put("metadata/data", "");
  Put("metadata/list1", "");
  EXPECT_EQ(first->Reopen()->files(), first->files());
  Put(kName, kMetadata);
  const table::SnapshotPtr second = first->Reopen();
  EXPECT_EQ(second->CountLiveRows(), 18);
  EXPECT_EQ(second->files()[1], first->files()[1]);
}

TEST_F(IcebergReadTest, MutatedFilesAreReadOrRefused) {
  std::mt19937 random(1);
  const std::vector<std::string> words = {"-1",
                                          "0",
                                          "null",
                                          "9223372036854775807",
                                          "[]",
                                          "{}",
                                          "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"};
  for (const auto& [name, whole] : files_) {
    int refusals = 0;
    for (int round = 0; round < (name == kName ? 1200 : 250); ++round) {
      std::string bytes = whole;
      // Most of an Avro file is its schema, and its records come last.
      const std::size_t reach = name != kName && round % 2 == 0 ? 120 : bytes.size();
      std::size_t at = bytes.size() - 1 - (random() % std::min(reach, bytes.size()));
      if (round % 3 == 0) {
        bytes[at] = static_cast<char>(random());
      } else if (round % 3 == 1 || name != kName) {
        bytes[at] = static_cast<char>(bytes[at] ^ (1 << (random() % 4)));
      } else {
        at = std::min(bytes.find(':', at), bytes.size() - 1) + 1;
        bytes.replace(at, bytes.find_first_of(",}", at) - at, words[random() % words.size()]);
      }
      Put(name, bytes);
      try {
        ReadEverything();
      } catch (const Error& error) {
        ++refusals;
        EXPECT_NE(error.kind(), ErrorKind::kInternal) << error.what();
        // A file may also be changed to name another.
        EXPECT_THAT(error.what(), HasSubstr("/")) << name << " at " << at;
      }
    }
    EXPECT_GT(refusals, 50) << name;
    Put(name, whole);
  }
}

Value Applied(std::string_view transform, std::string_view type, const Value& value) {
  return Transform::Parse(transform).Apply(value, *PrimitiveType(type));
}

TEST(IcebergTransformTest, GivesTheValuesOfTheSpecification) {
  const auto bucket = [](std::int32_t hash) { return Value(std::int64_t{hash & INT32_MAX}); };
  const auto number = [](std::int64_t value) { return Value(value); };
  const char* hash = "bucket[2147483647]";
  EXPECT_EQ(Applied(hash, "int", number(34)), bucket(2017239379));
  EXPECT_EQ(Applied(hash, "decimal(4,2)", "\x05\x8c"), bucket(-500754589));
  EXPECT_EQ(Applied(hash, "date", number(17486)), bucket(-653330422));
  EXPECT_EQ(Applied(hash, "timestamp_ns", number(1510871468000001001)), bucket(-1207196810));
  EXPECT_EQ(Applied(hash, "string", "iceberg"), bucket(1210000089));
  EXPECT_EQ(Applied("truncate[10]", "long", number(-1)), number(-10));
  EXPECT_EQ(Applied("truncate[50]", "decimal(4,2)", "\x04\x29"), Value("\x04\x1a"));
  EXPECT_EQ(Applied("truncate[2]", "string", "ééé"), Value("éé"));
  for (const char* unit : {"year", "month", "day", "hour"})
    EXPECT_EQ(Applied(unit, "timestamp", number(-1)), number(-1));
  EXPECT_EQ(Applied("month", "date", number(17486)), number(574));
}

TEST(IcebergTransformTest, ARangeEnclosesTheValuesOfItsResult) {
  std::mt19937_64 random(1);
  for (const char* text : {"year", "month", "day", "hour", "truncate[7]"}) {
    const Transform transform = Transform::Parse(text);
    const TypePtr type = PrimitiveType(transform.width > 0 ? "long" : "timestamp");
    for (int round = 0; round < 1000; ++round) {
      const Value value = static_cast<std::int64_t>(random()) >> (random() % 64);
      const auto [lower, upper] = transform.Range(transform.Apply(value, *type), *type);
      EXPECT_TRUE(lower <= value && (IsNull(upper) || value <= upper)) << text;
    }
  }
}

}  // namespace
}  // namespace lakekey::iceberg
