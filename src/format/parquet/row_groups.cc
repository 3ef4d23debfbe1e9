#include "format/parquet/row_groups.h"

#include <arrow/array/array_dict.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>
#include <parquet/exception.h>
#include <parquet/file_writer.h>

#include <utility>
#include <vector>

#include "base/arrow_status.h"
#include "base/tasks.h"
#include "format/parquet/column_encoder.h"
#include "format/parquet/page_stream.h"
#include "format/parquet/stored_pages.h"
#include "types/batch.h"

namespace lakekey::format {
namespace {

class FlatRowGroups final : public RowGroups {
 public:
  FlatRowGroups(const Context& context, FileLayout file_layout,
                std::vector<std::unique_ptr<ColumnEncoder>> columns)
      : RowGroups(std::move(file_layout)), context_(context), columns_(std::move(columns)) {}

  void Reuse(const StoredRowGroup& stored) override {
    const parquet::SchemaDescriptor& theirs = *stored.footer->schema();
    if (theirs.num_columns() != stored.schema->num_fields()) return;
    const auto group = stored.footer->RowGroup(stored.index);
    for (int i = 0; i < std::ssize(columns_); ++i) {
      const arrow::Field& field = *layout().schema->field(i);
      const int leaf = stored.schema->GetFieldIndex(field.name());
      if (leaf < 0 || !stored.schema->field(leaf)->type()->Equals(field.type())) continue;
      const parquet::ColumnDescriptor& from = *theirs.Column(leaf);
      const parquet::ColumnDescriptor& to = *descriptor().Column(i);
      if (from.physical_type() != to.physical_type() || from.max_repetition_level() > 0 ||
          from.max_definition_level() != to.max_definition_level())
        continue;
      try {
        columns_[i]->Reuse(PageStream::ReadStored(*stored.file, *group->ColumnChunk(leaf), from));
      } catch (const parquet::ParquetException& error) {
        ThrowStatus(arrow::Status::Invalid(error.what()), stored.name);
      }
    }
  }

  void Append(const BatchPtr& batch) override {
    const auto append = [&](std::size_t i, std::size_t /*worker*/) {
      ArrayPtr values = batch->column(static_cast<int>(i));
      if (values->type_id() == arrow::Type::DICTIONARY) {
        const auto& encoded = static_cast<const arrow::DictionaryArray&>(*values);
        if (encoded.indices()->type_id() != arrow::Type::INT32 ||
            encoded.dictionary()->null_count() > 0 ||
            !arrow::is_binary_like(encoded.dictionary()->type_id())) {
          values = types::Decode(values);
        }
      }
      columns_[i]->Append(*values);
    };
    constexpr std::int64_t kMinValuesForThreads = 32'768;
    if (layout().parallel_columns &&
        batch->num_rows() * batch->num_columns() >= kMinValuesForThreads) {
      ParallelFor(context_, columns_.size(), append);
    } else {
      for (std::size_t i = 0; i < columns_.size(); ++i) append(i, 0);
    }
    rows_ += batch->num_rows();
  }

  std::int64_t held_bytes() const override {
    std::int64_t bytes = 0;
    for (const auto& column : columns_) bytes += column->held_bytes();
    return bytes;
  }

  void EndRowGroup() override {
    if (rows_ == 0) return;
    parquet::RowGroupMetaDataBuilder& group = AppendRowGroup();
    std::int64_t bytes = 0;
    for (int i = 0; i < std::ssize(columns_); ++i) {
      bytes += columns_[i]->Flush({*layout().sink, *group.NextColumnChunk(),
                                   *indexes().GetColumnIndexBuilder(i),
                                   *indexes().GetOffsetIndexBuilder(i)});
    }
    group.set_num_rows(std::exchange(rows_, 0));
    group.Finish(bytes);
  }

 private:
  const Context& context_;
  std::vector<std::unique_ptr<ColumnEncoder>> columns_;
  std::int64_t rows_ = 0;
};

}  // namespace

RowGroups::RowGroups(FileLayout layout) : layout_(std::move(layout)) {
  descriptor_.Init(layout_.root);
  footer_ = parquet::FileMetaDataBuilder::Make(&descriptor_, layout_.properties);
  indexes_ = parquet::PageIndexBuilder::Make(&descriptor_);
  PARQUET_THROW_NOT_OK(layout_.sink->Write("PAR1"));
}

parquet::RowGroupMetaDataBuilder& RowGroups::AppendRowGroup() {
  indexes_->AppendRowGroup();
  return *footer_->AppendRowGroup();
}

std::shared_ptr<parquet::FileMetaData> RowGroups::Close() {
  EndLastRowGroup();
  indexes_->Finish();
  const auto locations = indexes_->WriteTo(layout_.sink.get());
  footer_->SetIndexLocations(parquet::IndexKind::kColumnIndex, locations.column_index_locations);
  footer_->SetIndexLocations(parquet::IndexKind::kOffsetIndex, locations.offset_index_locations);
  std::shared_ptr<parquet::FileMetaData> footer = footer_->Finish(layout_.metadata);
  parquet::WriteFileMetaData(*footer, layout_.sink.get());
  return footer;
}

std::unique_ptr<RowGroups> OpenRowGroups(const Context& context, const FileLayout& layout) {
  parquet::SchemaDescriptor descriptor;
  descriptor.Init(layout.root);
  std::vector<std::unique_ptr<ColumnEncoder>> columns;
  for (const FieldPtr& field : layout.schema->fields()) {
    const parquet::ColumnDescriptor& column = *descriptor.Column(static_cast<int>(columns.size()));
    columns.push_back(ColumnEncoder::Make(column, *field->type(),
                                          layout.properties->dictionary_enabled(column.path())));
    if (!columns.back() ||
        layout.properties->compression(column.path()) != parquet::Compression::SNAPPY)
      return OpenArrowRowGroups(context, layout);
  }
  return std::make_unique<FlatRowGroups>(context, layout, std::move(columns));
}

}  // namespace lakekey::format
