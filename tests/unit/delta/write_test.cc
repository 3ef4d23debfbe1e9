#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "delta/checkpoint.h"
#include "delta/protocol.h"
#include "delta/tables.h"
#include "format/parquet/reader.h"

namespace lakekey::delta {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;
using testing::UnorderedElementsAre;

constexpr const char* kFourRows = R"([[1, "a"], [2, "a"], [3, "a"], [4, "b/ 5%"]])";

// Runs with deletion vectors and without.
class DeltaChange : public TableTest, public testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    Create(kFourRows,
           {{"delta.enableDeletionVectors", GetParam() ? "true" : "false"},
            {"delta.enableChangeDataFeed", "true"},
            {"delta.enableRowTracking", "true"},
            {"delta.columnMapping.mode", "name"}},
           {"zone"});
  }
};
INSTANTIATE_TEST_SUITE_P(Vectors, DeltaChange, testing::Bool());

TEST_P(DeltaChange, DeletionsAddUpAndTheFeedShowsJustThem) {
  const std::string first_path = Latest()->files()[0]->path;
  Delete({1, 4});
  EXPECT_THAT(Read(), ElementsAre("2 a", "3 a"));
  EXPECT_THAT(Changes(), ElementsAre("1 a delete", "4 b/ 5% delete"));
  ASSERT_EQ(Latest()->files().size(), 1);
  EXPECT_EQ(Latest()->files()[0]->path == first_path, GetParam());
  EXPECT_EQ(Delete({1}).outcome, Outcome::kNoChange);
  Delete({1, 2});
  EXPECT_THAT(Read({"id", table::kRowIdColumn, table::kRowVersionColumn}), ElementsAre("3 2 0"));
  EXPECT_THAT(Changes(), ElementsAre("2 a delete"));
  EXPECT_THAT(Delete({3}).snapshot->files(), IsEmpty());
}

TEST_P(DeltaChange, AnUpdateKeepsItsRowIdAcrossPartitions) {
  const table::SnapshotPtr before = Latest();
  table::Transaction transaction(context, before);
  Delete(transaction, *before, {2}, table::Change::kUpdate);
  Delete(transaction, *before, {3});
  const auto writer = transaction.NewWriter();
  writer->Write(MakeRows(Schema(), R"([[5, "c"]])"));
  writer->Write(MakeRows(*Schema()->AddField(2, arrow::field(table::kRowIdColumn, arrow::int64())),
                         R"([[2, "c", 1]])"),
                table::Change::kUpdate);
  writer->Close();
  transaction.Commit({.name = "MERGE"});
  EXPECT_THAT(Read({"id", table::kRowIdColumn, table::kRowVersionColumn}),
              ElementsAre("1 0 0", "2 1 1", "4 3 0", "5 4 1"));
  EXPECT_THAT(Changes(), ElementsAre("2 a update_preimage", "2 c update_postimage", "3 a delete",
                                     "5 c insert"));
  EXPECT_EQ(Log(path).Read(1).actions.info->tags.at("delta.rowTracking.preserved"), "true");
}

TEST_P(DeltaChange, CompactionChangesNoRowAndKeepsTheirOrder) {
  Delete({2, 4});
  Append(R"([[5, "a"]])");
  const Rows before = Read({"id", "zone", table::kRowIdColumn, table::kRowVersionColumn});
  table::Transaction transaction(context, Latest());
  transaction.Compact(Latest()->files());
  transaction.Commit({.name = "OPTIMIZE"});
  EXPECT_EQ(Read({"id", "zone", table::kRowIdColumn, table::kRowVersionColumn}), before);
  const Actions actions = Log(path).Read(3).actions;
  ASSERT_EQ(actions.adds.size(), 1);
  EXPECT_FALSE(actions.adds[0]->data_change || actions.removes[0].data_change);
  EXPECT_THAT(actions.change_files, IsEmpty());
  const table::TableSource copy(context, transaction.definition(), transaction.copies());
  EXPECT_THAT(Show(copy.Prepare({{"id"}})->Take(0, {{0, 1, 2}})), ElementsAre("1", "3", "5"));
}

using DeltaWrite = TableTest;

