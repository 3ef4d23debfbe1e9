#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_decimal.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <arrow/util/compression.h>
#include <arrow/util/decimal.h>
#include <hwy/targets.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>

#include <numeric>
#include <random>

#include "base/packing.h"
#include "format/parquet/reader.h"
#include "format/parquet/rle_hybrid.h"
#include "format/parquet/snappy.h"
#include "format/parquet/snappy_values.h"
#include "format/parquet/writer.h"
#include "format/text_fixture.h"

// Our own decoders and encoders, with Arrow's as the judge.
namespace lakekey::format {
namespace {

using Random = std::mt19937_64;

std::uint8_t* Bytes(std::string& text) { return reinterpret_cast<std::uint8_t*>(text.data()); }

// Stretches of noise, of one byte, and of earlier text from any distance.
std::string Compressible(Random& random) {
  std::string text;
  for (auto pieces = random() % 60; pieces > 0; --pieces) {
    const std::size_t length = 1 + (random() % (random() % 8 == 0 ? 400 : 20));
    const std::size_t back =
        text.empty() || random() % 3 == 0
            ? 0
            : 1 + (random() % std::min<std::size_t>(text.size(), random() % 2 == 0 ? 9 : 9999));
    for (std::size_t i = 0; i < length; ++i)
      text += back == 0 ? static_cast<char>(random()) : text[text.size() - back];
  }
  return text;
}

// The buffers have just the slack that is promised, so a sanitizer sees any step past it.
std::optional<std::string> OurDecompress(const std::string& packed) {
  std::vector<char> in(packed.size() + kPagePadding);
  std::ranges::copy(packed, in.begin());
  try {
    const std::size_t size = SnappyDecompressedSize({in.data(), packed.size()});
    std::vector<char> out(size + kPagePadding);
    SnappyDecompress({in.data(), packed.size()}, out.data());
    return std::string(out.data(), size);
  } catch (const parquet::ParquetException&) {
    return std::nullopt;
  }
}

// 64-bit numbers whose steps change in size from time to time, after a few other bytes.
std::string Numbers(Random& random, std::size_t count) {
  std::string page(random() % 9, 'x');
  std::uint64_t number = random();
  for (std::uint64_t bits = 0; count > 0; --count) {
    if (random() % 100 == 0) bits = random() % 44;
    Pack(page, number += 1 + (random() % (1ULL << bits)));
  }
  return page;
}

// Runs a test with each instruction set that the processor has.
class Snappy : public testing::TestWithParam<std::int64_t> {
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

std::vector<std::int64_t> InstructionSets() {
  std::vector<std::int64_t> sets = {HWY_STATIC_TARGET};
  for (const std::int64_t set : {HWY_AVX2, HWY_AVX3}) {
    if ((hwy::SupportedTargets() & set) != 0) sets.push_back(set);
  }
  return sets;
}

INSTANTIATE_TEST_SUITE_P(Targets, Snappy, testing::ValuesIn(InstructionSets()));

TEST_P(Snappy, AgreesWithTheLibraryOnWholeAndDamagedStreams) {
  const auto codec = Ok(arrow::util::Codec::Create(arrow::Compression::SNAPPY));
  const auto theirs = [&](std::string packed) -> std::optional<std::string> {
    std::string out(1 << 16, '\0');
    const auto size =
        codec->Decompress(std::ssize(packed), Bytes(packed), std::ssize(out), Bytes(out));
    return size.ok() ? std::optional(out.substr(0, *size)) : std::nullopt;
  };
  Random random(1);
  int refused = 0;
  for (int round = 0; round < 1500; ++round) {
    const std::size_t numbers = round % 3 == 0 ? 1 + (random() % 600) : 0;
    std::string text = numbers > 0 ? Numbers(random, numbers) : Compressible(random);
    std::string packed(codec->MaxCompressedLen(std::ssize(text), Bytes(text)), '\0');
    packed.resize(
        Ok(codec->Compress(std::ssize(text), Bytes(text), std::ssize(packed), Bytes(packed))));
    if (std::string buffer; round % 6 == 0) {
      packed = SnappyCompressNumbers(text, numbers, buffer);
      ASSERT_EQ(theirs(packed), text) << round;
    }
    ASSERT_EQ(OurDecompress(packed), text) << round;
    if (text.empty()) continue;
    ASSERT_EQ(theirs(SnappyLiteralHeader(text.size()) + text), text);
    packed[random() % packed.size()] = static_cast<char>(random());
    if (random() % 4 == 0) packed.resize(1 + (random() % packed.size()));
    ASSERT_EQ(OurDecompress(packed), theirs(packed)) << round;
    refused += theirs(packed) ? 0 : 1;
  }
  EXPECT_GT(refused, 250);
}

TEST_P(Snappy, StopsEarlyAndGoesOn) {
  const auto codec = Ok(arrow::util::Codec::Create(arrow::Compression::SNAPPY));
  Random random(6);
  int stops = 0;
  for (int round = 0; round < 300; ++round) {
    std::string text = round % 2 == 0 ? Numbers(random, 600) : Compressible(random) + "x";
    std::string packed(codec->MaxCompressedLen(std::ssize(text), Bytes(text)), '\0');
    packed.resize(
        Ok(codec->Compress(std::ssize(text), Bytes(text), std::ssize(packed), Bytes(packed))));
    if (std::string buffer; round % 4 == 0) packed = SnappyCompressNumbers(text, 600, buffer);
    const std::size_t size = packed.size();
    packed.resize(size + kPagePadding);
    std::string out(text.size() + kPagePadding, '\0');
    for (SnappyProgress done; done.written < text.size();) {
      const std::size_t wanted = done.written + (random() % 500);
      done = SnappyDecompressUntil({packed.data(), size}, out.data(), done, wanted);
      ASSERT_GE(done.written, std::min(wanted, text.size())) << round;
      ASSERT_EQ(out.substr(0, done.written), text.substr(0, done.written)) << round;
      stops += done.written < text.size() ? 1 : 0;
    }
    EXPECT_THROW(SnappyDecompressUntil({packed.data(), size - 1}, out.data(), {}, text.size()),
                 parquet::ParquetException);
  }
  EXPECT_GT(stops, 1000);
}

TEST(SnappyLiteral, IsFoundOnlyIfItIsTheWholeStream) {
  const std::string text(300, 'x');
  const std::string whole = SnappyLiteralHeader(text.size()) + text;
  EXPECT_EQ(SnappyLiteralIn(whole), text);
  EXPECT_EQ(SnappyLiteralIn("\xac\x02\xf4\x2b\x01" + text), text);
  EXPECT_EQ(SnappyLiteralIn("\xac\x02\xf4\x2a\x01" + text), std::nullopt);
  EXPECT_EQ(SnappyLiteralIn("\xac\x02\xf6\x2b\x01" + text), std::nullopt);
  EXPECT_EQ(SnappyLiteralIn(whole + "x"), std::nullopt);
  EXPECT_EQ(SnappyLiteralIn(whole.substr(0, whole.size() - 1)), std::nullopt);
}

// Texts of one pattern, among which are empty, long and random ones.
void AddTexts(Random& random, std::size_t count, std::string& page) {
  const std::string prefix(random() % 50, 'p');
  const std::string suffix(random() % 30, 's');
  const auto odd_one_in = 1 + (random() % 200);
  for (; count > 0; --count) {
    std::string text = Str("{}{}{}", prefix, random() % 100'000, suffix);
    if (random() % odd_one_in == 0) {
      text = random() % 2 == 0 ? Compressible(random).substr(0, 80) : "";
      if (random() % 300 == 0) text.resize(70'000, 'l');
    }
    Pack(page, static_cast<std::uint32_t>(text.size()));
    page += text;
  }
}

TEST(SnappyValues, TheLibraryReadsThemBack) {
  const auto codec = Ok(arrow::util::Codec::Create(arrow::Compression::SNAPPY));
  Random random(2);
  int halved = 0;
  for (int round = 0; round < 300; ++round) {
    const std::size_t count = 1 + (random() % (round % 5 == 0 ? 12 : 1500));
    const bool is_text = round % 2 == 0;
    std::string page = is_text ? std::string(random() % 9, 'x') : Numbers(random, count);
    const PlainValues values{is_text ? PlainValues::Kind::kTexts : PlainValues::Kind::kNumbers,
                             page.size() - (is_text ? 0 : 8 * count)};
    if (is_text) AddTexts(random, count, page);
    // With no byte to spare, a sanitizer sees any step outside.
    const std::vector<char> exact(page.begin(), page.end());
    std::string buffer;
    std::string packed(SnappyCompressValues({exact.data(), exact.size()}, values, buffer));
    std::string out(page.size(), '\0');
    ASSERT_EQ(Ok(codec->Decompress(std::ssize(packed), Bytes(packed), std::ssize(out), Bytes(out))),
              std::ssize(page));
    ASSERT_TRUE(out == page && OurDecompress(packed) == page) << round;
    halved += packed.size() < page.size() / 2 ? 1 : 0;
  }
  EXPECT_GT(halved, 80);
}

TEST_P(Snappy, ReadsCopiesWithFourByteOffsets) {
  EXPECT_EQ(OurDecompress(std::string("\x07\x08xyz\x0f\x03\0\0\0", 10)), "xyzxyzx");
}

TEST(Hybrid, ReadsBackEveryWidth) {
  Random random(2);
  for (int width = 1; width <= 32; ++width) {
    std::vector<std::uint32_t> values;
    while (values.size() < 3000)
      values.insert(values.end(), random() % 9 == 0 ? random() % 700 : 1, random() >> (64 - width));
    std::string bytes;
    EncodeHybrid(values, width, bytes);
    const std::size_t size = bytes.size();
    bytes.resize(size + kPagePadding);
    std::vector<std::uint32_t> read(values.size());
    DecodeHybrid({bytes.data(), size}, width, read);
    EXPECT_EQ(read, values) << width;
    EXPECT_THROW(DecodeHybrid({bytes.data(), size / 2}, width, read), parquet::ParquetException);
  }
}

// Columns that start with few values and go on with many, so that dictionaries fill up.
BatchPtr RandomRows(Random& random, std::int64_t rows) {
  arrow::Int64Builder numbers;
  arrow::StringBuilder texts;
  arrow::StringBuilder words;
  arrow::Decimal128Builder amounts(arrow::decimal128(12, 2));
  arrow::FloatBuilder shares;
  for (std::int64_t row = 0; row < rows; ++row) {
    const auto value = static_cast<std::int64_t>(row < rows / 8 ? random() % 5 : random());
    const auto append = [&](auto& builder, const auto& item) {
      Ok(random() % 5 == 0 ? builder.AppendNull() : builder.Append(item));
    };
    append(numbers, value);
    append(texts, std::to_string(value) + std::string(value & 63, 'x'));
    append(words, std::string(value & 3, 'w'));
    append(amounts, arrow::Decimal128(value % 1'000'000));
    Ok(shares.Append(static_cast<float>(value % 100)));
  }
  const SchemaPtr schema = arrow::schema({{"number", arrow::int64()},
                                          {"text", arrow::utf8()},
                                          {"word", arrow::utf8()},
                                          {"amount", amounts.type()},
                                          {"share", arrow::float32()}});
  return arrow::RecordBatch::Make(schema, rows,
                                  {Ok(numbers.Finish()), Ok(texts.Finish()), Ok(words.Finish()),
                                   Ok(amounts.Finish()), Ok(shares.Finish())});
}

std::string OurFile(const BatchPtr& rows) {
  const Context context;
  std::string bytes;
  ParquetWriter writer(context, std::make_unique<text_test::MemoryOutput>(bytes), rows->schema());
  for (std::int64_t first = 0; first < rows->num_rows(); first += 7001)
    writer.Write(rows->Slice(first, 7001));
  writer.Close();
  return bytes;
}

std::string ArrowFile(const BatchPtr& rows, parquet::ParquetDataPageVersion version,
                      arrow::Compression::type codec, bool indexed, bool has_checksums = false) {
  const auto sink = Ok(arrow::io::BufferOutputStream::Create());
  parquet::WriterProperties::Builder properties;
  properties.compression(codec)
      ->data_page_version(version)
      ->dictionary_pagesize_limit(2000)
      ->max_rows_per_page(100)
      ->write_batch_size(50);
  if (has_checksums) properties.enable_page_checksum();
  indexed ? properties.enable_write_page_index() : properties.disable_write_page_index();
  Ok(parquet::arrow::WriteTable(*Ok(arrow::Table::FromRecordBatches({rows})),
                                arrow::default_memory_pool(), sink, (rows->num_rows() / 2) + 1,
                                properties.build()));
  return Ok(sink->Finish())->ToString();
}

std::vector<std::string> FilesOf(const BatchPtr& rows) {
  using parquet::ParquetDataPageVersion;
  return {OurFile(rows),
          ArrowFile(rows, ParquetDataPageVersion::V1, arrow::Compression::SNAPPY, false),
          ArrowFile(rows, ParquetDataPageVersion::V2, arrow::Compression::SNAPPY, true),
          ArrowFile(rows, ParquetDataPageVersion::V2, arrow::Compression::SNAPPY, false, true),
          ArrowFile(rows, ParquetDataPageVersion::V1, arrow::Compression::UNCOMPRESSED, true),
          ArrowFile(rows, ParquetDataPageVersion::V2, arrow::Compression::ZSTD, false)};
}

// The rows at `picks`, by each of the two ways of reading some.
std::array<BatchPtr, 2> ReadPicked(const std::string& file, std::int64_t size,
                                   const std::vector<std::int32_t>& selection) {
  const ParquetReader reader(std::make_shared<text_test::MemoryFile>(file), "file");
  if (reader.rows() != size) throw Error(ErrorKind::kBadInput, "file");
  std::vector<int> fields(reader.schema()->num_fields());
  std::iota(fields.begin(), fields.end(), 0);
  RowSet wanted(size);
  for (const std::int32_t pick : selection) wanted.Add(pick);
  std::vector<BatchPtr> batches;
  for (std::size_t group = 0; group < reader.row_group_rows().size(); ++group) {
    reader.ReadSome(group, fields, wanted, 0,
                    [&](const BatchPtr& batch, auto /*rows*/) { batches.push_back(batch); });
  }
  return {types::Concatenate(reader.schema(), batches),
          reader.Take(fields, std::vector<std::int64_t>(selection.begin(), selection.end()))};
}

std::vector<std::int32_t> OneIn(Random& random, std::int64_t rows, unsigned share) {
  std::vector<std::int32_t> selection;
  for (std::int32_t row = 0; row < rows; ++row) {
    if (random() % share == 0) selection.push_back(row);
  }
  return selection;
}

TEST(Parquet, ArrowReadsWhatWeWrite) {
  Random random(3);
  const BatchPtr rows = RandomRows(random, 60'000);
  const auto reader = Ok(parquet::arrow::OpenFile(
      std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(OurFile(rows))),
      arrow::default_memory_pool()));
  EXPECT_TRUE(Ok(Ok(reader->ReadTable())->CombineChunksToBatch())->Equals(*rows));
}

TEST(Parquet, ReadsAnyShareOfTheRows) {
  Random random(4);
  const BatchPtr rows = RandomRows(random, 20'000);
  for (const std::string& file : FilesOf(rows)) {
    for (const unsigned share : {1, 2, 150, 4000}) {
      const std::vector<std::int32_t> selection = OneIn(random, rows->num_rows(), share);
      for (const BatchPtr& read : ReadPicked(file, rows->num_rows(), selection))
        EXPECT_TRUE(read->Equals(*types::TakeRows(rows, selection))) << share;
    }
  }
}

// A row's place in its page is then a bad guide to how much of the page comes before it.
TEST(Parquet, ReadsFewRowsOfUnevenPages) {
  constexpr std::int32_t kRows = 20'000;
  arrow::StringBuilder texts;
  arrow::Int64Builder numbers;
  for (std::int32_t row = 0; row < kRows; ++row) {
    const bool is_heavy = row % 4096 < 2048;
    Ok(texts.Append(std::to_string(row) + std::string(is_heavy ? 60 : 0, 'x')));
    Ok(is_heavy ? numbers.Append(row) : numbers.AppendNull());
  }
  const BatchPtr rows =
      arrow::RecordBatch::Make(arrow::schema({{"text", arrow::utf8()}, {"number", arrow::int64()}}),
                               kRows, {Ok(texts.Finish()), Ok(numbers.Finish())});
  const std::string file = OurFile(rows);
  for (const std::vector<std::int32_t>& selection : std::vector<std::vector<std::int32_t>>{
           {0}, {4095, 4096}, {2000, 10'000, 10'300}, {16'383, 16'384, 18'000}, {kRows - 1}}) {
    for (const BatchPtr& read : ReadPicked(file, kRows, selection))
      EXPECT_TRUE(read->Equals(*types::TakeRows(rows, selection))) << selection.front();
  }
}

TEST(Parquet, RefusesIndicesUnderAHeaderThatSaysPlain) {
  arrow::Int64Builder numbers;
  for (std::int64_t row = 0; row < 4096; ++row) Ok(numbers.Append(row % 7));
  std::string file = OurFile(arrow::RecordBatch::Make(arrow::schema({{"number", arrow::int64()}}),
                                                      4096, {Ok(numbers.Finish())}));
  // In Thrift: 4,096 values, RLE_DICTIONARY, and twice RLE.
  const std::size_t header = file.find("\x15\x80\x40\x15\x10\x15\x06\x15\x06");
  ASSERT_NE(header, std::string::npos);
  file[header + 4] = 0;
  EXPECT_THROW(ReadPicked(file, 4096, {3}), Error);
}

TEST(Parquet, DamageIsAnErrorThatNamesTheFile) {
  Random random(5);
  const BatchPtr rows = RandomRows(random, 400);
  int refused = 0;
  for (const std::string& whole : FilesOf(rows)) {
    for (int round = 0; round < 300; ++round) {
      std::string file = whole;
      for (int flips = 0; flips < 4; ++flips)
        file[random() % file.size()] = static_cast<char>(random());
      try {
        for (const BatchPtr& read : ReadPicked(file, 400, OneIn(random, 400, 1 + (round % 3 * 40))))
          Ok(read->Validate());
      } catch (const Error& error) {
        ASSERT_NE(error.kind(), ErrorKind::kInternal) << error.what();
        EXPECT_THAT(error.what(), testing::HasSubstr("file"));
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 300);
}

}  // namespace
}  // namespace lakekey::format
