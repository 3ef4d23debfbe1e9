#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/float16.h>
#include <arrow/util/thread_pool.h>
#include <parquet/arrow/writer.h>
#include <parquet/column_page.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>
#include <parquet/size_statistics.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/arrow_status.h"
#include "format/parquet/row_groups.h"
#include "types/batch.h"
#include "types/layout.h"

namespace lakekey::format {
namespace {

void ThrowIfFailed(const arrow::Status& status) {
  if (status.IsOutOfMemory()) Ok(status);
  if (!status.ok()) throw parquet::ParquetException(status.message());
}

bool HasNan(const arrow::Array& leaf) {
  const auto is_nan = [](auto value) { return std::isnan(value); };
  if (leaf.type_id() == arrow::Type::FLOAT) return types::AnyValue<arrow::FloatArray>(leaf, is_nan);
  if (leaf.type_id() == arrow::Type::DOUBLE)
    return types::AnyValue<arrow::DoubleArray>(leaf, is_nan);
  return leaf.type_id() == arrow::Type::HALF_FLOAT &&
         types::AnyValue<arrow::HalfFloatArray>(leaf, [](std::uint16_t bits) {
           return arrow::util::Float16::FromBits(bits).is_nan();
         });
}

// Gives a dictionary that has one zero the other too, as ColumnEncoder does for Spark's filters.
template <typename Real>
class SignedZeroPageWriter final : public parquet::PageWriter {
 public:
  explicit SignedZeroPageWriter(std::unique_ptr<parquet::PageWriter> pages)
      : pages_(std::move(pages)) {}

  std::int64_t WriteDictionaryPage(const parquet::DictionaryPage& page) override {
    const auto stored = page.buffer()->span_as<Real>();
    if (std::ranges::count(stored, Real{0}) != 1) return pages_->WriteDictionaryPage(page);
    std::vector<Real> entries(stored.begin(), stored.end());
    entries.push_back(-*std::ranges::find(stored, Real{0}));
    return pages_->WriteDictionaryPage(
        {arrow::Buffer::Wrap(entries), page.num_values() + 1, page.encoding()});
  }

  std::int64_t WriteDataPage(const parquet::DataPage& page) override {
    return pages_->WriteDataPage(page);
  }
  void Close(bool has_dictionary, bool fallback) override {
    pages_->Close(has_dictionary, fallback);
  }
  std::int64_t total_compressed_bytes_written() const override {
    return pages_->total_compressed_bytes_written();
  }
  bool has_compressor() override { return pages_->has_compressor(); }
  void Compress(const arrow::Buffer& from, arrow::ResizableBuffer* to) override {
    pages_->Compress(from, to);
  }

 private:
  std::unique_ptr<parquet::PageWriter> pages_;
};

// Arrow's own row group gives a chunk with a NaN the bounds of its other values. This one, like
// ColumnEncoder, gives it none.
class BufferedRowGroup final : public parquet::RowGroupWriter::Contents {
 public:
  explicit BufferedRowGroup(RowGroups& owner) : group_(owner.AppendRowGroup()) {
    const FileLayout& layout = owner.layout();
    for (int i = 0; i < group_.num_columns(); ++i) {
      Chunk& chunk = chunks_.emplace_back(
          Chunk{group_.NextColumnChunk(), owner.indexes().GetColumnIndexBuilder(i)});
      auto pages = parquet::PageWriter::Open(
          layout.sink, layout.properties->compression(chunk.metadata->descr()->path()),
          chunk.metadata, -1, -1, arrow::default_memory_pool(),
          /*buffered_row_group=*/true, nullptr, nullptr,
          /*page_write_checksum_enabled=*/true, chunk.index,
          owner.indexes().GetOffsetIndexBuilder(i));
      const parquet::Type::type type = chunk.metadata->descr()->physical_type();
      if (type == parquet::Type::FLOAT) {
        pages = std::make_unique<SignedZeroPageWriter<float>>(std::move(pages));
      } else if (type == parquet::Type::DOUBLE) {
        pages = std::make_unique<SignedZeroPageWriter<double>>(std::move(pages));
      }
      chunk.writer =
          parquet::ColumnWriter::Make(chunk.metadata, std::move(pages), layout.properties.get());
    }
  }

  void FindNan(const arrow::RecordBatch& batch) {
    auto chunk = chunks_.begin();
    for (const ArrayPtr& column : batch.columns()) {
      types::ForEachLeaf(*column,
                         [&](const arrow::Array& leaf) { chunk++->has_nan |= HasNan(leaf); });
    }
  }

  void Close() override {
    if (std::exchange(is_closed_, true)) return;
    group_.set_num_rows(num_rows());
    std::int64_t bytes = 0;
    for (const Chunk& chunk : chunks_) {
      // One page without bounds makes the builder leave out the chunk's whole column index.
      if (chunk.has_nan) chunk.index->AddPage({}, {});
      bytes += chunk.writer->Close();
      if (chunk.has_nan) ClearBounds(*chunk.metadata);
    }
    chunks_.clear();
    group_.Finish(bytes);
  }

