#include "format/registry.h"

#include <gmock/gmock.h>

#include <memory>
#include <string>

#include "format/text_fixture.h"
#include "format/unsupported.h"

namespace lakekey::format::text_test {
namespace {

TEST(Registry, GivesEachEndingOneMeaning) {
  for (const FileFormat& entry : AllFormats()) {
    for (const std::string_view ending : entry.endings) {
      EXPECT_EQ(FormatWithEnding(ending), entry.id) << ending;
      EXPECT_FALSE(UnsupportedKindWithEnding(ending)) << ending;
    }
  }
}

TEST(Registry, ReadsBackAndDetectsWhatEachFormatWrites) {
  const Context context;
  const SchemaPtr schema = arrow::schema({arrow::field("id", arrow::int64())});
  const BatchPtr batch = types::MakeBatch(schema, 2, {ArrayOf(arrow::int64(), "[7, 8]")});
  for (const FileFormat& entry : AllFormats()) {
    if (entry.create == nullptr) continue;
    SCOPED_TRACE(std::string(entry.name));
    std::string bytes;
    const auto writer =
        entry.create(context, {std::make_unique<MemoryOutput>(bytes), schema, entry.id});
    writer->Write(batch, [](std::size_t, const std::function<void()>& step) { step(); });
    const std::int64_t size = writer->Close();
    EXPECT_EQ(size, std::ssize(bytes));

    const std::shared_ptr<storage::InputFile> file = std::make_shared<MemoryFile>(bytes);
    EXPECT_EQ(DetectFormat(*file), IsText(entry.id) ? std::nullopt : std::optional(entry.id));
    const auto source =
        OpenFiles(context, "f", {{"f", [&] { return std::shared_ptr(file); }}}, entry.id);
    const BatchPtr read = source->Prepare({{"id"}})->Take(0, std::vector<RowId>{0, 1});
    EXPECT_EQ(TextsOf(*read->column(0)), (Texts{"7", "8"}));
  }
}

TEST(Registry, DoesNotTakeTextForOrc) {
  EXPECT_FALSE(DetectFormat(MemoryFile("ORCID,name\n1,Ann\n")));
}

}  // namespace
}  // namespace lakekey::format::text_test
