// Races between transactions, and maintenance.

#include <array>
#include <thread>

#include "delta/deletion_vector.h"
#include "delta/tables.h"
#include "faulty_storage.h"
#include "lakekey/table.h"

namespace lakekey::delta {
namespace {

namespace fs = std::filesystem;
using test::FaultyStorage;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

constexpr const char* kRows = R"([[1, "a"], [2, "a"], [3, "a"]])";

bool Agree(const table::SnapshotPtr& /*latest*/, std::span<const table::Commit> /*winners*/) {
  return true;
}

using DeltaRace = TableTest;

TEST_F(DeltaRace, AnAppendLandsOnTopOfARivalWithFreshRowIds) {
  Create("[[0, null]]", {{"delta.enableRowTracking", "true"}});
  FaultyStorage storage;
  storage.BeforeCommit(path, [&] { Append("[[1, null]]"); });
  Append("[[2, null]]");
  EXPECT_THAT(Read({"id", table::kRowIdColumn, table::kRowVersionColumn}),
              ElementsAre("0 0 0", "1 1 1", "2 2 2"));
}

TEST_F(DeltaRace, AVersionThatWasCleanedUpMeanwhileIsNotTakenAgain) {
  Create("[[0, null]]", {{"delta.logRetentionDuration", "interval 0 seconds"}});
  FaultyStorage storage;
  storage.BeforeCommit(path, [&] {
    for (int i = 0; i < 30; ++i) Append("[[1, null]]");
  });
  EXPECT_EQ(Delete({0}).snapshot->version().number(), 31);
  EXPECT_FALSE(fs::exists(CommitPath(path, 1)));
  EXPECT_EQ(Read().size(), 30);
}

TEST_F(DeltaRace, ARivalsDeletionIsNeverUndone) {
  Create(kRows, {{"delta.enableDeletionVectors", "true"}});
  FaultyStorage storage;
  storage.BeforeCommit(path, [&] { Delete({1}); });
  EXPECT_EQ(Delete({2}).snapshot->version().number(), 2);
  EXPECT_THAT(Read(), ElementsAre("3 a"));
}

TEST_F(DeltaRace, TheConflictCheckDecidesOnlyWhenNothingElseConflicts) {
  Create(kRows);
  const auto race = [&](const std::function<void()>& rival, const table::ConflictCheck& check) {
    const table::SnapshotPtr base = Latest();
    rival();
    const auto files = Files();
    table::CommitResult result;
    {
      table::Transaction transaction(context, base);
      Delete(transaction, *base, {1});
      transaction.SetAppVersion("job", 1);
      result = transaction.Commit({.name = "DELETE"}, check);
    }
    EXPECT_EQ(result.snapshot->version().number(), Latest()->version().number());
    EXPECT_EQ(Files() == files, result.outcome == Outcome::kLostRace);
    return result.outcome;
  };
  const auto append = [&] { Append("[[9, null]]"); };
  EXPECT_EQ(race(append, {}), Outcome::kLostRace);
  EXPECT_EQ(race(append, [](const auto&, auto winners) { return winners[0].files.added.empty(); }),
            Outcome::kLostRace);
  EXPECT_EQ(race([&] { Delete({2}); }, Agree), Outcome::kLostRace);
  EXPECT_EQ(race([&] { Redefine([](auto&, auto&) {}); }, Agree), Outcome::kLostRace);
  EXPECT_EQ(race([&] { CommitText(R"({"txn":{"appId":"job","version":1}})"); }, Agree),
            Outcome::kLostRace);
  EXPECT_EQ(race(append, Agree), Outcome::kCommitted);
}

TEST_F(DeltaRace, ACreationOrAnOverwriteLosesToAnyRivalsRows) {
  table::Transaction creation(context, catalog::DefineTable(path, {Schema()}));
  Create(kRows);
  EXPECT_EQ(creation.Commit({.name = "WRITE"}, Agree).outcome, Outcome::kLostRace);
  table::Transaction overwrite(context, Latest());
  overwrite.Overwrite();
  Append("[[9, null]]");
  EXPECT_EQ(overwrite.Commit({.name = "WRITE"}, Agree).outcome, Outcome::kLostRace);
}

TEST_F(DeltaRace, ConcurrentWritersAllLand) {
  Create("[]");
  {
    std::array<std::jthread, 4> writers;
    for (int writer = 0; writer < 4; ++writer) {
      writers[writer] = std::jthread([&, writer] {
        for (int i = 0; i < 6; ++i) Append(Str("[[{}, null]]", (writer * 10) + i));
      });
    }
  }
  EXPECT_EQ(Latest()->version().number(), 24);
  EXPECT_EQ(Read().size(), 24);
}

TEST_F(DeltaRace, CancellingAfterTheCommitPointIsNoFailure) {
  Create(kRows, {{"delta.checkpointInterval", "1"}});
  std::vector<std::string> warnings;
  const Context late({.on_warning = [&](std::string_view text) { warnings.emplace_back(text); },
                      .cancelled = [&] { return fs::exists(CommitPath(path, 1)); }});
  table::Transaction transaction(late, Latest(), {.id = "chosen"});
  transaction.SetProperty("owner", "x");
  EXPECT_EQ(transaction.Commit({.name = "SET TBLPROPERTIES"}).outcome, Outcome::kCommitted);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("checkpoint")));
  EXPECT_EQ(Log(path).Read(1).actions.info->id, "chosen");
}

