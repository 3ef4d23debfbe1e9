#include "storage/sync_group.h"

#include <arrow/array/util.h>
#include <arrow/type.h>
#include <gtest/gtest.h>

#include <atomic>
#include <filesystem>
#include <functional>
#include <future>
#include <iterator>
#include <string>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "lakekey/error.h"
#include "storage/write_behind.h"
#include "table/transaction.h"
#include "types/batch.h"

namespace lakekey::storage {
namespace {

class SyncGroupTest : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(folder_); }

  void WriteFile(const std::string& name) {
    const auto file = group_.Create(folder_ + name);
    file->Write(name);
    file->Close();
  }

  const std::string folder_ = testing::TempDir() + NewUuid() + "/";
  SyncGroup group_;
};

TEST_F(SyncGroupTest, KeepsClosedFilesAndFewDescriptors) {
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/dev/fd"), {});
  };
  const auto before = descriptors();
  for (int i = 0; i < 40; ++i) WriteFile(Str("{}/{}", i % 3, i));
  group_.Create(folder_ + "abandoned")->Write("half");
  EXPECT_LT(descriptors(), before + 20);
  group_.Sync();
  EXPECT_EQ(descriptors(), before);
  EXPECT_EQ(Local().ReadAll(folder_ + "0/39"), "0/39");
  EXPECT_FALSE(Local().Stat(folder_ + "abandoned"));
}

TEST_F(SyncGroupTest, AFailureIsNotForgotten) {
  WriteFile("a");
  std::filesystem::remove_all(folder_);
  EXPECT_THROW(group_.Sync(), Error);
  EXPECT_THROW(group_.Sync(), Error);
}

TEST_F(SyncGroupTest, StagingATransactionSyncsWhatItsWritersClosed) {
  const Context context;
  const SchemaPtr schema = arrow::schema({{"id", arrow::int64()}});
  table::Transaction transaction(context, catalog::DefineTable(folder_ + "t", {.schema = schema}));
  const auto writer = transaction.NewWriter();
  writer->Write(types::MakeBatch(schema, 1, {Ok(arrow::MakeArrayOfNull(arrow::int64(), 1))}));
  writer->Close();
  // Only a sync has a reason to open the folder now.
  std::filesystem::remove_all(folder_);
  EXPECT_THROW(transaction.Stage(), Error);
}

class Upload final : public OutputFile {
 public:
  explicit Upload(std::function<void()> on_close) : on_close_(std::move(on_close)) {}
  void Write(std::string_view /*bytes*/) override {}
  void Close() override { on_close_(); }
  std::int64_t size() const override { return 0; }

 private:
  std::function<void()> on_close_;
};

TEST(WriteBehind, WaitsForEveryUploadAndRemembersAFailure) {
  WriteBehind behind;
  std::promise<void> start;
  const std::shared_future<void> started = start.get_future();
  std::atomic<int> arrived = 0;
  for (int i = 0; i < 10; ++i) {
    const auto upload = [&, i] {
      started.wait();
      if (i == 0) throw Error(ErrorKind::kIo, "the store is down", "try again");
      ++arrived;
    };
    behind.Wrap(std::make_unique<Upload>(upload))->Close();
  }
  start.set_value();
  EXPECT_THROW(behind.Wait(), Error);
  EXPECT_EQ(arrived, 9);
  EXPECT_THROW(behind.Wait(), Error);
}

}  // namespace
}  // namespace lakekey::storage
