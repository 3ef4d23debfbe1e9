#include "format/parquet_writer.h"

#include <arrow/array/array_binary.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/util/base64.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>
#include <parquet/properties.h>

#include <algorithm>
#include <limits>
#include <string_view>

#include "base/arrow_status.h"
#include "base/error.h"
#include "format/arrow_files.h"
#include "format/parquet/row_groups.h"
#include "format/parquet/spark_calendar.h"
#include "format/parquet_types.h"
#include "types/batch.h"

namespace lakekey::format {
namespace {

constexpr std::int64_t kMaxRowGroupRows = 1 << 19;
constexpr std::int64_t kMaxRowGroupBytes = 128 << 20;
// Small pages make a lookup of one row cheap, and stay in the cache while they are compressed.
constexpr std::int64_t kPageRows = 4096;
constexpr std::int64_t kPageBytes = 256 << 10;

// Parquet's writer builds a dictionary until it is full and only then gives up, which is most of
// the cost of a column of distinct values. So a sample with hardly a repeat is written plain.
bool LooksDistinct(const arrow::Array& array) {
  constexpr std::int64_t kSample = 2048;
  constexpr std::int64_t kLeastSample = 128;
  const int width = array.type()->byte_width();
  const bool is_text = arrow::is_binary_like(array.type_id());
  if (!is_text && (width <= 0 || array.type_id() == arrow::Type::DICTIONARY)) return false;
  std::vector<std::size_t> hashes;
  for (std::int64_t i = 0; i < std::min(array.length(), kSample); ++i) {
    if (array.IsNull(i)) continue;
    hashes.push_back(std::hash<std::string_view>()(
        is_text ? static_cast<const arrow::BinaryArray&>(array).GetView(i)
                : std::string_view(array.data()->GetValues<char>(1, (array.offset() + i) * width),
                                   width)));
  }
  std::ranges::sort(hashes);
  const std::int64_t sample = std::ssize(hashes);
  // n draws from d values give about n * n / 2d repeats.
  constexpr std::int64_t kMaxDictionaryValues = 32'768;
  return sample >= kLeastSample &&
         std::ssize(std::ranges::unique(hashes)) <= sample * sample / (2 * kMaxDictionaryValues);
}

template <typename Step>
void Guard(const Step& step) {
  try {
    step();
  } catch (const parquet::ParquetException& error) {
    throw Error(ErrorKind::kUnsupported, Str("cannot write Parquet: {}", error.what()),
                "write another format, such as .jsonl");
  }
}

}  // namespace

class ParquetWriter::Impl {
 public:
  Impl(const Context& context, std::unique_ptr<storage::OutputFile> file, SchemaPtr schema,
       ParquetWriteOptions options)
      : context_(context),
        file_(std::move(file)),
        sink_(AsArrowOutput(*file_)),
        schema_(std::move(schema)),
        options_(std::move(options)),
        // Every thread may have a row group open.
        row_group_bytes_(
            std::min(kMaxRowGroupBytes, context.memory_limit_bytes() / 8 / context.threads())) {}

  // Slivers are joined, since each batch ends a page and the first one chooses the encodings.
  void Write(const BatchPtr& batch) {
    constexpr std::int64_t kLeastRows = 1024;
    if (batch->num_rows() == 0) return;
    slivers_.push_back(batch);
    sliver_rows_ += batch->num_rows();
    sliver_bytes_ += types::ByteCount(batch);
    rows_ += batch->num_rows();
    if (sliver_rows_ >= kLeastRows || sliver_bytes_ >= kPageBytes) Guard([&] { AppendSlivers(); });
  }

  void Close() {
    Guard([&] {
      AppendSlivers();
      if (!groups_) Open(nullptr);
      footer_ = groups_->Close();
    });
    Ok(sink_->Flush());
    file_->Close();
  }

  std::int64_t bytes() const {
    return file_->size() + sliver_bytes_ + (groups_ ? groups_->held_bytes() : 0);
  }
  std::int64_t rows() const { return rows_; }
  std::shared_ptr<parquet::FileMetaData> footer() const { return footer_; }