TEST_F(DeltaWrite, ProtocolsAreTheLowestThatServe) {
  Create(kFourRows);
  EXPECT_EQ(AsDelta(*Latest()->definition()).protocol(), (Protocol{1, 2}));
  const auto set = [&](const std::string& key, const std::string& value) {
    table::Transaction transaction(context, Latest());
    transaction.SetProperty(key, value);
    return AsDelta(*transaction.Commit({.name = "SET TBLPROPERTIES"}).snapshot->definition())
        .protocol();
  };
  EXPECT_EQ(set("delta.enableChangeDataFeed", "true"), (Protocol{1, 4}));
  EXPECT_EQ(set("delta.columnMapping.mode", "name"), (Protocol{2, 5}));
  const Protocol listed = set("delta.enableDeletionVectors", "true");
  EXPECT_THAT(listed.reader_features, UnorderedElementsAre("columnMapping", "deletionVectors"));
  EXPECT_THAT(listed.writer_features,
              UnorderedElementsAre("appendOnly", "invariants", "checkConstraints", "changeDataFeed",
                                   "generatedColumns", "columnMapping", "deletionVectors"));
  EXPECT_EQ(Read().size(), 4);
  EXPECT_THAT(Failure([&] { set("delta.enableRowTracking", "true"); }), StartsWith("unsupported"));
  EXPECT_THAT(Failure([&] { set("delta.nonsense", "1"); }), StartsWith("unsupported"));
  EXPECT_THAT(Failure([&] { set("delta.appendOnly", "yes"); }), StartsWith("usage"));
  set("delta.appendOnly", "true");
  EXPECT_THAT(Failure([&] { Delete({1}); }), HasSubstr("append-only"));
}

TEST_F(DeltaWrite, CommitTimestampsAscendEvenIfTheClockDoesNot) {
  Create(kFourRows);
  table::Transaction transaction(context, Latest());
  transaction.SetProperty("delta.enableInCommitTimestamps", "true");
  const table::SnapshotPtr enabled = transaction.Commit({.name = "SET TBLPROPERTIES"}).snapshot;
  EXPECT_EQ(AsDelta(*enabled->definition()).Number("delta.inCommitTimestampEnablementVersion", 0),
            1);
  EXPECT_EQ(AsDelta(*enabled->definition()).Number("delta.inCommitTimestampEnablementTimestamp", 0),
            enabled->time_ms());
  CommitText(R"({"commitInfo":{"inCommitTimestamp":9000000000000}})");
  WriteCheckpoint(context, AsDelta(*Latest()));
  Append("[[5, null]]");
  EXPECT_EQ(Latest()->time_ms(), 9'000'000'000'001);
}

TEST_F(DeltaWrite, AddsAColumnAndOverwritesUnderColumnMapping) {
  Create(R"([[1, "a"]])", {{"delta.columnMapping.mode", "id"}});
  table::Transaction evolve(context, Latest());
  evolve.AddColumn(arrow::field("at", arrow::timestamp(arrow::TimeUnit::SECOND), false));
  const auto writer = evolve.NewWriter();
  writer->Write(
      MakeRows(arrow::schema({arrow::field("AT", arrow::timestamp(arrow::TimeUnit::SECOND)),
                              arrow::field("id", arrow::int8())}),
               "[[1, 2]]"));
  writer->Close();
  const table::DefinitionPtr table = evolve.Commit({.name = "WRITE"}).snapshot->definition();
  EXPECT_THAT(Read(), ElementsAre("1 a null", "2 null 1970-01-01 00:00:01.000000"));
  EXPECT_EQ(table->columns()[2].id, 3);
  EXPECT_TRUE(Supports(AsDelta(*table).protocol(), "timestampNtz"));

  table::Transaction overwrite(context, Latest());
  overwrite.Overwrite(Schema(), {"zone"});
  Write(overwrite, R"([[7, "z"], [8, null]])");
  EXPECT_EQ(overwrite.Commit({.name = "WRITE"}).snapshot->definition()->columns()[0].id, 4);
  EXPECT_THAT(Read(), ElementsAre("7 z", "8 null"));
}

