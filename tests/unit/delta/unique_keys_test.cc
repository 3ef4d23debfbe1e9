// Further unique keys, when storage fails and when another writer gets in first.

#include "base/text.h"
#include "delta/commands.h"
#include "lakekey/check.h"
#include "lakekey/merge.h"

namespace lakekey::delta {
namespace {

// The key is the id, and a zone is unique whatever its case.
class DeltaUniqueKey : public DeltaCommand {
 protected:
  void Start() const {
    Merge(Upserts("1,a\n2,b\n"));
    AddKeys({.table = path, .resources = OneThread(), .unique_keys = {{{"lower(zone)"}}}});
  }

  MergeOptions Upserts(const std::string& csv) const {
    const std::string file = folder / (NewUuid() + ".csv");
    storage::Local().Put(file, "id,zone\n" + csv, storage::Durability::kCache);
    return {
        .table = {.path = path}, .source = {.path = file}, .key = {"id"}, .resources = OneThread()};
  }

  std::string FailureAfterRival(const std::function<void()>& command, const std::string& csv) {
    FaultyStorage storage;
    storage.BeforeCommit(path, [&] { Merge(Upserts(csv)); });
    return Failure(command);
  }

  CheckReport CheckKeys() const {
    return Check({.source = {.path = path}, .resources = OneThread()});
  }
};

TEST_F(DeltaUniqueKey, ARivalThatTakesTheValueFirstStopsEachWriter) {
  Start();
  EXPECT_THAT(FailureAfterRival([&] { Merge(Upserts("3,c\n")); }, "4,C\n"),
              StartsWith("violation"));
  EXPECT_THAT(FailureAfterRival(Load("5,d\n", {.append = true}), "6,D\n"), StartsWith("violation"));
  EXPECT_THAT(Read(), ElementsAre("1 a", "2 b", "4 C", "6 D"));
}

TEST_F(DeltaUniqueKey, ARivalWithOtherValuesCostsNoProof) {
  Start();
  EXPECT_EQ(FailureAfterRival([&] { Merge(Upserts("1,b\n2,a\n")); }, "3,c\n"), "no error");
  EXPECT_THAT(Read(), ElementsAre("1 b", "2 a", "3 c"));
  CheckKeys();
  Append(R"([[9, "C"]])");
  const CheckReport report = CheckKeys();
  EXPECT_EQ(report.unique_keys.at(0).duplicate_keys, 1);
  EXPECT_EQ(report.rows_scanned, 2);
}

TEST_F(DeltaUniqueKey, TheRowThatLosesToARivalIsQuarantined) {
  Start();
  MergeOptions options = Upserts("3,c\n5,e\n");
  options.quarantine = {.path = quarantine};
  EXPECT_EQ(FailureAfterRival([&] { Merge(options); }, "4,C\n"), "no error");
  EXPECT_THAT(Read(), ElementsAre("1 a", "2 b", "4 C", "5 e"));
  EXPECT_THAT(RowsOf(quarantine), ElementsAre("3 c"));
}

TEST_F(DeltaUniqueKey, AKeyThatARivalDeclaresIsKept) {
  Merge(Upserts("1,a\n"));
  FaultyStorage storage;
  storage.BeforeCommit(path, [&] {
    AddKeys({.table = path, .resources = OneThread(), .unique_keys = {{{"zone"}}}});
  });
  EXPECT_THAT(Failure([&] { Merge(Upserts("2,a\n")); }), StartsWith("violation"));
}

TEST_F(DeltaUniqueKey, NoFaultLeavesACacheThatMisleads) {
  faults = {Fault::kFail, Fault::kCrashAfterward};
  Start();
  const MergeOptions options = Upserts("1,b\n2,a\n3,c\n");
  FailEachCall([&] { Merge(options); }, {"1 b", "2 a", "3 c"},
               [&] {
                 Append(R"([[8, "A"], [9, "B"]])");
                 EXPECT_EQ(CheckKeys().unique_keys.at(0).duplicate_keys, 2);
               });
}

}  // namespace
}  // namespace lakekey::delta
