#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "base/arrow_status.h"
#include "base/handle_cache.h"
#include "base/read_meter.h"
#include "base/text.h"
#include "delta/tables.h"
#include "faulty_storage.h"
#include "index/point_lookup.h"
#include "index/proof.h"
#include "types/memory_source.h"

namespace lakekey::index {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::StartsWith;

class IndexTest : public delta::TableTest {
 protected:
  struct Answer {
    delta::Rows rows;
    std::vector<RowId> missing;
    std::int64_t rows_scanned = 0;
  };

  // As one call of a handle.
  Answer Get(const std::string& ids) const {
    const Context call({.threads = 2, .cache = cache_});
    KeyIndex index(call, catalog::OpenTable(call, path), {"id"});
    const SchemaPtr schema = arrow::schema({Schema()->field(0)});
    const auto source = types::OpenBatches("keys", schema, {delta::MakeRows(schema, ids)});
    const FoundKeys found =
        LookUpKeys(call, index, {call, *source, keys::Terms(index.columns())}, source->LiveRows());
    const keys::Projection columns(call, index.table(), keys::AllColumns(index.table()));
    return {delta::Show(columns.Take(found.stored.Between(0, found.stored.size()))),
            found.missing.Between(0, found.missing.size()), index.rows_scanned()};
  }

  void Index() const { KeyIndex(context, Latest(), {"id"}).Update(); }

  void CreateFiles(int count) {
    Create(R"([[0, "a"]])", {{"delta.enableDeletionVectors", "true"}});
    table::Transaction transaction(context, Latest());
    for (int id = 1; id < count; ++id) Write(transaction, Str(R"([[{}, "a"]])", id));
    transaction.Commit({.name = "WRITE"});
  }

 private:
  std::shared_ptr<HandleCache> cache_ = std::make_shared<HandleCache>();
};

TEST_F(IndexTest, ALookupGivesLiveRowsAndMissingKeysWithOrWithoutRuns) {
  Create(R"([[1, "a"], [2, "b"], [3, "c"]])", {{"delta.enableDeletionVectors", "true"}});
  Append(R"([[3, "d"], [null, "e"]])");
  Append(R"([[50, "f"], [60, "g"]])");
  Delete({2});
  for (const bool has_runs : {false, true}) {
    if (has_runs) Index();
    const Answer answer = Get("[[3], [2], [1], [9], [3]]");
    EXPECT_THAT(answer.rows, ElementsAre("1 a", "3 c", "3 d"));
    EXPECT_THAT(answer.missing, ElementsAre(1, 3));
    EXPECT_EQ(answer.rows_scanned, has_runs ? 0 : 4);
  }
  EXPECT_THAT(Get("[[null]]").rows, ElementsAre("null e"));
}

TEST_F(IndexTest, ALookupReadsAFewBlocksAndPages) {
  constexpr std::int64_t kRows = 400'000;
  Create(R"([[-1, "a"]])");
  arrow::Int64Builder ids;
  arrow::StringBuilder zones;
  for (std::int64_t row = 0; row < kRows; ++row) {
    Ok(ids.Append(row * 7919 % kRows));
    Ok(zones.Append(std::to_string(row * 2654435761)));
  }
  table::Transaction transaction(context, Latest());
  const auto writer = transaction.NewWriter();
  writer->Write(arrow::RecordBatch::Make(Schema(), kRows, {Ok(ids.Finish()), Ok(zones.Finish())}));
  writer->Close();
  transaction.Commit({.name = "WRITE"});
  Index();
  const ReadMeter meter;
  EXPECT_THAT(Get("[[7919]]").rows, ElementsAre("7919 2654435761"));
  EXPECT_LT(meter.bytes(), table::TotalSize(Latest()->files()) / 20);
}

TEST_F(IndexTest, AWarmLookupLooksUpOnlyNewFilesAndThoseItReads) {
  constexpr int kFiles = 100;
  CreateFiles(kFiles);
  Index();
  const test::FaultyStorage disk;
  EXPECT_THAT(Get("[[7]]").rows, ElementsAre("7 a"));
  EXPECT_GT(disk.calls(), kFiles);
  Append(R"([[500, "new"]])");
  const int before = disk.calls();
  EXPECT_THAT(Get("[[8], [500]]").rows, ElementsAre("8 a", "500 new"));
  EXPECT_LT(disk.calls() - before, kFiles);
}

TEST_F(IndexTest, AWarmLookupNoticesThatTheFileOfItsRowHasChanged) {
  CreateFiles(3);
  Index();
  EXPECT_THAT(Get("[[1]]").rows, ElementsAre("1 a"));
  const std::vector<table::FilePtr> files = Latest()->files();
  std::filesystem::remove(files[1]->Locate(path));
  std::filesystem::copy_file(files[2]->Locate(path), files[1]->Locate(path));
  std::filesystem::last_write_time(files[1]->Locate(path), {});
  EXPECT_THAT(Get("[[1]]").rows, IsEmpty());
  std::filesystem::remove(files[0]->Locate(path));
  EXPECT_THAT(delta::Failure([&] { Get("[[0]]"); }), StartsWith("not_found"));
}

TEST_F(IndexTest, AProofIsWrittenInProportionToTheChange) {
  CreateFiles(300);
  const IndexCacheDir cache_dir(context, *Latest()->definition(), "test");
  const std::int64_t whole = SaveProof(cache_dir, *Latest());
  constexpr int kCommits = 20;
  std::int64_t written = 0;
  for (int step = 0; step < kCommits; ++step) {
    step % 4 == 3 ? void(Delete({step})) : Append(Str(R"([[{}, "b"]])", 1000 + step));
    const table::SnapshotPtr table = Latest();
    written += SaveProof(cache_dir, *table);
    const Context other;
    const auto proof = LoadProof(IndexCacheDir(other, *table->definition(), "test"), *table);
    EXPECT_TRUE(proof && SameRows(proof->files, table->files())) << step;
    EXPECT_LE(cache_dir.List(kProofEnding).size(), 5);
  }
  EXPECT_LT(written, whole / 2);
  EXPECT_THAT(FindDeadFiles(context, Latest()), IsEmpty());

  // A file that has left the proof is not proven when it comes back.
  const table::SnapshotPtr earlier = Open(path, 1);
  EXPECT_EQ(LoadProof(cache_dir, *earlier)->files.size(), 300 - (kCommits / 4));
  std::filesystem::remove(cache_dir.List(kProofEnding).back().path);
  EXPECT_FALSE(LoadProof(cache_dir, *Latest()));
}

}  // namespace
}  // namespace lakekey::index
