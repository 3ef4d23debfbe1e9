#include "lakekey/handles.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "delta/tables.h"
#include "storage/storage.h"

namespace lakekey {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::StartsWith;

// The local disk, with a record of the commits and the footers of runs that are read.
class RecordingStorage final : public storage::Storage {
 public:
  std::vector<int> commits;
  int footers = 0;
  int opened_runs = 0;

  std::shared_ptr<storage::InputFile> Open(const std::string& path) override {
    const std::scoped_lock lock(mutex_);
    if (path.ends_with(".json")) commits.push_back(std::stoi(std::filesystem::path(path).stem()));
    if (!path.ends_with(".run")) return disk_.Open(path);
    ++opened_runs;
    return std::make_shared<RunFile>(*this, disk_.Open(path));
  }
  std::optional<storage::Entry> Stat(const std::string& path) override { return disk_.Stat(path); }
  std::vector<storage::Entry> List(const std::string& folder, std::string_view from) override {
    return disk_.List(folder, from);
  }
  std::unique_ptr<storage::OutputFile> Create(const std::string& path,
                                              storage::Durability durability) override {
    return disk_.Create(path, durability);
  }
  bool PutIfAbsent(const std::string& path, std::string_view bytes) override {
    return disk_.PutIfAbsent(path, bytes);
  }
  void Put(const std::string& path, std::string_view bytes,
           storage::Durability durability) override {
    disk_.Put(path, bytes, durability);
  }
  void Delete(const std::string& path) override { disk_.Delete(path); }

 private:
  struct RunFile final : storage::InputFile {
    RunFile(RecordingStorage& recorder, std::shared_ptr<storage::InputFile> opened)
        : owner(recorder), file(std::move(opened)) {}
    std::int64_t size() const override { return file->size(); }
    void ReadAt(std::int64_t offset, std::size_t bytes, char* out) const override {
      const std::scoped_lock lock(owner.mutex_);
      if (offset + static_cast<std::int64_t>(bytes) == size()) ++owner.footers;
      file->ReadAt(offset, bytes, out);
    }

    RecordingStorage& owner;
    std::shared_ptr<storage::InputFile> file;
  };

  storage::Storage& disk_ = storage::Local();
  std::mutex mutex_;
  storage::ScopedStorage scope_{*this};
};

class HandleTest : public delta::TableTest {
 protected:
  // Options that merge one row into the handle's table, or into the one that is named.
  MergeOptions Row(int id, const std::string& table = "") const {
    const std::string file = folder / Str("row{}.csv", id);
    std::ofstream(file) << "id,zone\n" << id << ",a\n";
    return {.table = {.path = table}, .source = {.path = file}, .key = {"id"}};
  }
  void MergeRows(int count) const {
    for (int id = 0; id < count; ++id) Merge(Row(id, path));
  }
};

TEST_F(HandleTest, ReadsOnlyItsLastCommitAndTheNewOnes) {
  MergeRows(5);
  const Table table(path);
  table.Refresh();
  Merge(Row(5, path));
  Merge(Row(6, path));
  RecordingStorage disk;
  EXPECT_EQ(table.Check().rows, 7);
  EXPECT_THAT(std::exchange(disk.commits, {}), ElementsAre(4, 5, 6));
  EXPECT_EQ(table.version(), 6);
  EXPECT_THAT(std::exchange(disk.commits, {}), ElementsAre(6));
  EXPECT_EQ(DescribeTable({.table = path}).version, 6);
  EXPECT_THAT(disk.commits, ElementsAre(0, 1, 2, 3, 4, 5, 6));
}

TEST_F(HandleTest, ReadsTheFooterOfARunOnce) {
  MergeRows(4);
  const Table table(path);
  MergeOptions again = Row(2);
  again.dry_run = true;
  RecordingStorage disk;
  EXPECT_EQ(table.Merge(again).unchanged, 1);
  EXPECT_GT(std::exchange(disk.footers, 0), 0);
  disk.opened_runs = 0;
  EXPECT_EQ(table.Merge(again).unchanged, 1);
  EXPECT_GT(disk.opened_runs, 0);
  EXPECT_EQ(disk.footers, 0);
}

TEST_F(HandleTest, SurvivesARunThatIsDamagedAfterItsFooterWasRead) {
  MergeRows(3);
  const Table table(path);
  EXPECT_EQ(table.Merge(Row(1)).unchanged, 1);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(path)) {
    if (entry.path().extension() != ".run") continue;
    const auto time = entry.last_write_time();
    const std::string zeros(entry.file_size(), '\0');
    std::ofstream(entry.path()) << zeros;
    std::filesystem::last_write_time(entry.path(), time);
  }
  EXPECT_EQ(table.Merge(Row(1)).unchanged, 1);
}

TEST_F(HandleTest, ASessionSharesItsSnapshotsWithItsTables) {
  MergeRows(3);
  const Session session({.path = folder});
  const std::string name = std::filesystem::path(path).filename();
  const SqlOptions count{.sql = Str("SELECT count(*) FROM \"{}\"", name)};
  EXPECT_EQ(session.Sql(count).queries[0].rows[0][0].text, "3");
  RecordingStorage disk;
  EXPECT_EQ(session.Table(name).version(), 2);
  EXPECT_EQ(session.Sql(count).queries[0].rows[0][0].text, "3");
  EXPECT_THAT(disk.commits, ElementsAre(2, 2));
}

TEST_F(HandleTest, RefusesAnotherPlace) {
  const Table table(path);
  EXPECT_EQ(table.version(), std::nullopt);
  EXPECT_THAT(delta::Failure([&] { table.Merge(Row(1, path + "2")); }),
              StartsWith("usage: the handle stands for"));
  EXPECT_TRUE(table.Merge(Row(1, path + "/")).created);
  const Session session({.path = folder});
  EXPECT_THAT(delta::Failure([&] { session.Sql({.sql = "SELECT 1", .lake = {.path = path}}); }),
              StartsWith("usage: the handle stands for"));
  EXPECT_THAT(delta::Failure([&] { Session({.path = folder, .confined = true}).Table("t"); }),
              StartsWith("usage: a session whose lake is restricted"));
}

TEST_F(HandleTest, ACallsResourcesGoBeforeTheHandles) {
  std::vector<std::string> of_handle;
  std::vector<std::string> of_call;
  const Resources resources{.on_warning = [&](auto text) { of_handle.emplace_back(text); }};
  MergeOptions options = Row(1);
  options.resources.on_warning = [&](auto text) { of_call.emplace_back(text); };
  Table(path, resources).Merge(options);
  EXPECT_THAT(of_call, ElementsAre(StartsWith("created the table")));
  EXPECT_THAT(of_handle, IsEmpty());
  Table(path + "2", resources).Merge(Row(1));
  EXPECT_THAT(of_handle, ElementsAre(StartsWith("created the table")));
}

}  // namespace
}  // namespace lakekey
