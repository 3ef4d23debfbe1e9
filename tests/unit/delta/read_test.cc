#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include <fstream>
#include <random>

#include "base/arrow_status.h"
#include "delta/checkpoint.h"
#include "delta/deletion_vector.h"
#include "delta/tables.h"
#include "delta/values.h"
#include "faulty_storage.h"
#include "format/parquet/writer.h"
#include "table/variant.h"
#include "types/batch.h"

namespace lakekey::delta {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

std::string PublicTable(const std::string& name) { return PublicTables() + "/" + name + "/delta"; }

std::vector<std::string> ReadablePublicTables() {
  std::vector<std::string> names;
  std::ifstream list(PublicTables() + "/expected.tsv");
  std::string line;
  std::getline(list, line);
  while (std::getline(list, line)) {
    if (line.find("\trefuse\t") == std::string::npos)
      names.push_back(line.substr(0, line.find('\t')));
  }
  EXPECT_GE(names.size(), 40) << "no tables in " << PublicTables();
  return names;
}

using DeltaRead = TableTest;

TEST_F(DeltaRead, PublicTablesSurviveACopyADeletionAndACheckpoint) {
  if (LacksPublicTables()) GTEST_SKIP();
  for (const std::string& name : ReadablePublicTables()) {
    SCOPED_TRACE(name);
    path = folder / name;
    fs::copy(PublicTable(name), path, fs::copy_options::recursive);
    for (const auto& entry : fs::recursive_directory_iterator(path)) {
      fs::permissions(entry, fs::perms::owner_write, fs::perm_options::add);
    }
    fs::permissions(path, fs::perms::owner_write, fs::perm_options::add);
    const table::SnapshotPtr before = Latest();
    const table::TableSource source(context, *before);
    const Rows rows = ReadRows(source);
    const RowSet live = source.LiveRows();

    const table::Definition& table = *before->definition();
    table::Transaction copy(
        context, catalog::DefineTable(path + "-copy", {table.schema(), table.partition_by()}));
    std::vector<types::Column> columns;
    for (const std::string& column : source.column_names()) columns.push_back({.name = column});
    const auto scan = source.Prepare(columns);
    const auto writer = copy.NewWriter();
    for (std::size_t part = 0; part < source.parts().size(); ++part) {
      scan->ReadSome(part, live,
                     [&](const BatchPtr& batch, auto /*rows*/) { writer->Write(batch); });
    }
    writer->Close();
    const table::SnapshotPtr copied = copy.Commit({.name = "WRITE"}).snapshot;
    EXPECT_EQ(ReadRows(table::TableSource(context, *copied)), rows);
    for (std::size_t i = 0; i < table.columns().size(); ++i) {
      EXPECT_EQ(copied->definition()->columns()[i].kind, table.columns()[i].kind);
    }

    if (name == "table_with_liquid_clustering") {
      EXPECT_THAT(Failure([&] { table::Transaction(context, before); }),
                  HasSubstr("feature liquid"));
    } else if (!rows.empty()) {
      const RowId victim = live.Next(0);
      Rows left = rows;
      left.erase(std::ranges::find(left, Show(scan->Take(source.PartOf(victim), {{victim}}))[0]));
      RowSet doomed(source.size());
      doomed.Add(victim);
      table::Transaction deletion(context, before);
      deletion.Delete(source, doomed);
      WriteCheckpoint(context, AsDelta(*deletion.Commit({.name = "DELETE"}).snapshot));
      EXPECT_EQ(Read(), left);
    }
  }
}

TEST_F(DeltaRead, MarksColumnsThatCannotBeKeys) {
  if (LacksPublicTables()) GTEST_SKIP();
  const auto reason = [&](const std::string& table, const std::string& column) {
    const auto metadata =
        Open(PublicTable(table))->definition()->schema()->GetFieldByName(column)->metadata();
    return metadata ? metadata->Get(table::kIncomparableKey).ValueOr("") : "";
  };
  EXPECT_THAT(reason("collations-table", "utf8_lcase_col"), HasSubstr("UTF8_LCASE"));
  EXPECT_EQ(reason("collations-table", "utf8_binary_col"), "");
  EXPECT_THAT(reason("variant-stats-nested-no-checkpoint", "s"), HasSubstr("variant"));
}

TEST_F(DeltaRead, RebuildsStatisticsFromTheirStructForm) {
  if (LacksPublicTables()) GTEST_SKIP();
  const table::SnapshotPtr snapshot = Open(PublicTable("v1-multi-part-struct-stats-only"));
  for (const table::FilePtr& file : snapshot->files()) {
    EXPECT_THAT(AsDelta(*file).stats, StartsWith(R"({"numRecords":1,"minValues":{"id":)"));
  }
}

TEST_F(DeltaRead, OpensOldVersionsAndSaysWhichAreGone) {
  Create("[[0, null]]", {{"delta.checkpointInterval", "3"}});
  for (int id = 1; id <= 4; ++id) Append(Str("[[{}, null]]", id));
  EXPECT_EQ(Open(path, 1)->files().size(), 2);
  EXPECT_THAT(Failure([&] { Open(path, 5); }), StartsWith("not_found"));
  const table::SnapshotPtr old = Open(path, 1);
  for (const Version version : {0, 1, 2}) fs::remove(CommitPath(path, version));
  EXPECT_TRUE(catalog::IsTable(path));
  EXPECT_FALSE(catalog::IsTable(folder));
  EXPECT_THAT(Failure([&] { Open(path, 1); }), HasSubstr("cleaned"));
  EXPECT_EQ(old->Refresh()->files().size(), 5);
}

TEST_F(DeltaRead, OpeningCostsNoMoreAsTheLogGrows) {
  Create("[[0, null]]");
  std::vector<int> calls;
  for (int id = 1; id <= 41; ++id) {
    Append(Str("[[{}, null]]", id));
    if (id != 11 && id != 41) continue;
    const test::FaultyStorage counter;
    const table::TableSource source(context, *Latest());
    calls.push_back(counter.calls());
  }
  EXPECT_EQ(calls[0], calls[1]);
}

TEST_F(DeltaRead, RefreshNoticesAReplacedTable) {
  Create(R"([[1, "a"]])");
  const table::SnapshotPtr old = Latest();
  EXPECT_EQ(old->Refresh(), old);
  table::Transaction stale(context, old);
  stale.SetProperty("owner", "x");
  fs::remove_all(path);
  Create(R"([[2, "b"]])");
  EXPECT_THAT(ReadRows(table::TableSource(context, *old->Refresh())), ElementsAre("2 b"));
  EXPECT_EQ(stale.Commit({.name = "SET TBLPROPERTIES"}).outcome, Outcome::kLostRace);
}

TEST_F(DeltaRead, RefusesAWrongRowCountAndAFileThatIsLiveTwice) {
  Create(R"([[1, "a"], [2, "a"], [3, "a"]])", {{"delta.enableDeletionVectors", "true"}});
  const AddFilePtr original = AsDelta(Latest()->files()[0]);
  auto lying = std::make_shared<AddFile>(*original);
  lying->stats = R"({"numRecords":2})";
  CommitText(FormatCommit({.adds = {lying}}));
  EXPECT_THAT(Failure([&] { Read(); }), AllOf(StartsWith("bad_input"), HasSubstr(lying->path)));
  CommitText(FormatCommit({.adds = {original}}));
  Delete({1});
  CommitText(FormatCommit({.adds = {original}}));
  EXPECT_THAT(Failure([&] { Latest(); }), HasSubstr("twice"));
}

TEST_F(DeltaRead, RefusesDatesThatTheLegacyCalendarWouldShift) {
  const SchemaPtr schema = arrow::schema({arrow::field("day", arrow::date32())});
  table::Transaction(context, catalog::DefineTable(path, {schema}))
      .Commit({.name = "CREATE TABLE"});
  const auto add = [&](const std::string& name, const std::string& rows) {
    format::ParquetWriter writer(
        context, storage::Local().Create(path + "/" + name, storage::Durability::kCache), schema,
        {.metadata = {{"org.apache.spark.version", "2.4.8"}}});
    writer.Write(MakeRows(schema, rows));
    writer.Close();
    const auto file = std::make_shared<AddFile>();
    file->path = name;
    CommitText(FormatCommit({.adds = {file}}));
  };
  add("late.parquet", "[[-141427]]");
  EXPECT_THAT(Read(), ElementsAre("1582-10-15"));
  add("early.parquet", "[[-141428]]");
  EXPECT_THAT(Failure([&] { Read(); }), AllOf(HasSubstr("early.parquet"), HasSubstr("calendar")));
}

TEST_F(DeltaRead, LimitsNesting) {
  std::string type = R"("long")";
  for (int i = 0; i < 2000; ++i) type = Str(R"({{"type":"array","elementType":{}}})", type);
  EXPECT_THAT(
      Failure([&] { ParseSchema(R"({"fields":[{"name":"a","type":)" + type + "}]}", false, "f"); }),
      StartsWith("limit"));
}

TEST_F(DeltaRead, LocatesTheProtocolsExampleDeletionVector) {
  EXPECT_EQ(DeletionVectorPath("t", {"u", "ab^-aqEH.-t@S}K{vb[*k^"}),
            "t/ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin");
  EXPECT_EQ(EncodeZ85("\x86\x4F\xD2\x6F\xB5\x59\xF7\x5B"), "HelloWorld");
  EXPECT_EQ(ResolvePath("t", "file:///a%20b/c+d"), "/a b/c+d");
}

TEST_F(DeltaRead, EveryFlippedByteOfADeletionVectorIsNoticed) {
  Create(R"([[1, "a"], [2, "a"], [3, "a"]])", {{"delta.enableDeletionVectors", "true"}});
  const AddFilePtr file = AsDelta(Delete({1, 3}).snapshot->files()[0]);
  EXPECT_THAT(Failure([&] { file->ReadDeletedRows(path, 2); }), HasSubstr("beyond"));
  const std::string name = *DeletionVectorPath(path, *file->deletion_vector);
  const std::string good = storage::Local().ReadAll(name);
  for (std::size_t i = 1; i < good.size(); ++i) {
    std::string bad = good;
    bad[i] ^= 4;
    storage::Local().Put(name, bad, storage::Durability::kCache);
    EXPECT_THAT(Failure([&] { Read(); }), StartsWith("bad_input: " + name));
  }
}

// Damaged input may be read or refused, but only with an Error that does not blame lakekey.
class DeltaFuzz : public TableTest {
 protected:
  void Fuzz(const std::string& good, int rounds,
            const std::function<void(const std::string&)>& parse) {
    int refused = 0;
    for (int round = 0; round < rounds; ++round) {
      const std::string failure = Failure([&] { parse(Mutate(good)); });
      ASSERT_THAT(failure, testing::Not(StartsWith("internal"))) << "round " << round;
      refused += failure != "no error" ? 1 : 0;
    }
    EXPECT_GT(refused, 0);
  }

