// The public commands on a table format that is not Delta.

#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <random>
#include <set>
#include <sstream>

#include "base/text.h"
#include "delta/tables.h"
#include "lakekey/cat.h"
#include "lakekey/check.h"
#include "lakekey/dedup.h"
#include "lakekey/key.h"
#include "lakekey/merge.h"
#include "lakekey/table.h"
#include "storage/storage.h"
#include "table/memory_format.h"

namespace lakekey::test {
namespace {

using delta::Failure;
using testing::StartsWith;
using ServerFault = MemoryServer::Fault;

// The model of a table: the ids of each key. The greatest id wins.
using Model = std::map<std::string, std::set<int>>;

Model Plus(Model rows, const Model& more) {
  for (const auto& [key, ids] : more) rows[key].insert(ids.begin(), ids.end());
  return rows;
}

Model Winners(Model rows) {
  for (auto& [key, ids] : rows) ids = {*ids.rbegin()};
  return rows;
}

// The parameter is a seed. Odd ones delete with deletion vectors, and even ones by rewriting.
class SecondFormat : public delta::TableTest, public testing::WithParamInterface<int> {
 protected:
  SecondFormat() { server = {.folder = path}; }

  Source Csv(const Model& rows) const {
    std::string text = "key,id\n";
    for (const auto& [key, ids] : rows) {
      for (const int id : ids) text += Str("{},{}\n", key, id);
    }
    const std::string file = folder / (NewUuid() + ".csv");
    storage::Local().Put(file, text, storage::Durability::kCache);
    return {.path = file};
  }

  void Insert(const Model& rows) const {
    Output output{.path = name, .append = true};
    output.deletion_vectors = GetParam() % 2 == 1;
    Cat({.source = Csv(rows), .output = output});
  }

  MergeReport Upsert(const Model& rows) const {
    return Merge({.table = {.path = name},
                  .source = Csv(rows),
                  .key = {"key"},
                  .rule = Rule::Latest({"id"})});
  }

  DedupReport Deduplicate() const {
    return Dedup(
        {.source = {.path = name}, .key = {"key"}, .rule = Rule::Latest({"id"}), .in_place = true});
  }

  Model Stored(CatOptions options = {}) const {
    options.source.path = name;
    options.output.path = folder / (NewUuid() + ".tsv");
    Cat(options);
    std::istringstream lines(storage::Local().ReadAll(options.output.path));
    Model rows;
    std::string key;
    std::string rest;
    for (int id = 0; std::getline(lines, rest) && lines >> key >> id;)
      EXPECT_TRUE(rows[key].insert(id).second);
    return rows;
  }

  const std::string name = "mem://main.shop.orders";
  MemoryServer& server = ServerOf(name);
};
INSTANTIATE_TEST_SUITE_P(Seeds, SecondFormat, testing::Range(0, 4));

TEST_P(SecondFormat, RandomHistoriesAgreeWithAModel) {
  std::mt19937 random(GetParam());
  std::vector<int> unused_ids(1000);
  std::iota(unused_ids.begin(), unused_ids.end(), 1);
  std::ranges::shuffle(unused_ids, random);
  const auto new_rows = [&] {
    Model rows;
    for (int i = 0; i < 3; ++i, unused_ids.pop_back())
      rows[Str("k{}", random() % 12)].insert(unused_ids.back());
    return rows;
  };
  Model model = new_rows();
  Insert(model);
  bool is_declared = false;
  for (int step = 0; step < 40 && !HasFailure(); ++step) {
    const Model rows = new_rows();
    const bool is_clean = model == Winners(model);
    Model after = model;
    bool is_allowed = true;
    std::function<void()> command;
    const unsigned choice = random() % 5;
    if (choice == 0) {
      command = [&] { Insert(rows); };
      after = Plus(model, rows);
      is_allowed = !is_declared || after == Winners(after);
    } else if (choice == 1) {
      command = [&] { Deduplicate(); };
      after = Winners(model);
    } else if (choice == 2 && step > 20) {
      command = [&] { AddKeys({.table = name, .key = {{"key"}}}); };
      is_allowed = is_clean;
    } else {
      command = [&] { Upsert(rows); };
      after = Winners(Plus(model, rows));
      is_allowed = is_clean;
    }
    // The rival's key is new, so the order of the two commits does not matter.
    Model rivals;
    if (random() % 2 == 0) server.rival = [&] { Insert(rivals = {{Str("rival{}", step), {0}}}); };
    const auto fault = server.fault =
        random() % 2 == 0 ? ServerFault::kNone : static_cast<ServerFault>(random() % 4);
    const std::string failure = Failure(command);
    SCOPED_TRACE(
        Str("step {}, command {}, fault {}: {}", step, choice, static_cast<int>(fault), failure));
    const bool was_struck = std::exchange(server.fault, ServerFault::kNone) != fault;
    server.rival = nullptr;

    const char* expected = is_allowed ? "no error" : "violation";
    if (was_struck && fault == ServerFault::kRefuse) expected = "io";
    // A lost request could still arrive, unless a rival has taken its place.
    if (was_struck && fault == ServerFault::kLoseRequest && rivals.empty()) expected = "in_doubt";
    EXPECT_THAT(failure, StartsWith(expected));
    model = Plus(failure == "no error" ? after : model, rivals);
    is_declared |= failure == "no error" && choice == 2 && step > 20;
    EXPECT_EQ(Stored(), model);
    EXPECT_EQ(ShowKeys(name).key.has_value(), is_declared);
    EXPECT_EQ(
        Check({.source = {.path = name}, .key = {"key"}}).duplicate_keys,
        std::ranges::count_if(model, [](const auto& entry) { return entry.second.size() > 1; }));
  }
}

TEST_P(SecondFormat, ARivalsRowsAreComparedAndNeverTakenAsProven) {
  Insert({{"a", {1}}});
  server.rival = [&] { Upsert({{"b", {3}}}); };
  EXPECT_EQ(Upsert({{"b", {2}}}).stale, 1);
  server.rival = [&] { Insert({{"a", {4}}}); };
  EXPECT_EQ(Upsert({{"c", {5}}}).inserted, 1);
  EXPECT_EQ(Check({.source = {.path = name}, .key = {"key"}}).duplicate_keys, 1);
}

TEST_P(SecondFormat, HistoryAndMaintenanceFollowOpaqueVersions) {
  Insert({{"a", {1, 2}}});
  const DedupReport dedup = Deduplicate();
  const MergeReport merge = Upsert({{"b", {3}}});
  EXPECT_EQ(Stored({.source = {.version = dedup.undo_version}}), (Model{{"a", {1, 2}}}));
  EXPECT_EQ(Stored({.changes_since = merge.version}), (Model{{"b", {3}}}));
  EXPECT_EQ(History({.table = name}).commits.at(1).version, dedup.version);
  Alter({.table = name, .rename = {{"id", "number"}}});
  EXPECT_EQ(Compact({.table = name}).files_added, 1);
  Vacuum({.table = name, .dry_run = false, .retain_hours = 0, .force = true});
  EXPECT_EQ(
      std::ranges::count_if(Files(), [](const auto& file) { return file.ends_with(".parquet"); }),
      1);
  EXPECT_EQ(Stored(), (Model{{"a", {2}}, {"b", {3}}}));
}

}  // namespace
}  // namespace lakekey::test