  int num_columns() const override { return static_cast<int>(chunks_.size()); }
  std::int64_t num_rows() const override {
    return chunks_.empty() ? 0 : chunks_.front().writer->rows_written();
  }
  parquet::ColumnWriter* column(int i) override { return chunks_[i].writer.get(); }
  bool buffered() const override { return true; }

  // Arrow's writer of record batches has no use for these.
  parquet::ColumnWriter* NextColumn() override { return nullptr; }
  int current_column() const override { return 0; }
  std::int64_t total_bytes_written() const override { return 0; }
  std::int64_t total_compressed_bytes() const override { return 0; }
  std::int64_t total_compressed_bytes_written() const override { return 0; }
  parquet::RowGroupWriter::BufferedStats EstimatedBufferedStats() const override { return {}; }

 private:
  struct Chunk {
    parquet::ColumnChunkMetaDataBuilder* metadata = nullptr;
    parquet::ColumnIndexBuilder* index = nullptr;
    std::shared_ptr<parquet::ColumnWriter> writer;
    bool has_nan = false;
  };

  static void ClearBounds(parquet::ColumnChunkMetaDataBuilder& chunk) {
    const parquet::ApplicationVersion version(parquet::DEFAULT_CREATED_BY);
    const auto written = parquet::ColumnChunkMetaData::Make(
        chunk.contents(), chunk.descr(), parquet::default_reader_properties(), &version);
    parquet::EncodedStatistics counts;
    if (const auto all = written->statistics()) counts.set_null_count(all->null_count());
    chunk.SetStatistics(counts);
  }

  parquet::RowGroupMetaDataBuilder& group_;
  std::vector<Chunk> chunks_;
  bool is_closed_ = false;
};

// The file as Arrow's writer sees it. Its owner writes the footer.
class BufferedFile final : public parquet::ParquetFileWriter::Contents {
 public:
  explicit BufferedFile(RowGroups& owner) : Contents(owner.layout().root, nullptr), owner_(owner) {}

  /// The open row group.
  BufferedRowGroup& row_group() { return *row_group_; }

  parquet::RowGroupWriter* AppendBufferedRowGroup() override {
    auto group = std::make_unique<BufferedRowGroup>(owner_);
    row_group_ = group.get();
    writer_ = std::make_unique<parquet::RowGroupWriter>(std::move(group));
    return writer_.get();
  }
  const std::shared_ptr<parquet::WriterProperties>& properties() const override {
    return owner_.layout().properties;
  }
  int num_columns() const override { return schema_.num_columns(); }

  // Arrow's writer of record batches has no use for these.
  void Close() override {}
  parquet::RowGroupWriter* AppendRowGroup() override { return nullptr; }
  std::int64_t num_rows() const override { return 0; }
  int num_row_groups() const override { return 0; }
  void AddKeyValueMetadata(
      const std::shared_ptr<const arrow::KeyValueMetadata>& /*metadata*/) override {}

 private:
  RowGroups& owner_;
  std::unique_ptr<parquet::RowGroupWriter> writer_;
  BufferedRowGroup* row_group_ = nullptr;
};

class ArrowRowGroups final : public RowGroups {
 public:
  ArrowRowGroups(const Context& context, FileLayout file_layout)
      : RowGroups(std::move(file_layout)) {
    if (layout().parallel_columns && context.threads() > 1) {
      pool_ = Ok(arrow::internal::ThreadPool::Make(context.threads()));
    }
    auto contents = std::make_unique<BufferedFile>(*this);
    file_ = contents.get();
    auto file = std::make_unique<parquet::ParquetFileWriter>();
    file->Open(std::move(contents));
    ThrowIfFailed(parquet::arrow::FileWriter::Make(arrow::default_memory_pool(), std::move(file),
                                                   layout().schema,
                                                   parquet::ArrowWriterProperties::Builder()
                                                       .set_use_threads(pool_ != nullptr)
                                                       ->set_executor(pool_.get())
                                                       ->build(),
                                                   &writer_));
  }

  void Append(const BatchPtr& encoded) override {
    const BatchPtr batch = types::Concatenate(layout().schema, {&encoded, 1});
    if (held_bytes_ == 0) ThrowIfFailed(writer_->NewBufferedRowGroup());
    ThrowIfFailed(writer_->WriteRecordBatch(*batch));
    file_->row_group().FindNan(*batch);
    held_bytes_ += 1 + arrow::util::ReferencedBufferSize(*batch).ValueOr(types::ByteCount(batch));
  }
  std::int64_t held_bytes() const override { return held_bytes_; }
  void EndRowGroup() override { held_bytes_ = 0; }

 private:
  void EndLastRowGroup() override {
    ThrowIfFailed(writer_->Close());
    EndRowGroup();
  }

  std::shared_ptr<arrow::internal::ThreadPool> pool_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
  BufferedFile* file_ = nullptr;  // Owned by writer_.
  std::int64_t held_bytes_ = 0;
};

}  // namespace

std::unique_ptr<RowGroups> OpenArrowRowGroups(const Context& context, const FileLayout& layout) {
  return std::make_unique<ArrowRowGroups>(context, layout);
}

}  // namespace lakekey::format