  void FuzzFile(const std::string& name, int rounds) {
    const std::string good = storage::Local().ReadAll(name);
    Fuzz(good, rounds, [&](const std::string& bytes) {
      storage::Local().Put(name, bytes, storage::Durability::kCache);
      Latest()->ReadTombstones();
      Read();
    });
    storage::Local().Put(name, good, storage::Durability::kCache);
  }

  std::string Mutate(std::string text) {
    static const std::vector<std::string> kPieces = {
        "null", "-1", "9223372036854775807", "1e999", "[]", "{}", "\"\"", "%00", "true", "0", "9"};
    const auto below = [&](std::size_t end) { return random_() % end; };
    for (std::size_t edits = 1 + below(2); edits > 0 && !text.empty(); --edits) {
      const std::size_t at = below(text.size());
      const std::size_t value = text.find(':', at);
      const std::size_t choice = below(8);
      if (choice < 3) {
        text[at] = static_cast<char>(text[at] ^ (1 << below(8)));
      } else if (choice == 3) {
        text.erase(at, below(20));
      } else if (choice == 4) {
        text.insert(at, kPieces[below(kPieces.size())]);
      } else if (choice == 5) {
        text[at] = text[below(text.size())];
      } else if (value != std::string::npos) {
        text.replace(value + 1, text.find_first_of(",}", value) - value - 1,
                     kPieces[below(kPieces.size())]);
      }
    }
    return text;
  }

