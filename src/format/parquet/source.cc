#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include <optional>
#include <utility>

#include "base/arrow_status.h"
#include "format/columnar_source.h"
#include "format/parquet/pandas_index.h"
#include "format/parquet/reader.h"
#include "format/parquet/scan_prefetcher.h"
#include "format/parquet/stored_pages.h"
#include "storage/names.h"

namespace lakekey::format {
namespace {

// Spark trusts its copy of the schema over Parquet's, and would miss a column that we add.
SchemaPtr WithoutSchemaCopies(const SchemaPtr& schema) {
  if (!schema->metadata()) return schema;
  const auto metadata = schema->metadata()->Copy();
  for (const char* key : {"org.apache.spark.sql.parquet.row.metadata", "parquet.avro.schema"}) {
    if (metadata->Contains(key)) Ok(metadata->Delete(key));
  }
  return schema->WithMetadata(metadata);
}

class ParquetSource final : public ColumnarSource {
 public:
  ParquetSource(const Context& context, std::string name, std::vector<NamedInput> inputs)
      : context_(context), footers_(inputs.size()) {
    // Beyond this many files, reading a footer again is better than keeping them all.
    constexpr std::size_t kMaxKeptFooters = 1024;
    ReadFooters(context, std::move(name), std::move(inputs), Format::kParquet,
                [&](std::size_t index, const auto& opened, ColumnarFile& next) {
                  const ParquetReader reader(opened, next.input.name);
                  next.schema = WithoutSchemaCopies(MarkRowLabels(reader.schema()));
                  next.part_rows = reader.row_group_rows();
                  if (footers_.size() <= kMaxKeptFooters) footers_[index] = reader.footer();
                });
    for (std::size_t index = 0; index < files_.size(); ++index) {
      for (std::size_t group = 0; group < file(index).part_rows.size(); ++group) {
        if (file(index).part_rows[group] > 0) row_group_of_part_.push_back(group);
      }
    }
  }

  std::unique_ptr<types::Scan> Prepare(const std::vector<types::Column>& columns) const override {
    return std::make_unique<ParquetScan>(*this, columns);
  }

  StoredRowGroupPtr StoredRowGroupOf(std::size_t part) const {
    const std::size_t index = parts()[part].file;
    auto opened = file(index).Reopen();
    const ParquetReader reader(opened, file(index).input.name, footers_[index]);
    return std::make_shared<StoredRowGroup>(
        StoredRowGroup{std::move(opened), file(index).input.name, reader.footer(), reader.schema(),
                       static_cast<int>(row_group_of_part_[part])});
  }

 private:
  class ParquetScan final : public ColumnarScan {
   public:
    ParquetScan(const ParquetSource& source, const std::vector<types::Column>& columns)
        : ColumnarScan(source, columns), parquet_(source) {
      if (!storage::InObjectStore(source.name_)) return;
      prefetcher_.emplace(
          source.context_, source, columns.size(),
          [this](std::size_t index) { return source_.file(index).size; },
          [this](std::size_t index, const ScanPrefetcher::Use& use) {
            use(parquet_.Open(index), FieldsIn(index));
          });
    }

    void ReadAhead(std::size_t part, const RowSet& wanted) const override {
      if (prefetcher_) prefetcher_->From(part, wanted);
    }

    void Read(std::size_t part, const types::BatchVisitor& visit) const override {
      const std::size_t index = source_.parts()[part].file;
      const RowId base = source_.files()[index].first;
      const ParquetReader reader = parquet_.Open(index);
      reader.Read(parquet_.row_group_of_part_[part], FieldsIn(index),
                  [&](const BatchPtr& batch, RowId first) {
                    const auto row_at = [&](std::int64_t i) { return base + first + i; };
                    visit(Present(index, reader, *batch, row_at), base + first);
                  });
    }

    void ReadSome(std::size_t part, const RowSet& wanted,
                  const types::RowsVisitor& visit) const override {
      const std::size_t index = source_.parts()[part].file;
      const ParquetReader reader = parquet_.Open(index);
      reader.ReadSome(
          parquet_.row_group_of_part_[part], FieldsIn(index), wanted, source_.files()[index].first,
          [&](const BatchPtr& batch, std::span<const RowId> rows) {
            visit(Present(index, reader, *batch, [&](std::int64_t i) { return rows[i]; }), rows);
          });
    }

    BatchPtr Take(std::size_t part, std::span<const RowId> rows) const override {
      const std::size_t index = source_.parts()[part].file;
      std::vector<std::int64_t> positions(rows.begin(), rows.end());
      for (std::int64_t& position : positions) position -= source_.files()[index].first;
      const ParquetReader reader = parquet_.Open(index);
      return Present(index, reader, *reader.Take(FieldsIn(index), positions),
                     [&](std::int64_t i) { return rows[i]; });
    }

   private:
    BatchPtr Present(std::size_t index, const ParquetReader& reader,
                     const arrow::RecordBatch& batch,
                     const std::function<RowId(std::int64_t)>& row_at) const {
      const std::vector<int> fields = FieldsIn(index);
      for (int i = 0; i < batch.num_columns(); ++i)
        reader.RefuseLegacyDates(*batch.column(i), fields[i], batch.column_name(i));
      return Conform(index, batch.columns(), batch.num_rows(), row_at);
    }

    const ParquetSource& parquet_;
    mutable std::optional<ScanPrefetcher> prefetcher_;
  };

  ParquetReader Open(std::size_t index) const {
    return {file(index).Reopen(), file(index).input.name, footers_[index]};
  }

  const Context& context_;
  std::vector<std::shared_ptr<parquet::FileMetaData>> footers_;  // By file.
  std::vector<std::size_t> row_group_of_part_;
};

}  // namespace

StoredRowGroupPtr StoredRowGroupOf(const types::RowSource& source, std::size_t part) {
  const auto* parquet = dynamic_cast<const ParquetSource*>(&source);
  return parquet == nullptr ? nullptr : parquet->StoredRowGroupOf(part);
}

std::unique_ptr<types::RowSource> OpenParquet(const Context& context, std::string name,
                                              std::vector<NamedInput> files) {
  return std::make_unique<ParquetSource>(context, std::move(name), std::move(files));
}

}  // namespace lakekey::format
