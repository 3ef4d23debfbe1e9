// The commands that change a table, when storage fails and when another writer gets in first.

#include "delta/commands.h"

#include "lakekey/table.h"

namespace lakekey::delta {
namespace {

TEST_F(DeltaCommand, CreateIsAllOrNothing) {
  FailEachCall(Load("1,a\n2,b\n", {.partition_by = {"zone"}}), {"1 a", "2 b"});
}

TEST_F(DeltaCommand, AppendAndItsCheckpointAreAllOrNothing) {
  Create(R"([[1, "a"]])", {{"delta.checkpointInterval", "1"}});
  FailEachCall(Load("2,b\n", {.append = true}), {"1 a", "2 b"});
}

TEST_F(DeltaCommand, OverwriteIsAllOrNothing) {
  Create(R"([[1, "a"]])");
  FailEachCall(Load("2,b\n", {.overwrite = true}), {"2 b"});
}

TEST_F(DeltaCommand, RestoreIsAllOrNothing) {
  Create(R"([[1, "a"], [2, "a"]])", {{"delta.enableDeletionVectors", "true"}});
  Dedup(Fix());
  FailEachCall([&] { Restore({.table = path, .version = 0}, OneThread()); }, {"1 a", "2 a"});
}

TEST_F(DeltaCommand, DeclaringAKeyIsAllOrNothing) {
  Create(R"([[1, "a"], [2, "a"]])");
  FailEachCall([&] { Declare("id"); }, {"1 a", "2 a"});
}

TEST_F(DeltaCommand, AKeyThatARivalBreaksIsNotDeclared) {
  Create(R"([[1, "a"]])");
  FaultyStorage storage;
  storage.BeforeCommit(path, [&] { Append(R"([[2, "a"]])"); });
  EXPECT_THAT(Failure([&] { Declare("zone"); }), StartsWith("violation"));
  EXPECT_FALSE(ShowKeys(path).key);
  storage.BeforeCommit(path, [&] { Append(R"([[3, "a"]])"); });
  Declare("id");
  EXPECT_THAT(ShowKeys(path).key->columns, ElementsAre("id"));
}

TEST_F(DeltaCommand, AnAppendCannotSlipADuplicatePastARival) {
  Create(R"([[1, "a"]])");
  FaultyStorage storage;
  storage.BeforeCommit(path, [&] { Declare("id"); });
  EXPECT_THAT(Failure(Load("1,b\n", {.append = true})), StartsWith("violation"));
  storage.BeforeCommit(path, [&] { Append(R"([[2, "a"]])"); });
  EXPECT_THAT(Failure(Load("2,b\n", {.append = true})), StartsWith("violation"));
  EXPECT_THAT(Read(), ElementsAre("1 a", "2 a"));
}

TEST_F(DeltaCommand, AnOverwriteDoesNotDiscardARivalsRows) {
  Create(R"([[1, "a"]])");
  FaultyStorage storage;
  storage.BeforeCommit(path, [&] { Append(R"([[2, "a"]])"); });
  EXPECT_THAT(Failure(Load("3,b\n", {.overwrite = true})), StartsWith("conflict"));
  EXPECT_THAT(Read(), ElementsAre("1 a", "2 a"));
}

TEST_F(DeltaCommand, OfTwoCreationsOneIsRefused) {
  FaultyStorage storage;
  storage.BeforeCommit(path, [&] { Create(R"([[1, "a"]])"); });
  EXPECT_THAT(Failure(Load("2,b\n", {})), testing::ContainsRegex("^(exists|conflict)"));
  EXPECT_THAT(Read(), ElementsAre("1 a"));
  EXPECT_EQ(Files().size(), 2);
}

TEST_F(DeltaCommand, AnAppendLandsAfterARivalsDedup) {
  Create(R"([[1, "a"], [2, "a"]])");
  FaultyStorage storage;
  storage.BeforeCommit(path, [&] { Dedup(Fix()); });
  Load("3,b\n", {.append = true})();
  EXPECT_THAT(Read(), ElementsAre("2 a", "3 b"));
}

// Runs with deletion vectors and without.
class DeltaDedup : public DeltaCommand, public testing::WithParamInterface<bool> {
 protected:
  table::Properties Vectors() const {
    return {{"delta.enableDeletionVectors", GetParam() ? "true" : "false"}};
  }

  // The losers, 1 and 2, are in the first file and their winners in the second.
  void CreateTwoFiles() {
    Create(R"([[1, "a"], [2, "b"], [3, "c"], [4, "d"]])", Vectors());
    Append(R"([[5, "a"], [6, "b"]])");
  }

