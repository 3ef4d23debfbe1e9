#include "storage/sync_group.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <iterator>
#include <string>

#include "base/error.h"
#include "base/text.h"
#include "lakekey/error.h"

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

}  // namespace
}  // namespace lakekey::storage
