// Merge, cdc and the key index, when storage fails and when another writer gets in first.

#include "lakekey/merge.h"

#include "base/text.h"
#include "delta/commands.h"
#include "lakekey/cdc.h"
#include "lakekey/check.h"
#include "lakekey/table.h"

namespace lakekey::delta {
namespace {

// The key is the zone, and the greatest id wins.
class DeltaMerge : public DeltaCommand {
 protected:
  MergeOptions Batch(const std::string& csv) const {
    const std::string file = folder / (NewUuid() + ".csv");
    storage::Local().Put(file, "id,zone\n" + csv, storage::Durability::kCache);
    return {.table = {.path = path},
            .source = {.path = file},
            .key = {"zone"},
            .rule = Rule::Latest({"id"}),
            .resources = OneThread()};
  }

  MergeOptions Quarantining(const std::string& csv) const {
    MergeOptions options = Batch(csv);
    options.quarantine = {.path = quarantine};
    return options;
  }

  MergeReport Race(const MergeOptions& options, const std::function<void()>& rival) {
    FaultyStorage storage;
    bool ran = false;
    storage.BeforeCommit(path, [&] {
      rival();
      ran = true;
    });
    MergeReport report = Merge(options);
    EXPECT_TRUE(ran);
    EXPECT_EQ(report.version, Latest()->version().number());
    return report;
  }

  MergeReport Race(const MergeOptions& options, const MergeOptions& rival) {
    return Race(options, [&] { Merge(rival); });
  }

  CheckReport CheckKey() const {
    return Check({.source = {.path = path}, .resources = OneThread()});
  }
};

TEST_F(DeltaMerge, CreatingIsAllOrNothing) {
  FailEachCall([options = Batch("1,a\n2,a\n")] { Merge(options); }, {"2 a"});
}

TEST_F(DeltaMerge, NoFaultLeavesACacheThatMisleads) {
  faults = {Fault::kFail, Fault::kCrashAfterward};
  Merge(Batch("1,a\n2,b\n3,c\n"));
  Append(R"([[4, "d"]])");
  const MergeOptions options = Batch("5,a\n2,b\n6,e\n");
  FailEachCall([&] { Merge(options); }, {"2 b", "3 c", "4 d", "5 a", "6 e"},
               [&] {
                 Append(R"([[0, "a"], [0, "d"]])");
                 EXPECT_EQ(CheckKey().duplicate_keys, 2);
               });
}

TEST_F(DeltaMerge, ARewriteIsAllOrNothingWithItsChangeFeedAndItsStep) {
  faults = {Fault::kFail, Fault::kCrashAfterward};
  Create(R"([[1, "a"], [2, "b"]])", {{"delta.enableChangeDataFeed", "true"}});
  MergeOptions options = Batch("3,a\n");
  options.step = {"job", 1};
  FailEachCall([&] { Merge(options); }, {"2 b", "3 a"},
               [&] {
                 ASSERT_EQ(Latest()->app_versions().contains("job"),
                           Latest()->version().number() == 1);
                 if (Latest()->version().number() == 0) return;
                 EXPECT_THAT(Changes(), ElementsAre("1 a update_preimage", "3 a update_postimage"));
               });
}

TEST_F(DeltaMerge, NoFaultLosesAQuarantinedRow) {
  faults = {Fault::kFail, Fault::kCrashAfterward};
  Merge(Batch("2,a\n"));
  const MergeOptions options = Quarantining("1,a\n3,b\n");
  FailEachCall([&] { Merge(options); }, {"2 a", "3 b"},
               [&] {
                 const Rows kept = Latest()->version().number() == 1 ? Rows{"1 a"} : Rows();
                 Merge(Quarantining("4,c\n"));
                 EXPECT_EQ(RowsOf(quarantine), kept);
               });
}

TEST_F(DeltaMerge, CompactingIsAllOrNothing) {
  faults = {Fault::kFail, Fault::kCrashAfterward};
  Merge(Batch("1,a\n2,b\n"));
  Merge(Batch("3,a\n"));
  FailEachCall([&] { Compact({.table = path}, OneThread()); }, {"2 b", "3 a"},
               [&] { EXPECT_EQ(CheckKey().distinct_keys, 2); });
}

TEST_F(DeltaMerge, OfTwoCreatorsOneMergesIntoTheOthersTable) {
  EXPECT_FALSE(Race(Batch("2,a\n3,b\n"), Batch("1,a\n4,c\n")).created);
  EXPECT_THAT(Read(), ElementsAre("2 a", "3 b", "4 c"));
}

TEST_F(DeltaMerge, ARivalCannotWithdrawTheRowsOfAMergeThatHadNothingToCommit) {
  Merge(Batch("2,a\n"));
  FaultyStorage storage;
  // The first commit to the quarantine stores the row. The rival comes before any other.
  storage.BeforeCommit(
      quarantine, [&] { storage.BeforeCommit(quarantine, [&] { Merge(Quarantining("3,b\n")); }); });
  Merge(Quarantining("1,a\n"));
  Merge(Quarantining("3,b\n"));
  EXPECT_THAT(RowsOf(quarantine), ElementsAre("1 a"));
}

// Runs with deletion vectors and without, on two files.
class DeltaMergeRace : public DeltaMerge, public testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    MergeOptions options = Batch("1,a\n2,b\n");
    options.table.deletion_vectors = GetParam();
    Merge(options);
    Merge(Batch("3,c\n"));
  }
};
INSTANTIATE_TEST_SUITE_P(Vectors, DeltaMergeRace, testing::Bool());

