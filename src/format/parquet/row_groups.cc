#include "format/parquet/row_groups.h"

#include <arrow/array/array_dict.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <utility>
#include <vector>

#include "base/tasks.h"
#include "format/parquet/column_encoder.h"
#include "format/parquet/file_footer.h"
#include "types/batch.h"

namespace lakekey::format {
namespace {

class FlatRowGroups final : public RowGroups {
 public:
  FlatRowGroups(const Context& context, const FileLayout& layout,
                std::vector<std::unique_ptr<ColumnEncoder>> columns)
      : context_(context), footer_(layout), columns_(std::move(columns)) {}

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
    if (footer_.layout().parallel_columns) {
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
    parquet::RowGroupMetaDataBuilder& group = footer_.AppendRowGroup();
    std::int64_t bytes = 0;
    for (int i = 0; i < std::ssize(columns_); ++i) {
      bytes += columns_[i]->Flush({*footer_.layout().sink, *group.NextColumnChunk(),
                                   *footer_.indexes().GetColumnIndexBuilder(i),
                                   *footer_.indexes().GetOffsetIndexBuilder(i)});
    }
    group.set_num_rows(std::exchange(rows_, 0));
    group.Finish(bytes);
  }

  std::shared_ptr<parquet::FileMetaData> Close() override {
    EndRowGroup();
    return footer_.Write();
  }

 private:
  const Context& context_;
  FileFooter footer_;
  std::vector<std::unique_ptr<ColumnEncoder>> columns_;
  std::int64_t rows_ = 0;
};

}  // namespace

std::unique_ptr<RowGroups> OpenRowGroups(const Context& context, const FileLayout& layout) {
  parquet::SchemaDescriptor descriptor;
  descriptor.Init(layout.root);
  std::vector<std::unique_ptr<ColumnEncoder>> columns;
  for (const FieldPtr& field : layout.schema->fields()) {
    const parquet::ColumnDescriptor& column = *descriptor.Column(static_cast<int>(columns.size()));
    columns.push_back(ColumnEncoder::Make(column, *field->type(),
                                          layout.properties->dictionary_enabled(column.path())));
    if (!columns.back()) return OpenArrowRowGroups(context, layout);
  }
  return std::make_unique<FlatRowGroups>(context, layout, std::move(columns));
}

}  // namespace lakekey::format