using DeltaMaintenance = TableTest;

TEST_F(DeltaMaintenance, RestoreRevivesRowsAndTheFeedShowsJustThem) {
  Create(kRows, {{"delta.enableDeletionVectors", "true"}, {"delta.enableChangeDataFeed", "true"}});
  Delete({1});
  Delete({2});
  Append(R"([[4, "b"]])");
  EXPECT_FALSE(Restore({.table = path, .version = 1, .dry_run = true}).committed);
  const RestoreReport report = Restore({.table = path, .version = 1});
  EXPECT_EQ(report.version, 4);
  EXPECT_EQ(report.discarded.size(), 2);
  EXPECT_THAT(Read(), ElementsAre("2 a", "3 a"));
  EXPECT_THAT(Changes(), ElementsAre("2 a insert", "4 b delete"));
  EXPECT_FALSE(Restore({.table = path, .version = 1}).committed);
  EXPECT_THAT(ToJson(History({.table = path, .limit = 1})),
              AllOf(StartsWith(R"({"commits":[{"version":4,)"), HasSubstr("RESTORE"),
                    testing::Not(HasSubstr("WRITE"))));
}

TEST_F(DeltaMaintenance, RestoreNeedsForceToDiscardAnotherWritersWork) {
  Create(kRows);
  Delete({1});
  FaultyStorage storage;
  storage.BeforeCommit(path,
                       [&] { Redefine([](auto&, Metadata& m) { m.properties["owner"] = "x"; }); });
  EXPECT_THAT(Failure([&] { Restore({.table = path, .version = 0}); }),
              AllOf(StartsWith("violation"), HasSubstr("1 (DELETE by lakekey)")));
  EXPECT_TRUE(Restore({.table = path, .version = 0, .force = true}).committed);
  EXPECT_EQ(Read().size(), 3);
  EXPECT_EQ(Latest()->definition()->Property("owner"), std::nullopt);
}

TEST_F(DeltaMaintenance, VacuumTakesOnlyWhatNoRetainedVersionNeeds) {
  Create(R"([[1, "a b"], [2, "a b"], [3, "a b"], [4, "c"]])",
         {{"delta.enableDeletionVectors", "true"}}, {"zone"});
  const std::string dropped = Latest()->files()[1]->path;
  const DeletionVector stale = *AsDelta(*Delete({1, 4}).snapshot->files()[0]).deletion_vector;
  Delete({2});
  fs::create_directories(folder / "elsewhere");
  fs::create_directory_symlink(folder / "elsewhere", path + "/link");
  for (const char* name :
       {"orphan.parquet", "notes.txt", "_lakekey/a.parquet", "link/a.parquet",
        "_lakekey_state/k=1/a.parquet", "inner/a.parquet", "inner/_delta_log/x"}) {
    storage::Local().Put(path + "/" + name, "x", storage::Durability::kCache);
  }
  EXPECT_THAT(Vacuum({.table = path}).files, IsEmpty());
  for (const std::string& name : Files()) {
    fs::last_write_time(path + "/" + name, fs::file_time_type::clock::now() - std::chrono::days(8));
  }
  const auto files = Files();
  EXPECT_THAT(Vacuum({.table = path}).files, ElementsAre("orphan.parquet"));
  EXPECT_THAT(Failure([&] { Vacuum({.table = path, .dry_run = false, .retain_hours = 0}); }),
              StartsWith("violation"));
  EXPECT_EQ(Files(), files);
  EXPECT_THAT(Vacuum({.table = path, .dry_run = false, .retain_hours = 0, .force = true}).files,
              ElementsAre(*DeletionVectorPath("", stale), "orphan.parquet", dropped));
  EXPECT_THAT(Read(), ElementsAre("3 a b"));
  EXPECT_THAT(Failure([&] { Restore({.table = path, .version = 1}); }),
              AllOf(StartsWith("not_found"), HasSubstr("deletion_vector_")));
}

}  // namespace
}  // namespace lakekey::delta