TEST_P(DeltaMergeRace, TwoWritersNeverBothInsertAKey) {
  EXPECT_EQ(Race(Batch("5,k\n"), Batch("4,k\n")).updated, 1);
  EXPECT_EQ(Race(Batch("6,m\n"), Batch("7,m\n")).stale, 1);
  EXPECT_EQ(Race(Batch("9,n\n"), [&] { Append(R"([[8, "n"]])"); }).updated, 1);
  MergeOptions without_key = Batch("0,\n");
  without_key.null_keys = NullKeys::kGroup;
  EXPECT_EQ(Race(without_key, without_key).unchanged, 1);
  EXPECT_THAT(Read(), ElementsAre("0 null", "1 a", "2 b", "3 c", "5 k", "7 m", "9 n"));
}

TEST_P(DeltaMergeRace, WritersOfOtherKeysInOtherFilesDoNotStartAgain) {
  Race(Batch("4,a\n5,k\n"), Batch("6,c\n7,m\n"));
  EXPECT_THAT(Read(), ElementsAre("2 b", "4 a", "5 k", "6 c", "7 m"));
  EXPECT_EQ(Log(path).Read(3).actions.info->read_version, 1);
}

TEST_P(DeltaMergeRace, WritersOfOtherKeysInOneFileBothLand) {
  Race(Batch("4,a\n"), Batch("5,b\n"));
  EXPECT_THAT(Read(), ElementsAre("3 c", "4 a", "5 b"));
}

TEST_P(DeltaMergeRace, ARowThatLostToOneThatARivalDeletesIsInserted) {
  EXPECT_EQ(Race(Batch("0,c\n4,k\n"), [&] { Delete({3}); }).inserted, 2);
  EXPECT_THAT(Read(), ElementsAre("0 c", "1 a", "2 b", "4 k"));
}

TEST_P(DeltaMergeRace, ARivalsDuplicateOfAnotherKeyIsNotTakenAsProven) {
  Race(Batch("4,k\n"), [&] { Append(R"([[5, "a"]])"); });
  EXPECT_EQ(CheckKey().duplicate_keys, 1);
}

TEST_P(DeltaMergeRace, CompactionAndMergeLandInEitherOrder) {
  const auto compact = [&] { Compact({.table = path}, OneThread()); };
  Race(Batch("4,a\n"), compact);
  FaultyStorage storage;
  storage.BeforeCommit(path, [&] { Merge(Batch("5,b\n")); });
  compact();
  EXPECT_THAT(Read(), ElementsAre("3 c", "4 a", "5 b"));
  Append(R"([[6, "k"]])");
  CheckKey();
  storage.BeforeCommit(path, [&] { Append(R"([[7, "k"]])"); });
  compact();
  EXPECT_EQ(CheckKey().duplicate_keys, 1);
}

