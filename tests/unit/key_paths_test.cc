// Each path of the kernel against a plain model, on data that suits it and data that does not.

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <optional>
#include <random>
#include <ranges>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "base/arrow_status.h"
#include "base/error.h"
#include "keys/kernel.h"
#include "types/memory_source.h"

namespace lakekey::keys {
namespace {

using ModelKey = std::optional<std::int64_t>;

enum class KeyLayout : std::uint8_t {
  kSorted,
  kSortedFiles,    // Each is sorted, and they come in any order.
  kSortedButLast,  // The last row repeats the first.
  kDense,
  kDenseWithStray,  // A few keys lie far outside.
  kRandom,
  kFewKeys,
  kHotKey,
};
enum class KeyType : std::uint8_t { kInteger, kTwoIntegers, kText, kUuid, kDictionary };

struct ModelRows {
  std::vector<ModelKey> keys;
  std::vector<std::string> orders;
  std::int64_t part_rows = 0;
};

ModelRows MakeRows(std::mt19937_64& random, KeyLayout layout, std::int64_t count, int repeat_one_in,
                   bool has_nulls) {
  std::vector<std::int64_t> keys;
  for (std::int64_t next = -count / 2; std::ssize(keys) < count; keys.push_back(next))
    next += repeat_one_in > 0 && random() % repeat_one_in == 0 ? 0 : 1;
  ModelRows rows{.part_rows = count / 5};
  if (layout == KeyLayout::kSortedFiles)
    std::rotate(keys.begin(), keys.begin() + (2 * rows.part_rows), keys.end());
  if (layout == KeyLayout::kSortedButLast) keys.back() = keys.front();
  if (layout >= KeyLayout::kDense) std::ranges::shuffle(keys, random);
  if (layout == KeyLayout::kDenseWithStray) {
    keys[count / 10] = keys[count - 1] = INT64_MIN;
    keys[count - 2] = INT64_MAX;
  }
  for (std::int64_t& key : keys) {
    if (layout == KeyLayout::kFewKeys) key = static_cast<std::int64_t>(random() % (count / 20));
    if (layout == KeyLayout::kHotKey && random() % 2 == 0) key = 0;
    if (layout >= KeyLayout::kRandom) key = static_cast<std::int64_t>(key * 0x9e3779b97f4a7c15ULL);
    rows.keys.push_back(has_nulls && random() % 50 == 0 ? ModelKey() : key);
    rows.orders.emplace_back(random() % 3 * 9, static_cast<char>('a' + (random() % 2)));
  }
  return rows;
}

// Keys that are close differ in one character, which for some is not that of a UUID.
std::string NearlyUuid(std::int64_t key) {
  constexpr std::string_view kCharacters = "0123456789abcdefAF/:`g";
  const auto number = static_cast<std::uint64_t>(key);
  const std::string digits = Str("{:016x}", number / 792);
  std::string text = Str("{}-{}-{}-xxxx-xxxxxxxxxxxx", digits.substr(0, 8), digits.substr(8, 4),
                         digits.substr(12));
  // The second half tells apart the numbers of one first half.
  text.replace(19, 4, Str("{:04x}", number % 792 / 22)).replace(24, 12, 12, '0');
  text[24 + (number % 792 / 22 % 12)] = kCharacters[number % 22];
  return text;
}

// Of any length up to 19. Keys that are close differ only in zero bytes at the end.
std::string ShortOrLongText(std::int64_t key) {
  if (key == 0) return "";
  const auto number = static_cast<std::uint64_t>(key);
  return Str("{:x}", key < 0 ? ~number / 2 : number / 2) +
         std::string((key < 0 ? 2 : 0) + (number % 2), '\0');
}

// The key's columns, and then the order.
std::unique_ptr<types::RowSource> SourceOf(const ModelRows& rows, KeyType type) {
  arrow::Int64Builder words;
  arrow::Int32Builder high;
  arrow::UInt32Builder low;
  arrow::StringBuilder texts;
  for (const ModelKey key : rows.keys) {
    if (type == KeyType::kInteger) {
      Ok(words.AppendOrNull(key));
    } else if (type == KeyType::kTwoIntegers) {
      Ok(high.Append(static_cast<std::int32_t>(key.value_or(0) >> 32)));
      Ok(key ? low.Append(static_cast<std::uint32_t>(*key)) : low.AppendNull());
    } else if (type == KeyType::kUuid && key) {
      Ok(texts.Append(NearlyUuid(*key)));
    } else {
      Ok(key ? texts.Append(ShortOrLongText(*key)) : texts.AppendNull());
    }
  }
  arrow::StringBuilder orders;
  Ok(orders.AppendValues(rows.orders));
  std::vector<ArrayPtr> columns = {Ok(words.Finish())};
  if (type == KeyType::kTwoIntegers) columns = {Ok(high.Finish()), Ok(low.Finish())};
  if (type >= KeyType::kText) columns = {Ok(texts.Finish())};
  if (type == KeyType::kDictionary)
    columns = {Ok(arrow::compute::DictionaryEncode(columns[0])).make_array()};
  arrow::FieldVector fields = {arrow::field("a", columns[0]->type())};
  if (columns.size() == 2) fields.push_back(arrow::field("b", columns[1]->type()));
  fields.push_back(arrow::field("order", arrow::utf8()));
  columns.push_back(Ok(orders.Finish()));
  const BatchPtr all =
      arrow::RecordBatch::Make(arrow::schema(fields), std::ssize(rows.keys), columns);
  std::vector<BatchPtr> parts;
  for (std::int64_t first = 0; first < all->num_rows(); first += rows.part_rows)
    parts.push_back(all->Slice(first, rows.part_rows));
  return types::OpenBatches("rows", all->schema(), parts);
}

using WorstKey = std::tuple<std::int64_t, std::int64_t, RowId, RowId, std::vector<RowId>>;
// Repeated keys, surplus rows, tied keys, the worst keys, the NULL keys and the losers.
using Outcome = std::tuple<std::int64_t, std::int64_t, std::int64_t, std::vector<WorstKey>,
                           std::vector<RowId>, std::vector<RowId>>;

WorstKey AsWorstKey(const KeyRows& key, const DedupSpec& spec) {
  EXPECT_EQ(key.group.first, key.rows.front());
  const Group defined = spec.only_counts ? Group() : key.group;
  return {key.group.rows, defined.tied, defined.winner, defined.last, key.rows};
}

Outcome ByModel(const ModelRows& rows, const RowSet& wanted, const DedupSpec& spec) {
  Outcome outcome;
  auto& [repeated, surplus, tied_keys, worst, null_keys, losers] = outcome;
  std::map<ModelKey, std::vector<RowId>> groups;
  wanted.ForEach(0, wanted.size(), [&](RowId row) {
    if (!rows.keys[row]) null_keys.push_back(row);
    if (rows.keys[row] || spec.group_nulls) groups[rows.keys[row]].push_back(row);
  });
  for (auto& [key, members] : groups) {
    if (members.size() == 1) continue;
    std::map<std::string, std::vector<RowId>> by_order;
    for (const RowId row : members)
      by_order[spec.rule.order.empty() ? "" : rows.orders[row]].push_back(row);
    const std::vector<RowId>& best = by_order.rbegin()->second;
    const RowId winner = spec.rule.ties == Ties::kFirst ? best.front() : best.back();
    ++repeated;
    surplus += std::ssize(members) - 1;
    tied_keys += best.size() > 1 ? 1 : 0;
    for (const RowId row : members) {
      if (!spec.only_counts && (row != winner || spec.drop_all)) losers.push_back(row);
    }
    const Group group{std::ssize(members), std::ssize(best), winner, members[0], members.back()};
    members.resize(std::min(members.size(), kRowsShown));
    worst.push_back(AsWorstKey({group, members}, spec));
  }
  std::ranges::sort(losers);
  std::ranges::sort(worst, {}, [](const WorstKey& key) {
    return std::pair(-std::get<0>(key), std::get<4>(key).front());
  });
  worst.resize(std::min(worst.size(), spec.examples));
  return outcome;
}

Outcome ByKernel(Resources resources, const types::RowSource& source, const RowSet& wanted,
                 const DedupSpec& spec, std::set<std::string>& steps) {
  resources.on_progress = [&](std::string_view step, auto, auto) { steps.emplace(step); };
  const Context context(std::move(resources));
  const Duplicates found = FindDuplicates(context, source, wanted, spec);
  std::vector<WorstKey> worst;
  for (const KeyRows& key : found.worst) worst.push_back(AsWorstKey(key, spec));
  return {found.repeated_keys,
          found.surplus_rows,
          found.tied_keys,
          worst,
          found.null_keys.Between(0, wanted.size()),
          spec.only_counts ? std::vector<RowId>() : found.losers.Between(0, wanted.size())};
}

TEST(KeyPaths, EachAgreesWithTheModel) {
  const std::map<std::string, std::string> step_of = {
      {"sorted", "reading sorted keys"}, {"dense", "reading dense keys"},
      {"word-count", "counting keys"},   {"word-count,hot-key", "counting keys"},
      {"tally", "tallying keys"},        {"hot-key", "matching keys"},
      {"aggregate", "aggregating keys"}, {"hash-filter", "matching keys"}};
  std::map<std::string, int> taken;
  int ranked_hot_keys = 0;
  std::mt19937_64 random(1);
  for (int round = 0; round < 200; ++round) {
    const auto type = static_cast<KeyType>(std::max<int>(0, static_cast<int>(random() % 7) - 2));
    const bool collide = round % 7 == 0;
    const ModelRows rows = MakeRows(random, static_cast<KeyLayout>(round % 8), collide ? 200 : 1000,
                                    std::array{0, 2, 10, 300}[random() % 4], random() % 2 == 0);
    const auto source = SourceOf(rows, type);
    RowSet wanted = source->LiveRows();
    for (auto holes = random() % 2 * 100; holes > 0; --holes)
      wanted.Remove(static_cast<RowId>(random() % wanted.size()));
    DedupSpec spec{.key = {{"a"}},
                   .group_nulls = random() % 2 == 0,
                   .drop_all = random() % 8 == 0,
                   .examples = std::array<std::size_t, 3>{0, 5, 40}[random() % 3],
                   .only_counts = random() % 2 == 0};
    if (type == KeyType::kTwoIntegers) spec.key.push_back({"b"});
    if (random() % (spec.only_counts ? 8 : 2) == 0) spec.rule = Rule::Latest({"order"});
    if (random() % 2 == 0) spec.rule.ties = Ties::kFirst;
    const Outcome expected = ByModel(rows, wanted, spec);
    for (const auto& [path, step] : step_of) {
      Stress stress{.collide = collide, .spill = round % 5 == 0};
      for (const auto name : std::views::split(path, ','))
        stress.force.emplace_back(name.begin(), name.end());
      std::set<std::string> steps;
      ASSERT_EQ(
          ByKernel({.threads = 1 + (round % 3), .stress = stress}, *source, wanted, spec, steps),
          expected)
          << path << " in round " << round;
      if (steps.contains(step) && (step == "matching keys" || !steps.contains("matching keys")))
        ++taken[path];
      if (steps.contains("ranking a frequent key")) ++ranked_hot_keys;
    }
  }
  for (const auto& [path, step] : step_of) EXPECT_GE(taken[path], 20) << path;
  EXPECT_GE(ranked_hot_keys, 10);
}

TEST(KeyPaths, ASampleChoosesThePathAndCannotChangeTheResult) {
  struct Case {
    KeyLayout layout;
    KeyType type;
    bool only_counts;
    std::set<std::string> steps;
  };
  const std::vector<Case> cases = {
      {KeyLayout::kSortedFiles, KeyType::kInteger, true, {"reading sorted keys"}},
      {KeyLayout::kSortedButLast,
       KeyType::kInteger,
       true,
       {"reading sorted keys", "comparing keys"}},
      {KeyLayout::kDenseWithStray,
       KeyType::kInteger,
       false,
       {"reading dense keys", "comparing keys"}},
      {KeyLayout::kRandom, KeyType::kInteger, true, {"counting keys"}},
      {KeyLayout::kFewKeys, KeyType::kText, false, {"aggregating keys"}},
      {KeyLayout::kFewKeys, KeyType::kInteger, true, {"tallying keys", "finding examples"}},
      {KeyLayout::kHotKey, KeyType::kInteger, false, {"matching keys"}}};
  std::mt19937_64 random(2);
  for (const auto& [layout, type, only_counts, expected_steps] : cases) {
    const auto source = SourceOf(MakeRows(random, layout, 270'000, 0, false), type);
    const DedupSpec spec{.key = {{"a"}}, .only_counts = only_counts};
    const RowSet all = source->LiveRows();
    std::set<std::string> steps;
    const Outcome found = ByKernel({.threads = 2}, *source, all, spec, steps);
    EXPECT_TRUE(std::ranges::includes(steps, expected_steps)) << testing::PrintToString(steps);
    EXPECT_EQ(steps.contains("matching keys"), expected_steps.contains("matching keys"));
    EXPECT_EQ(steps.contains("aggregating keys"), expected_steps.contains("aggregating keys"));
    if (layout == KeyLayout::kHotKey) {
      EXPECT_FALSE(steps.contains("comparing keys"));
    }
    EXPECT_TRUE(found ==
                ByKernel({.stress = {.force = {"hash-filter"}}}, *source, all, spec, steps));
  }
}

TEST(KeyPaths, TalliesGrowAndGiveWay) {
  std::mt19937_64 random(3);
  const ModelRows rows = MakeRows(random, KeyLayout::kDense, 30'000, 2, true);
  for (const KeyType type : {KeyType::kInteger, KeyType::kText}) {
    const auto source = SourceOf(rows, type);
    const DedupSpec spec{.key = {{"a"}}, .examples = 300, .only_counts = true};
    const RowSet all = source->LiveRows();
    for (const bool spill : {false, true}) {
      std::set<std::string> steps;
      const Stress stress{.spill = spill, .force = {"tally"}};
      EXPECT_TRUE(ByKernel({.threads = 3, .stress = stress}, *source, all, spec, steps) ==
                  ByModel(rows, all, spec));
      EXPECT_EQ(steps.contains("matching keys"), spill);
    }
  }
}

}  // namespace
}  // namespace lakekey::keys