 private:
  std::mt19937 random_{7};
};

TEST_F(DeltaFuzz, CommitsAndCheckpoints) {
  Create(R"([[1, "a"], [2, "a"], [3, "b"]])",
         {{"delta.enableDeletionVectors", "true"},
          {"delta.enableRowTracking", "true"},
          {"delta.checkpoint.writeStatsAsStruct", "true"},
          {"delta.checkpoint.writeStatsAsJson", "false"},
          {"delta.columnMapping.mode", "id"}},
         {"zone"});
  Delete({1});
  FuzzFile(CommitPath(path, 0), 400);
  FuzzFile(CommitPath(path, 1), 400);
  WriteCheckpoint(context, AsDelta(*Latest()));
  FuzzFile(Log(path).List().checkpoints.at(1)[0], 400);
}

TEST_F(DeltaFuzz, Schemas) {
  if (LacksPublicTables()) GTEST_SKIP();
  for (const char* name : {"table-with-icebegCompatV2Enabled", "type-widening", "collations-table",
                           "checkpoint-v2-table"}) {
    const table::DefinitionPtr table = Open(PublicTable(name))->definition();
    Fuzz(AsDelta(*table).metadata().schema_json, 500, [&](const std::string& json) {
      const bool mapped = table->column_mapping() != table::ColumnMapping::kNone;
      for (const table::Field& field : ParseSchema(json, mapped, "schema")) ToStored(field);
    });
  }
}

TEST_F(DeltaFuzz, BitmapsAndZ85) {
  table::RowBitmap rows = table::RowBitmap::Range(70'000, 140'000);
  rows.AddAll({1, 5, 9, std::int64_t{1} << 33});
  DeletionVectorFile file;
  const DeletionVector stored = file.Add(rows);
  const auto read = [&](const std::string& text) {
    AddFile add;
    add.deletion_vector = {"i", text, {}, stored.size_bytes, stored.cardinality};
    return add.ReadDeletedRows(path, std::int64_t{1} << 34);
  };
  const auto encode = [](std::string bytes) {
    bytes.resize((bytes.size() + 3) / 4 * 4);
    return EncodeZ85(bytes);
  };
  const std::string bitmap = file.bytes().substr(5, stored.size_bytes);
  EXPECT_EQ(read(encode(bitmap)).Serialize(), rows.Serialize());
  Fuzz(bitmap, 5000, [&](const std::string& bytes) { read(encode(bytes)); });
  Fuzz(encode(bitmap), 5000, read);
}

TEST_F(DeltaFuzz, ShreddedVariants) {
  using namespace std::string_literals;
  const auto bytes = [](const std::string& text) {
    return Ok(arrow::MakeArrayFromScalar(arrow::BinaryScalar(text), 1));
  };
  const auto shredded = [](const TypePtr& type) {
    return arrow::struct_({arrow::field("typed_value", type)});
  };
  const SchemaPtr members =
      arrow::schema({arrow::field("a", shredded(arrow::list(shredded(arrow::int8()))))});
  const ArrayPtr typed = Ok(MakeRows(members, "[[[[[7], [null]]]]]")->ToStructArray());
  const auto read = [&](const std::string& metadata, const std::string& rest) {
    const ArrayPtr whole = table::Unshred(
        Ok(arrow::StructArray::Make({bytes(metadata), bytes(rest), typed},
                                    std::vector<std::string>{"metadata", "value", "typed_value"})),
        "file");
    return Ok(static_cast<const arrow::StructArray&>(*whole).field(0)->GetScalar(0))->ToString();
  };
  // The names b and a; {"b": true}; and {"a": [7, null], "b": true}.
  const std::string metadata = "\x01\x02\x00\x01\x02"s + "ba";
  const std::string rest = "\x02\x01\x00\x00\x01\x04"s;
  EXPECT_EQ(read(metadata, rest),
            "\x02\x02\x01\x00\x01\x00\x09\x04\x03\x02\x00\x02\x03\x0C\x07\x00"s);
  Fuzz(metadata, 1000, [&](const std::string& text) { read(text, rest); });
  Fuzz(rest, 1000, [&](const std::string& text) { read(metadata, text); });
}

TEST_F(DeltaFuzz, PartitionValues) {
  const std::vector<std::pair<TypePtr, std::string>> samples = {
      {arrow::int8(), "-128"},
      {arrow::boolean(), "true"},
      {arrow::float64(), "-Infinity"},
      {arrow::decimal128(38, 18), "-0.000000000000000012"},
      {arrow::date32(), "0001-01-01"},
      {arrow::timestamp(arrow::TimeUnit::MICRO), "1969-12-31 23:59:59.999999"},
      {arrow::timestamp(arrow::TimeUnit::MICRO, "UTC"), "9999-12-31T23:59:59.000001Z"}};
  for (const auto& [type, text] : samples) {
    const auto read = [&](const std::string& value) {
      AddFile file;
      file.partition_values = {{"p", value}};
      return file.PartitionValue({.physical_name = "p", .type = type}, path);
    };
    EXPECT_EQ(PartitionText(*read(text)), text);
    Fuzz(text, 2000, read);
  }
}

}  // namespace
}  // namespace lakekey::delta