  // Runs `rival` just before the dedup's commit to the table, and then from the same start just
  // before its commit to the quarantine.
  void Race(const std::function<void()>& rival, const Rows& kept, const Rows& removed) {
    for (const std::string& table : {path, quarantine}) {
      SCOPED_TRACE(table);
      fs::remove_all(path);
      fs::remove_all(quarantine);
      CreateTwoFiles();
      FaultyStorage storage;
      storage.BeforeCommit(table, rival);
      const DedupReport report = Dedup(Fix(true));
      EXPECT_EQ(Read(), kept);
      EXPECT_EQ(RowsOf(quarantine), removed);
      EXPECT_EQ(report.rows_out, std::ssize(kept));
      EXPECT_EQ(report.version, Latest()->version().number());
      EXPECT_EQ(report.undo_version.value_or(*report.version - 1), *report.version - 1);
    }
  }
};
INSTANTIATE_TEST_SUITE_P(Vectors, DeltaDedup, testing::Bool());

TEST_P(DeltaDedup, IsAllOrNothingWithItsChangeFeed) {
  table::Properties properties = Vectors();
  properties["delta.enableChangeDataFeed"] = "true";
  Create(R"([[1, "a"], [2, "a"], [3, "b"]])", properties);
  FailEachCall([&] { Dedup(Fix()); }, {"2 a", "3 b"},
               [&] {
                 if (Latest()->version().number() == 0) return;
                 EXPECT_THAT(Changes(), ElementsAre("1 a delete"));
               });
}

TEST_P(DeltaDedup, NoFaultLosesOrDoublesAQuarantinedRow) {
  Create(R"([[1, "a"], [2, "a"], [3, "b"]])", Vectors());
  // One run starts its quarantine table, and the other adds to that of an earlier run.
  Rows input = Read();
  if (GetParam()) {
    Dedup(Fix(true));
    Append(R"([[0, "a"]])");
    input = Both(input, {"0 a"});
  }
  FailEachCall([&] { Dedup(Fix(true)); }, {"2 a", "3 b"},
               [&] {
                 EXPECT_THAT(Both(Read(), RowsOf(quarantine)), testing::IsSupersetOf(input));
                 Dedup(Fix(true));
                 EXPECT_THAT(Read(), ElementsAre("2 a", "3 b"));
                 EXPECT_EQ(Both(Read(), RowsOf(quarantine)), input);
               });
}

TEST_P(DeltaDedup, ARivalsAppendIsDeduplicatedToo) {
  Race([&] { Append(R"([[0, "c"], [7, "a"]])"); }, {"3 c", "4 d", "6 b", "7 a"},
       {"0 c", "1 a", "2 b", "5 a"});
}

TEST_P(DeltaDedup, AKeyWhoseWinnerARivalDeletedKeepsItsLastRow) {
  Race([&] { Delete({5}); }, {"1 a", "3 c", "4 d", "6 b"}, {"2 b"});
}

TEST_P(DeltaDedup, ARowThatARivalDeletedStaysDeleted) {
  Race([&] { Delete({1, 3}); }, {"4 d", "5 a", "6 b"}, {"2 b"});
}

TEST_P(DeltaDedup, ARivalsCompactionMovesTheLosers) {
  const auto compact = [&] {
    table::Transaction transaction(context, Latest());
    transaction.Compact(Latest()->files());
    transaction.Commit({.name = "OPTIMIZE"});
  };
  Race(compact, {"3 c", "4 d", "5 a", "6 b"}, {"1 a", "2 b"});
}

TEST_P(DeltaDedup, ARivalWithTheOppositeRuleLeavesNothingToDo) {
  DedupOptions opposite = Fix();
  opposite.rule = {.order = {{"id"}}};
  Race([&] { Dedup(opposite); }, {"1 a", "2 b", "3 c", "4 d"}, {});
}

TEST_P(DeltaDedup, TwoRunsThatShareAQuarantineHoldEachRowOnce) {
  Race([&] { Dedup(Fix(true)); }, {"3 c", "4 d", "5 a", "6 b"}, {"1 a", "2 b"});
}

// The rival cannot tell a run that is about to commit from one that has died.
TEST_P(DeltaDedup, ARivalThatRemovesNothingDoesNotEmptyTheQuarantine) {
  DedupOptions idle = Fix(true);
  idle.where = "zone = 'c'";
  Race([&] { Dedup(idle); }, {"3 c", "4 d", "5 a", "6 b"}, {"1 a", "2 b"});
}

TEST_P(DeltaDedup, AQuarantineFileHoldsTheLosersOfTheAttemptThatLanded) {
  CreateTwoFiles();
  DedupOptions options = Fix();
  options.quarantine = {.path = quarantine + ".csv"};
  FaultyStorage storage;
  storage.BeforeCommit(path, [&] { Delete({5}); });
  const std::string run = Dedup(options).run;
  EXPECT_EQ(storage.ReadAll(options.quarantine->path),
            Str("id,zone,_lakekey_reason,_lakekey_run\n2,b,duplicate,{}\n", run));
}

TEST_P(DeltaDedup, AFilterSparesTheOtherRowsOfAFile) {
  Create(R"([[1, "a"], [2, "a"], [3, "a"], [4, "a"], [null, "a"]])", Vectors());
  DedupOptions options = Fix();
  options.where = "id >= 3";
  EXPECT_EQ(Dedup(options).removed, 1);
  EXPECT_THAT(Read(), ElementsAre("1 a", "2 a", "4 a", "null a"));
}

TEST_P(DeltaDedup, PartitionsThatNeedEscapingLoseTheirOldFiles) {
  Create(R"([[1, "north side"], [2, "north side"], [3, "a/b"], [4, "a/b"], [5, "5%"], [6, "5%"]])",
         Vectors(), {"zone"});
  EXPECT_EQ(Dedup(Fix()).removed, 3);
  EXPECT_EQ(Dedup(Fix()).removed, 0);
  EXPECT_THAT(Read(), ElementsAre("2 north side", "4 a/b", "6 5%"));
}

TEST_P(DeltaDedup, AKeyIsOneKeyAcrossPartitions) {
  Create(R"([[1, "east"], [2, "east"], [1, "west"]])", Vectors(), {"zone"});
  DedupOptions options = Fix();
  options.key = {"id"};
  options.rule = {.prefer = Preference{"zone", {"west"}}};
  Dedup(options);
  EXPECT_THAT(Read(), ElementsAre("1 west", "2 east"));
}

TEST_P(DeltaDedup, ADeletedRowNeitherWinsNorReturns) {
  Create(R"([[1, "a"], [2, "a"], [3, "a"], [4, "b"]])", Vectors());
  Delete({3});
  EXPECT_EQ(Dedup(Fix()).rows_in, 3);
  EXPECT_THAT(Read(), ElementsAre("2 a", "4 b"));
}

}  // namespace
}  // namespace lakekey::delta