 private:
  void AppendSlivers() {
    if (slivers_.empty()) return;
    const BatchPtr batch =
        slivers_.size() == 1 ? slivers_.front() : types::Concatenate(schema_, slivers_);
    slivers_.clear();
    sliver_rows_ = sliver_bytes_ = 0;
    if (!groups_) Open(batch);
    groups_->Append(batch);
    group_rows_ += batch->num_rows();
    if (group_rows_ < kMaxRowGroupRows && groups_->held_bytes() < row_group_bytes_) return;
    groups_->EndRowGroup();
    group_rows_ = 0;
  }

  void Open(const BatchPtr& sample) {
    parquet::WriterProperties::Builder builder;
    builder.compression(parquet::Compression::SNAPPY)
        ->data_pagesize(kPageBytes)
        ->max_rows_per_page(kPageRows)
        ->max_row_group_length(std::numeric_limits<std::int64_t>::max())
        ->enable_store_decimal_as_integer()
        ->enable_write_page_index()
        ->set_size_statistics_level(parquet::SizeStatisticsLevel::None);
    for (int i = 0; sample && i < sample->num_columns(); ++i) {
      if (LooksDistinct(*sample->column(i))) builder.disable_dictionary(sample->column_name(i));
    }
    const auto properties = builder.build();
    const SchemaPtr plain = WithoutParquetNotes(schema_);
    std::shared_ptr<parquet::SchemaDescriptor> descriptor;
    PARQUET_THROW_NOT_OK(parquet::arrow::ToParquetSchema(plain.get(), *properties, &descriptor));

    const auto metadata = plain->metadata() && !options_.for_delta
                              ? plain->metadata()->Copy()
                              : std::make_shared<arrow::KeyValueMetadata>();
    MarkProlepticCalendar(*metadata);
    if (!options_.for_delta) {
      // The mark is about this file. Arrow would carry the schema's metadata into the next one.
      const auto portable = metadata->Copy();
      Ok(portable->Delete(kSparkVersionKey));
      const auto serialized = Ok(arrow::ipc::SerializeSchema(*plain->WithMetadata(portable)));
      Ok(metadata->Set(kArrowSchemaKey, arrow::util::base64_encode(std::string_view(*serialized))));
    }
    for (const auto& [key, value] : options_.metadata) Ok(metadata->Set(key, value));
    groups_ = OpenRowGroups(
        context_,
        {sink_, plain, RestoreParquetTypes(options_.for_delta ? *plain : *schema_, *descriptor),
         properties, metadata, options_.parallel_columns});
  }

  const Context& context_;
  std::unique_ptr<storage::OutputFile> file_;
  std::shared_ptr<arrow::io::OutputStream> sink_;
  SchemaPtr schema_;
  ParquetWriteOptions options_;
  std::int64_t row_group_bytes_;
  std::unique_ptr<RowGroups> groups_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  std::vector<BatchPtr> slivers_;
  std::int64_t sliver_rows_ = 0;
  std::int64_t sliver_bytes_ = 0;
  std::int64_t rows_ = 0;
  std::int64_t group_rows_ = 0;
};

ParquetWriter::ParquetWriter(const Context& context, std::unique_ptr<storage::OutputFile> file,
                             const SchemaPtr& schema, const ParquetWriteOptions& options)
    : impl_(std::make_unique<Impl>(context, std::move(file), schema, options)) {}

ParquetWriter::~ParquetWriter() = default;

void ParquetWriter::Write(const BatchPtr& batch) { impl_->Write(batch); }

void ParquetWriter::Close() { impl_->Close(); }

std::int64_t ParquetWriter::bytes() const { return impl_->bytes(); }

std::int64_t ParquetWriter::rows() const { return impl_->rows(); }

std::shared_ptr<parquet::FileMetaData> ParquetWriter::footer() const { return impl_->footer(); }

}  // namespace lakekey::format