TEST_P(DeltaMergeRace, ARivalsRestoreRevivesAKey) {
  Delete({3});
  EXPECT_EQ(Race(Batch("4,c\n"), [&] { Restore({.table = path, .version = 1}); }).updated, 1);
  EXPECT_THAT(Read(), ElementsAre("1 a", "2 b", "4 c"));
}

TEST_P(DeltaMergeRace, ARivalsNewKeyIsMissingToo) {
  MergeOptions options = Batch("1,a\n2,b\n");
  options.delete_missing = true;
  EXPECT_EQ(Race(options, Batch("4,k\n")).deleted, 2);
}

TEST_P(DeltaMergeRace, AStepOrAFileIsTakenByOneWriter) {
  MergeOptions options = Batch("4,k\n");
  MergeOptions rival = Batch("5,m\n");
  options.step = rival.step = {"job", 1};
  EXPECT_TRUE(Race(options, rival).skipped);
  options.step.reset();
  options.new_files_only = true;
  EXPECT_EQ(Race(options, options).source_rows, 0);
}

TEST_P(DeltaMergeRace, OnlyTheAttemptThatLandsIsInTheQuarantine) {
  Race(Quarantining("0,a\n4,k\n5,m\n"), Quarantining("0,b\n6,k\n"));
  EXPECT_THAT(RowsOf(quarantine), ElementsAre("0 a", "0 b", "4 k"));
}

// The sequence is hidden, so the rows alone do not say which event is late. The parameter is
// whether the state keeps whole events.
class DeltaCdc : public DeltaMerge, public testing::WithParamInterface<bool> {
 protected:
  CdcOptions Events(const std::string& csv) const {
    const std::string file = folder / (NewUuid() + ".csv");
    storage::Local().Put(file, "id,zone,at\n" + csv, storage::Durability::kCache);
    return {.table = {.path = path},
            .source = {.path = file},
            .key = {"zone"},
            .sequence_by = {"at"},
            .ignore_null_updates = GetParam(),
            .except = {"at"},
            .resources = OneThread()};
  }
};
INSTANTIATE_TEST_SUITE_P(WholeEvents, DeltaCdc, testing::Bool());

TEST_P(DeltaCdc, NoFaultPartsTheRowsFromTheirState) {
  faults = {Fault::kFail, Fault::kCrashAfterward};
  Cdc(Events("1,a,1\n2,b,1\n"));
  const CdcOptions options = Events("3,a,9\n");
  const CdcOptions late = Events("4,a,5\n");
  FailEachCall([&] { Cdc(options); }, {"2 b", "3 a"},
               [&] {
                 const char* winner = Latest()->version().number() == 1 ? "3 a" : "4 a";
                 Cdc(late);
                 EXPECT_THAT(Read(), ElementsAre("2 b", winner));
               });
}

TEST_P(DeltaCdc, ARunThatLosesEitherCommitStartsAgain) {
  Cdc(Events("1,a,1\n"));
  FaultyStorage storage;
  storage.BeforeCommit(path, [&] { Cdc(Events("2,a,9\n3,b,1\n")); });
  EXPECT_EQ(Cdc(Events("4,a,5\n5,b,5\n")).stale, 1);
  storage.BeforeCommit(fs::directory_iterator(path + "/_lakekey_state")->path(),
                       [&] { Cdc(Events("6,c,9\n")); });
  EXPECT_EQ(Cdc(Events("7,c,5\n8,d,5\n")).stale, 1);
  EXPECT_EQ(Cdc(Events("0,a,8\n0,b,4\n0,c,8\n0,d,4\n")).stale, 4);
  EXPECT_THAT(Read(), ElementsAre("2 a", "5 b", "6 c", "8 d"));
}

}  // namespace
}  // namespace lakekey::delta
