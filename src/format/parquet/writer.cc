#include "format/parquet/writer.h"

#include <arrow/array/array_binary.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>
#include <arrow/util/base64.h>
#include <arrow/util/compression.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>
#include <parquet/properties.h>

#include <algorithm>
#include <limits>
#include <string_view>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "format/arrow_files.h"
#include "format/parquet/column_encoder.h"
#include "format/parquet/row_groups.h"
#include "format/parquet/spark_calendar.h"
#include "format/parquet/stored_pages.h"
#include "format/parquet/type_notes.h"
#include "types/batch.h"

namespace lakekey::format {
namespace {

constexpr std::int64_t kMaxRowGroupRows = 1 << 19;
constexpr std::int64_t kMaxRowGroupBytes = 128 << 20;

// Parquet's writer builds a dictionary until it is full and only then gives up, which is most of
// the cost of a column of distinct values. So a sample with hardly a repeat is written plain.
bool LooksDistinct(const arrow::Array& array) {
  constexpr std::int64_t kSample = 2048;
  constexpr std::int64_t kMinSample = 128;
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
  return sample >= kMinSample &&
         std::ssize(std::ranges::unique(hashes)) <= sample * sample / (2 * kMaxDictionaryValues);
}

template <typename Step>
void TranslateWriteErrors(const Step& step) {
  try {
    step();
  } catch (const parquet::ParquetException& error) {
    throw Error(ErrorKind::kUnsupported, Str("cannot write Parquet: {}", error.what()),
                "write another format, such as .jsonl");
  }
}

std::int64_t RowsOf(const StoredRowGroup& stored) {
  return stored.footer->RowGroup(stored.index)->num_rows();
}

class ParquetFileWriter final : public FileWriter {
 public:
  ParquetFileWriter(const Context& context, WriteTarget target)
      : writer_(context, std::move(target.file), target.schema,
                {.parallel_columns = target.is_only_file}) {}

  void Write(const BatchPtr& batch, const Emit& emit) override {
    emit(types::ByteCount(batch), [this, batch] {
      if (!stored_) return writer_.Write(batch);
      writer_.WriteStored(batch, *stored_, stored_rows_);
      stored_rows_ += batch->num_rows();
      if (stored_rows_ == RowsOf(*stored_)) stored_ = nullptr;
    });
  }

  void Announce(StoredRowGroupPtr group) {
    Require(!stored_, "a stored row group was not written whole");
    if (writer_.MayHold(*group)) stored_ = std::move(group);
    stored_rows_ = 0;
  }

  std::int64_t Close() override {
    writer_.Close();
    return writer_.bytes();
  }

 private:
  ParquetWriter writer_;
  StoredRowGroupPtr stored_;
  std::int64_t stored_rows_ = 0;
};

parquet::Compression::type CompressionNamed(const std::string& name) {
  if (name == "none") return parquet::Compression::UNCOMPRESSED;
  // Parquet's LZ4 has Hadoop's framing.
  return Ok(arrow::util::Codec::GetCompressionType(name == "lz4" ? "lz4_hadoop" : name));
}

}  // namespace

ParquetWriter::ParquetWriter(const Context& context, std::unique_ptr<storage::OutputFile> file,
                             SchemaPtr schema, ParquetWriteOptions options)
    : context_(context),
      file_(std::move(file)),
      sink_(AsArrowOutput(*file_)),
      schema_(std::move(schema)),
      options_(std::move(options)),
      // Every thread may have a row group open.
      row_group_bytes_(
          std::min(kMaxRowGroupBytes, context.memory_limit_bytes() / 8 / context.threads())) {}

// Small batches are coalesced, since each batch ends a page and the first one chooses the
// encodings.
void ParquetWriter::Write(const BatchPtr& batch) {
  constexpr std::int64_t kMinRows = 1024;
  if (batch->num_rows() == 0) return;
  pending_.push_back(batch);
  pending_rows_ += batch->num_rows();
  pending_bytes_ += types::ByteCount(batch);
  rows_ += batch->num_rows();
  if (pending_rows_ >= kMinRows || pending_bytes_ >= kPageBytes)
    TranslateWriteErrors([&] { AppendPending(); });
}

bool ParquetWriter::MayHold(const StoredRowGroup& stored) const {
  const auto group = stored.footer->RowGroup(stored.index);
  std::int64_t room = row_group_bytes_;
  for (int i = 0; i < group->num_columns() && room >= 0; ++i)
    room -= std::max<std::int64_t>(group->ColumnChunk(i)->total_compressed_size(), 0);
  return room >= 0;
}

void ParquetWriter::WriteStored(const BatchPtr& batch, const StoredRowGroup& stored,
                                std::int64_t first) {
  if (batch->num_rows() == 0) return;
  TranslateWriteErrors([&] {
    if (first == 0) {
      AppendPending();
      if (!groups_) Open(batch);
      if (std::exchange(group_rows_, 0) > 0) groups_->EndRowGroup();
      groups_->Reuse(stored);
    }
    groups_->Append(batch);
    rows_ += batch->num_rows();
    if (first + batch->num_rows() == RowsOf(stored)) groups_->EndRowGroup();
  });
}

void ParquetWriter::Close() {
  TranslateWriteErrors([&] {
    AppendPending();
    if (!groups_) Open(nullptr);
    footer_ = groups_->Close();
  });
  Ok(sink_->Flush());
  file_->Close();
}

std::int64_t ParquetWriter::bytes() const {
  return file_->size() + pending_bytes_ + (groups_ ? groups_->held_bytes() : 0);
}

void ParquetWriter::AppendPending() {
  if (pending_.empty()) return;
  const BatchPtr batch =
      pending_.size() == 1 ? pending_.front() : types::Concatenate(schema_, pending_);
  pending_.clear();
  pending_rows_ = pending_bytes_ = 0;
  if (!groups_) Open(batch);
  groups_->Append(batch);
  group_rows_ += batch->num_rows();
  if (group_rows_ < kMaxRowGroupRows && groups_->held_bytes() < row_group_bytes_) return;
  groups_->EndRowGroup();
  group_rows_ = 0;
}

void ParquetWriter::Open(const BatchPtr& sample) {
  parquet::WriterProperties::Builder builder;
  builder.compression(CompressionNamed(options_.compression))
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

void AnnounceStoredRowGroup(FileWriter& writer, StoredRowGroupPtr group, const Emit& emit) {
  auto* parquet = dynamic_cast<ParquetFileWriter*>(&writer);
  if (parquet != nullptr)
    emit(0, [parquet, group = std::move(group)] { parquet->Announce(group); });
}

std::unique_ptr<FileWriter> CreateParquetFile(const Context& context, WriteTarget target) {
  return std::make_unique<ParquetFileWriter>(context, std::move(target));
}

}  // namespace lakekey::format
