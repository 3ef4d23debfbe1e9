// Times lakekey's Snappy decoder against libsnappy, and its Parquet encoder against Arrow's writer.
// Prints a line of JSON for each job, and fails if the two sides disagree. codecs.py runs it.
//
// usage: lakekey_codecs ROWS REPEATS

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/util/compression.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/packing.h"
#include "format/parquet/column_encoder.h"
#include "format/parquet/snappy.h"
#include "format/parquet/writer.h"

namespace lakekey::format {
namespace {

struct Shape {
  std::string name;
  ArrayPtr values;
  bool has_few_values = false;  ///< A dictionary pays.
};

template <typename Builder, typename Make>
ArrayPtr Generate(std::int64_t rows, const Make& make) {
  Builder builder;
  for (std::int64_t row = 0; row < rows; ++row) {
    const auto value = make(row);
    Ok(value ? builder.Append(*value) : builder.AppendNull());
  }
  return Ok(builder.Finish());
}

std::vector<Shape> Shapes(std::int64_t rows) {
  std::mt19937_64 random(rows);
  const auto integers = [&](const auto& make) {
    return Generate<arrow::Int64Builder>(
        rows, [&](std::int64_t row) { return std::optional<std::int64_t>(make(row)); });
  };
  const auto strings = [&](const auto& make) {
    return Generate<arrow::StringBuilder>(
        rows, [&](std::int64_t /*row*/) { return std::optional<std::string>(make()); });
  };
  const auto hex = [&](int digits) { return Str("{:016x}", random()).substr(0, digits); };
  const auto amount = [&](std::int64_t /*row*/) {
    return random() % 10 == 0 ? std::nullopt : std::optional(random() % 1'000'000);
  };
  return {{"random integers", integers([&](std::int64_t /*row*/) { return random(); })},
          {"ascending times",
           integers([&](std::int64_t row) { return (row << 20) + (random() % 999); })},
          {"amounts, a tenth NULL", integers(amount)},
          {"UUIDs",
           strings([&] { return Str("{}-{}-{}-{}-{}", hex(8), hex(4), hex(4), hex(4), hex(12)); })},
          {"email addresses",
           strings([&] { return Str("user{}@example.com", random() % 99'999'999); })},
          {"200 categories", strings([&] { return Str("category {}", random() % 200); }), true}};
}

double ProcessorSeconds(const std::function<void()>& work) {
  const std::clock_t start = std::clock();
  work();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

struct Side {
  std::function<void()> work;
  double seconds = 1e9;
};

// The sides take turns, so that a busy machine slows both alike, and each keeps its best time.
void TimeInTurns(Side& ours, Side& library, int repeats) {
  for (int i = 0; i < repeats; ++i) {
    for (Side* side : {&ours, &library})
      side->seconds = std::min(side->seconds, ProcessorSeconds(side->work));
  }
}

void Report(const std::string& job, const Side& ours, const Side& library,
            std::size_t our_bytes = 0, std::size_t library_bytes = 0) {
  std::puts(Str(R"({{"job": "{}", "seconds": [{}, {}], "bytes": [{}, {}]}})", job, ours.seconds,
                library.seconds, our_bytes, library_bytes)
                .c_str());
}

// The values in Parquet's plain encoding.
std::string PlainPage(const arrow::Array& values) {
  std::string page;
  for (std::int64_t i = 0; i < values.length(); ++i) {
    if (values.IsNull(i)) continue;
    if (values.type_id() == arrow::Type::INT64) {
      Pack(page, static_cast<const arrow::Int64Array&>(values).Value(i));
      continue;
    }
    const std::string_view text = static_cast<const arrow::StringArray&>(values).GetView(i);
    Pack(page, static_cast<std::uint32_t>(text.size()));
    page += text;
  }
  return page;
}

void CompareSnappy(const Shape& shape, int repeats) {
  // Spark and Arrow end a page at 20,000 rows by default.
  constexpr std::int64_t kUsualPageRows = 20'000;
  struct Page {
    std::string plain;
    std::string padded;
    std::int64_t compressed_size = 0;
  };
  const auto codec = Ok(arrow::util::Codec::Create(arrow::Compression::SNAPPY));
  const auto bytes = [](std::string& text) { return reinterpret_cast<std::uint8_t*>(text.data()); };
  std::vector<Page> pages;
  std::string out;
  for (std::int64_t first = 0; first < shape.values->length(); first += kUsualPageRows) {
    Page& page = pages.emplace_back(Page{PlainPage(*shape.values->Slice(first, kUsualPageRows))});
    page.padded.resize(codec->MaxCompressedLen(std::ssize(page.plain), nullptr));
    page.compressed_size = Ok(codec->Compress(std::ssize(page.plain), bytes(page.plain),
                                              std::ssize(page.padded), bytes(page.padded)));
    page.padded.resize(page.compressed_size + kPagePadding);
    out.resize(std::max(out.size(), page.plain.size() + kPagePadding));
  }
  const auto decode_ours = [&](Page& page) {
    SnappyDecompress(std::string_view(page.padded).substr(0, page.compressed_size), out.data());
  };
  const auto decode_library = [&](Page& page) {
    Ok(codec->Decompress(page.compressed_size, bytes(page.padded), std::ssize(out), bytes(out)));
  };
  for (Page& page : pages) {
    decode_ours(page);
    Require(out.starts_with(page.plain), "our decoder gives the page back");
    std::ranges::fill(out, '\0');
    decode_library(page);
    Require(out.starts_with(page.plain), "libsnappy gives the page back");
  }
  Side ours{[&] { std::ranges::for_each(pages, decode_ours); }};
  Side library{[&] { std::ranges::for_each(pages, decode_library); }};
  TimeInTurns(ours, library, repeats);
  Report("decompress Snappy, " + shape.name, ours, library);
}

class SinkFile final : public storage::OutputFile {
 public:
  explicit SinkFile(arrow::io::OutputStream& sink) : sink_(sink) {}

  void Write(std::string_view bytes) override { Ok(sink_.Write(bytes)); }
  void Close() override {}
  std::int64_t size() const override { return Ok(sink_.Tell()); }

 private:
  arrow::io::OutputStream& sink_;
};

void RequireFileHolds(const std::shared_ptr<arrow::Buffer>& file, const arrow::Table& expected) {
  const auto reader = Ok(parquet::arrow::OpenFile(std::make_shared<arrow::io::BufferReader>(file),
                                                  arrow::default_memory_pool()));
  Require(Ok(reader->ReadTable())->Equals(expected), "Arrow reads back what was written");
}

void CompareWriters(const Shape& shape, int repeats) {
  constexpr std::int64_t kBatchRows = 16'384;
  const SchemaPtr schema = arrow::schema({arrow::field("value", shape.values->type())});
  const BatchPtr all = arrow::RecordBatch::Make(schema, shape.values->length(), {shape.values});
  std::vector<BatchPtr> batches;
  for (std::int64_t first = 0; first < all->num_rows(); first += kBatchRows)
    batches.push_back(all->Slice(first, kBatchRows));

  parquet::WriterProperties::Builder settings;
  settings.compression(parquet::Compression::SNAPPY)
      ->data_pagesize(kPageBytes)
      ->max_rows_per_page(kPageRows)
      ->max_row_group_length(1 << 19)
      ->enable_write_page_index()
      ->enable_page_checksum()
      ->set_size_statistics_level(parquet::SizeStatisticsLevel::None);
  if (!shape.has_few_values) settings.disable_dictionary();

  const Context context({.threads = 1});
  std::shared_ptr<arrow::Buffer> our_file;
  std::shared_ptr<arrow::Buffer> library_file;
  Side ours{[&] {
    const auto sink = Ok(arrow::io::BufferOutputStream::Create());
    ParquetWriter writer(context, std::make_unique<SinkFile>(*sink), schema);
    for (const BatchPtr& batch : batches) writer.Write(batch);
    writer.Close();
    our_file = Ok(sink->Finish());
  }};
  Side library{[&] {
    const auto sink = Ok(arrow::io::BufferOutputStream::Create());
    const auto writer = Ok(parquet::arrow::FileWriter::Open(*schema, arrow::default_memory_pool(),
                                                            sink, settings.build()));
    for (const BatchPtr& batch : batches) Ok(writer->WriteRecordBatch(*batch));
    Ok(writer->Close());
    library_file = Ok(sink->Finish());
  }};
  TimeInTurns(ours, library, repeats);
  const auto expected = Ok(arrow::Table::FromRecordBatches({all}));
  RequireFileHolds(our_file, *expected);
  RequireFileHolds(library_file, *expected);
  Report("write Parquet, " + shape.name, ours, library, our_file->size(), library_file->size());
}

void Run(std::int64_t rows, int repeats) {
  const std::vector<Shape> shapes = Shapes(rows);
  for (const Shape& shape : shapes) CompareSnappy(shape, repeats);
  for (const Shape& shape : shapes) CompareWriters(shape, repeats);
}

}  // namespace
}  // namespace lakekey::format

int main(int argc, char** argv) {
  try {
    lakekey::Require(argc == 3, "usage: lakekey_codecs ROWS REPEATS");
    lakekey::format::Run(std::stoll(argv[1]), std::stoi(argv[2]));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
