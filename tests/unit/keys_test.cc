#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>

#include <filesystem>
#include <map>
#include <mutex>
#include <numeric>
#include <random>

#include "base/ranges.h"
#include "base/text.h"
#include "format/text_fixture.h"
#include "index/run.h"
#include "index/run_writer.h"
#include "keys/hash.h"
#include "keys/kernel.h"
#include "types/memory_source.h"

namespace lakekey::keys {
namespace {

using format::text_test::ArrayOf;
using Random = std::mt19937_64;

TEST(Encoding, BytesSortAsSparkSortsValues) {
  const TypePtr pair = arrow::struct_({{"a", arrow::utf8()}, {"b", arrow::utf8()}});
  for (const ArrayPtr& ascending :
       {ArrayOf(arrow::int8(), "[null, -128, -1, 0, 127]"),
        ArrayOf(arrow::uint64(), "[null, 0, 9223372036854775808, 18446744073709551615]"),
        ArrayOf(arrow::float64(), "[null, -Inf, -1e300, -5e-324, 0, 5e-324, Inf, NaN]"),
        ArrayOf(arrow::decimal128(38, 1),
                R"([null, "-99999999999999999999.9", "-0.1", "0.0", "25.6"])"),
        ArrayOf(arrow::utf8(),
                R"([null, "", "\u0000", "\u0000\u0000", "\u0001", "a", "a\u0000", "ab", "é"])"),
        ArrayOf(arrow::list(arrow::int32()), "[null, [], [null], [0], [0, null], [0, 0], [1]]"),
        ArrayOf(pair, R"([null, [null, null], [null, "z"], ["a", "bc"], ["ab", "c"]])")}) {
    const Direction down{.descending = true, .nulls_first = false};
    const EncodedRows up({&ascending, 1}, ascending->length());
    const EncodedRows reversed({&ascending, 1}, ascending->length(), {&down, 1});
    for (std::size_t i = 1; i < up.size(); ++i) {
      EXPECT_LT(up[i - 1], up[i]) << ascending->type()->ToString() << i;
      EXPECT_GT(reversed[i - 1], reversed[i]) << ascending->type()->ToString() << i;
    }
  }
}

// Runs and the hidden state of cdc hold these bytes.
TEST(Encoding, StoredBytesDoNotChange) {
  const std::array columns = {
      ArrayOf(arrow::int32(), "[258]"), ArrayOf(arrow::utf8(), R"(["a\u0000"])"),
      ArrayOf(arrow::float32(), "[-0.0]"), ArrayOf(arrow::boolean(), "[null]")};
  EXPECT_EQ(EncodedRows(columns, 1)[0], std::string_view("\1\x80\0\1\2"
                                                         "\1a\0\xff\0\0"
                                                         "\1\x80\0\0\0"
                                                         "\0",
                                                         17));
  EXPECT_EQ(HashBytes(""), 0x2d06800538d394c2U);
}

// A hot key, keys longer than a page, some of about 255 bytes, and many that occur once or twice.
ArrayPtr RandomKeys(Random& random, std::int64_t rows) {
  arrow::StringBuilder keys;
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::uint64_t number = random() % 4 == 0 ? 1 : random() % rows;
    const std::uint64_t padding = number % 13 == 0 ? 240 + (number % 16) : number % 3;
    Ok(keys.Append(std::to_string(number) +
                   std::string(number % 997 == 0 ? 40'000 : padding, '-')));
  }
  return Ok(keys.Finish());
}

class Stressed : public testing::TestWithParam<Stress> {
 protected:
  const Context context{{.threads = 3, .stress = GetParam()}};
  const std::int64_t rows = GetParam().collide ? 1500 : 30'000;
  Random random{7};
  const ArrayPtr keys = RandomKeys(random, rows);
  const EncodedRows encoded{{&keys, 1}, rows};
};

TEST_P(Stressed, TheKernelKeepsEachKeysGreatestAndThenLastRow) {
  arrow::Int8Builder orders;
  std::map<std::string_view, std::pair<std::int8_t, RowId>> best;
  for (RowId row = 0; row < rows; ++row) {
    const auto order = static_cast<std::int8_t>(random() % 3);
    Ok(orders.Append(order));
    best[encoded[row]] = std::max(best[encoded[row]], {order, row});
  }
  const SchemaPtr schema = arrow::schema({{"key", arrow::utf8()}, {"order", arrow::int8()}});
  const BatchPtr batch = arrow::RecordBatch::Make(schema, rows, {keys, Ok(orders.Finish())});
  const auto source = types::OpenBatches("rows", schema, {batch->Slice(0, 700), batch->Slice(700)});
  const Duplicates duplicates = FindDuplicates(context, *source, source->LiveRows(),
                                               {.key = {{"key"}}, .rule = Rule::Latest({"order"})});
  EXPECT_EQ(duplicates.losers.Count(), rows - std::ssize(best));
  for (const auto& [key, winner] : best) ASSERT_FALSE(duplicates.losers.Contains(winner.second));
}

TEST_P(Stressed, ARunFindsEveryRowOfAKeyOrSaysThatItIsDamaged) {
  const std::string path = std::filesystem::temp_directory_path() / NewUuid();
  std::vector<RowId> numbers(rows);
  std::iota(numbers.begin(), numbers.end(), 0);
  index::RunWriter writer(context, rows);
  writer.Add(1, encoded, encoded, numbers);
  writer.Write(path, {"signature", "order", {{"first", 1, 100}, {"second", 1, rows - 100}}});

  const auto hash = [&](std::string_view key) { return GetParam().collide ? 0 : HashBytes(key); };
  std::vector<std::uint64_t> hashes = {hash("absent")};
  for (RowId row = 0; row < rows; row += 5) hashes.push_back(hash(encoded[row]));
  std::ranges::sort(hashes);
  std::erase_if(numbers,
                [&](RowId row) { return !std::ranges::binary_search(hashes, hash(encoded[row])); });
  const auto find = [&] {
    std::mutex mutex;
    std::vector<RowId> found;
    const Context cold;  // Its cache does not have the run's footer.
    const auto size = static_cast<std::int64_t>(std::filesystem::file_size(path));
    const index::Run run(cold, {.path = path, .size = size});
    const auto sought =
        Map(hashes, [](std::uint64_t one) { return index::SoughtKey{.hash = one}; });
    run.Find(context, sought, [&](const index::Entry& entry, std::size_t /*worker*/) {
      const std::scoped_lock lock(mutex);
      found.push_back(entry.position + (entry.file == 0 ? 0 : 100));
      EXPECT_TRUE(entry.key == encoded[found.back()] && entry.order == entry.key);
    });
    std::ranges::sort(found);
    return found;
  };
  EXPECT_EQ(find(), numbers);

  const std::string whole = storage::Local().ReadAll(path);
  int noticed = 0;
  for (int round = 0; round < 12; ++round) {
    std::string bytes = whole;
    bytes[round < 3 ? bytes.size() - 1 - (round * 7) : random() % bytes.size()] ^= 4;
    storage::Local().Put(path, bytes, storage::Durability::kCache);
    try {
      EXPECT_EQ(find(), numbers);
    } catch (const CorruptCache&) {
      ++noticed;
    }
  }
  EXPECT_GE(noticed, 3);
  storage::Local().Delete(path);
}

INSTANTIATE_TEST_SUITE_P(Keys, Stressed,
                         testing::Values(Stress{}, Stress{.collide = true}, Stress{.spill = true}));

}  // namespace
}  // namespace lakekey::keys