TEST_F(DeltaWrite, StatisticsEncloseTheDataAndSurviveCheckpoints) {
  const SchemaPtr schema = arrow::schema(
      {arrow::field("tags", arrow::list(arrow::int8())), arrow::field("text", arrow::utf8()),
       arrow::field("at", arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")),
       arrow::field("big", arrow::decimal128(38, 2)),
       arrow::field("s", arrow::struct_({arrow::field("nan", arrow::float64()),
                                         arrow::field("small", arrow::decimal128(9, 8))}))});
  table::Transaction transaction(
      context, catalog::DefineTable(path, {schema,
                                           {},
                                           {{"delta.checkpoint.writeStatsAsStruct", "true"},
                                            {"delta.checkpoint.writeStatsAsJson", "false"},
                                            {"delta.checkpointPolicy", "v2"}}}));
  const auto writer = transaction.NewWriter();
  writer->Write(MakeRows(schema, R"([
      [[1], "", -1, "123456789012345678901234567890.12", [NaN, "0.00000001"]],
      [null, "abcdefghijklmnopqrstuvwxyz0123456789", 700, "-1.00", [1.5, null]],
      [[], null, null, null, null]])"));
  writer->Close();
  const table::SnapshotPtr snapshot = transaction.Commit({.name = "WRITE"}).snapshot;
  const std::string expected =
      R"({"numRecords":3,"minValues":{"text":"","at":"1969-12-31T23:59:59.999Z","big":-1.00,)"
      R"("s":{"small":0.00000001}},"maxValues":{"text":"abcdefghijklmnopqrstuvwxyz012345)"
      "\U0010FFFF"
      R"(","at":"1970-01-01T00:00:00.001Z","big":123456789012345678901234567890.12,)"
      R"("s":{"small":0.00000001}},"nullCount":{"text":1,"at":1,"big":1,"s":{"nan":1,"small":2}}})";
  EXPECT_EQ(AsDelta(*snapshot->files()[0]).stats, expected);
  WriteCheckpoint(context, AsDelta(*snapshot));
  const format::ParquetReader checkpoint(Log(path).List().checkpoints.at(0)[0]);
  EXPECT_GE(checkpoint.schema()->GetFieldIndex("checkpointMetadata"), 0);
  EXPECT_EQ(AsDelta(*Latest()->files()[0]).stats, expected);
}

TEST_F(DeltaWrite, CheckpointsKeepVectorsProgressAndDomains) {
  Create(kFourRows, {{"delta.enableDeletionVectors", "true"},
                     {"delta.enableRowTracking", "true"},
                     {"delta.checkpointInterval", "2"}});
  Delete({1});
  table::Transaction transaction(context, Latest());
  transaction.SetAppVersion("job", 7);
  const table::SnapshotPtr made = transaction.Commit({.name = "WRITE"}).snapshot;
  for (const Version version : {0, 1, 2}) std::filesystem::remove(CommitPath(path, version));
  EXPECT_EQ(Log(path).CheckpointHint(), 2);
  EXPECT_EQ(AsDelta(*Latest()->definition()).metadata(), AsDelta(*made->definition()).metadata());
  EXPECT_EQ(AsDelta(*Latest()->definition()).protocol(), AsDelta(*made->definition()).protocol());
  EXPECT_EQ(Latest()->app_versions().at("job").version, 7);
  EXPECT_EQ(Latest()->ReadTombstones().size(), 1);
  Append("[[5, null]]");
  EXPECT_THAT(Read({"id", table::kRowIdColumn}), ElementsAre("2 1", "3 2", "4 3", "5 4"));
}

TEST_F(DeltaWrite, ManyPartitionsInLittleMemoryKeepTheirRowNumbers) {
  const Context small({.threads = 64, .memory_limit_bytes = 16 << 20});
  table::Transaction transaction(small, catalog::DefineTable(path, {Schema(), {"zone"}}));
  const auto writer = transaction.NewWriter();
  for (int first = 0; first < 1000; first += 100) {
    std::vector<std::string> rows;
    for (int id = first; id < first + 100; ++id) rows.push_back(Str(R"([{}, "{}"])", id, id % 11));
    writer->Write(MakeRows(Schema(), Str("[{}]", Join(rows))));
  }
  const std::vector<table::WrittenFile> files = writer->Close();
  EXPECT_GT(files.size(), 11);
  const table::DefinitionPtr table = transaction.Commit({.name = "WRITE"}).snapshot->definition();
  EXPECT_EQ(Read().size(), 1000);
  for (const table::WrittenFile& written : files) {
    const table::TableSource source(context, table, {written.file});
    Rows expected;
    for (const std::int64_t id : written.rows.Between(0, 1000)) {
      expected.push_back(Str("{} {}", id, id % 11));
    }
    EXPECT_EQ(Show(source.Prepare({{"id"}, {"zone"}})
                       ->Take(0, table::RowBitmap::Range(0, source.size()).Between(0, 1000))),
              expected);
  }
}

TEST_F(DeltaWrite, RefusesRowsThatBreakARuleAndLeavesNoFile) {
  Create(R"([[1, "a"]])", {{"delta.constraints.sane", R"(`id` > 0 AND zone != "no")"}});
  const auto describe = [&](const std::string& id, const std::string& zone) {
    Redefine([&](Protocol& protocol, Metadata& metadata) {
      protocol.writer_version = 6;
      metadata.schema_json = Str(R"({{"type":"struct","fields":[{{"name":"id","type":"long",{}}},)"
                                 R"({{"name":"zone","type":"string","metadata":{}}}]}})",
                                 id, zone);
    });
  };
  const auto refusal = [&](const std::string& rows) {
    const auto before = Files();
    const std::string failure = Failure([&] {
      table::Transaction transaction(context, Latest());
      Write(transaction, R"([[9, "ééé"]])");
      Write(transaction, rows);
    });
    EXPECT_EQ(Files(), before);
    return failure;
  };
  EXPECT_THAT(refusal(R"([[0, "a"]])"), AllOf(StartsWith("violation"), HasSubstr("id=0")));
  EXPECT_THAT(refusal(R"([[2, "no"]])"), HasSubstr("sane"));
  EXPECT_THAT(refusal("[[2, null]]"), HasSubstr("sane"));
  describe(R"("nullable":false)", R"j({"__CHAR_VARCHAR_TYPE_STRING":"varchar(3)"})j");
  EXPECT_THAT(refusal(R"([[null, "a"]])"), AllOf(StartsWith("violation"), HasSubstr("NOT NULL")));
  EXPECT_THAT(refusal(R"([[2, "abcd"]])"), HasSubstr("3 characters"));
  describe(R"("metadata":{"delta.invariants":"{\"expression\":{\"expression\":\"id < 10\"}}"})",
           "{}");
  EXPECT_THAT(refusal(R"([[10, "a"]])"), HasSubstr("invariant"));
  describe(R"("metadata":{"delta.identity.start":1})", "{}");
  EXPECT_THAT(refusal("[]"), AllOf(StartsWith("violation"), HasSubstr("GENERATED ALWAYS")));
  describe(R"("metadata":{"delta.generationExpression":"1"})", "{}");
  EXPECT_THAT(refusal("[]"), AllOf(StartsWith("violation"), HasSubstr("id=9")));
  describe(R"j("metadata":{"delta.generationExpression":"own_function()"})j", "{}");
  EXPECT_THAT(refusal("[]"), AllOf(StartsWith("unsupported"), HasSubstr("own_function")));
  EXPECT_EQ(Delete({1}).outcome, Outcome::kCommitted);
}

TEST_F(DeltaWrite, RefusesAPartitionValueThatWouldReadBackAsNull) {
  EXPECT_THAT(Failure([&] { Create(R"([[1, ""]])", {}, {"zone"}); }), StartsWith("violation"));
  EXPECT_THAT(Files(), IsEmpty());
}

TEST_F(DeltaWrite, IcebergCompatibleFilesHoldTheirPartitionColumns) {
  Create(kFourRows, {{"delta.columnMapping.mode", "name"}}, {"zone"});
  Redefine([](Protocol& protocol, Metadata& metadata) {
    AddFeature(protocol, "icebergCompatV2");
    metadata.properties["delta.enableIcebergCompatV2"] = "true";
  });
  const table::SnapshotPtr after = Delete({1, 4}).snapshot;
  ASSERT_EQ(after->files().size(), 1);
  const std::string copy = ResolvePath(path, after->files()[0]->path);
  EXPECT_EQ(format::ParquetReader(copy).schema()->num_fields(), 2);
}

}  // namespace
}  // namespace lakekey::delta
