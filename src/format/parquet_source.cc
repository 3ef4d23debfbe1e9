#include "format/parquet_source.h"

#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "format/lookahead.h"
#include "format/pandas_index.h"
#include "format/parquet_reader.h"
#include "storage/remote.h"
#include "types/batch.h"
#include "types/column_union.h"
#include "types/convert.h"

namespace lakekey::format {
namespace {

// Beyond this many files, reading a footer again is better than keeping them all.
constexpr std::size_t kMaxKeptFooters = 1024;
constexpr int kAbsent = types::ColumnUnion::kAbsent;

struct File {
  NamedInput input;
  std::int64_t size = 0;
  SchemaPtr schema;
  std::shared_ptr<parquet::FileMetaData> footer;
  std::vector<std::int64_t> row_group_rows;
  std::vector<int> field_of_column;
};

class ParquetSource final : public types::RowSource {
 public:
  ParquetSource(const Context& context, std::string name, std::vector<NamedInput> inputs)
      : context_(context), inputs_(inputs.size()) {
    name_ = std::move(name);
    storage::ParallelRequests(context, name_, inputs.size(), [&](std::size_t i) {
      File& file = inputs_[i];
      file.input = std::move(inputs[i]);
      const auto opened = file.input.open();
      file.size = opened->size();
      const ParquetReader reader(opened, file.input.name);
      file.schema = MarkRowLabels(reader.schema());
      file.row_group_rows = reader.row_group_rows();
      if (inputs.size() <= kMaxKeptFooters) file.footer = reader.footer();
    });
    for (File& file : inputs_) {
      Unite(file);
      AddFile(file.input.name, file.row_group_rows);
      for (std::size_t group = 0; group < file.row_group_rows.size(); ++group) {
        if (file.row_group_rows[group] > 0) row_group_of_part_.push_back(group);
      }
    }
    for (File& file : inputs_) {
      union_.Complete(file.field_of_column);
      if (std::ranges::count(file.field_of_column, kAbsent) > 0) metadata_ = nullptr;
    }
    column_names_ = union_.names();
  }

  std::unique_ptr<types::Scan> Prepare(const std::vector<types::Column>& columns) const override {
    return std::make_unique<ParquetScan>(*this, columns);
  }

 private:
  class ParquetScan final : public types::Scan {
   public:
    ParquetScan(const ParquetSource& source, const std::vector<types::Column>& columns)
        : source_(source) {
      arrow::FieldVector fields;
      for (const types::Column& column : columns) {
        columns_.push_back(RequireName(source.column_names_, column.name, source.name_));
        fields.push_back(source.union_.FieldAs(columns_.back(), column.type));
      }
      schema_ = arrow::schema(std::move(fields), source.metadata_);
      if (!storage::IsRemote(source.name_)) return;
      lookahead_.emplace(
          source.context_, source, columns.size(),
          [this](std::size_t file) { return source_.inputs_[file].size; },
          [this](std::size_t file, const Lookahead::Use& use) {
            use(*Open(source_.inputs_[file]), Fields(source_.inputs_[file]));
          });
    }

    void ReadAhead(std::size_t part, const RowSet& wanted) const override {
      if (lookahead_) lookahead_->From(part, wanted);
    }

    const SchemaPtr& schema() const override { return schema_; }

    void Read(std::size_t part, const types::BatchVisitor& visit) const override {
      const std::size_t index = source_.parts_[part].file;
      const File& file = source_.inputs_[index];
      const auto reader = Open(file);
      reader->Read(source_.row_group_of_part_[part], Fields(file),
                   [&](const BatchPtr& batch, RowId first) {
                     visit(Conform(file, *reader, batch, [&](std::int64_t i) { return first + i; }),
                           source_.files_[index].first + first);
                   });
    }

    void ReadSome(std::size_t part, const RowSet& wanted,
                  const types::RowsVisitor& visit) const override {
      const File& file = source_.inputs_[source_.parts_[part].file];
      const RowId base = source_.files_[source_.parts_[part].file].first;
      const auto reader = Open(file);
      reader->ReadSome(
          source_.row_group_of_part_[part], Fields(file), wanted, base,
          [&](const BatchPtr& batch, std::span<const RowId> rows) {
            visit(Conform(file, *reader, batch, [&](std::int64_t i) { return rows[i] - base; }),
                  rows);
          });
    }

    BatchPtr Take(std::size_t part, std::span<const RowId> rows) const override {
      const std::size_t index = source_.parts_[part].file;
      const File& file = source_.inputs_[index];
      std::vector<std::int64_t> positions(rows.begin(), rows.end());
      for (std::int64_t& position : positions) position -= source_.files_[index].first;
      const auto reader = Open(file);
      return Conform(file, *reader, reader->Take(Fields(file), positions),
                     [&](std::int64_t i) { return positions[i]; });
    }

   private:
    static std::unique_ptr<ParquetReader> Open(const File& file) {
      const auto opened = file.input.open();
      if (opened->size() != file.size) {
        throw Error(ErrorKind::kBadInput, Str("{} changed while it was read", file.input.name),
                    "run the command again once the file is complete");
      }
      return std::make_unique<ParquetReader>(opened, file.input.name, file.footer);
    }

    std::vector<int> Fields(const File& file) const {
      std::vector<int> fields;
      for (const std::size_t column : columns_) {
        if (file.field_of_column[column] != kAbsent) fields.push_back(file.field_of_column[column]);
      }
      return fields;
    }

    BatchPtr Conform(const File& file, const ParquetReader& reader, const BatchPtr& batch,
                     const std::function<std::int64_t(std::int64_t)>& position_in_file) const {
      std::vector<ArrayPtr> arrays;
      int next = 0;
      for (std::size_t i = 0; i < columns_.size(); ++i) {
        const FieldPtr& field = schema_->field(static_cast<int>(i));
        const int stored = file.field_of_column[columns_[i]];
        if (stored != kAbsent)
          reader.RefuseLegacyDates(*batch->column(next), stored, field->name());
        try {
          arrays.push_back(stored == kAbsent
                               ? Ok(arrow::MakeArrayOfNull(field->type(), batch->num_rows()))
                               : types::Convert(batch->column(next++), field->type()));
        } catch (const types::ConversionError& error) {
          throw types::RowError(
              source_.files_[&file - source_.inputs_.data()].first +
                  position_in_file(error.position()),
              Str("{} row {}, column \"{}\": {}", file.input.name,
                  position_in_file(error.position()) + 1, field->name(), error.what()),
              error.HintFor(field->name()));
        }
      }
      return types::MakeBatch(schema_, batch->num_rows(), std::move(arrays));
    }

    const ParquetSource& source_;
    std::vector<std::size_t> columns_;
    SchemaPtr schema_;
    mutable std::optional<Lookahead> lookahead_;
  };

  void Unite(File& file) {
    if (previous_ != nullptr && previous_->schema->Equals(*file.schema)) {
      file.schema = previous_->schema;
      file.field_of_column = previous_->field_of_column;
      return;
    }
    metadata_ = previous_ == nullptr ? PortableMetadata(*file.schema) : nullptr;
    previous_ = &file;
    file.field_of_column = union_.Add(*file.schema, file.input.name);
  }

  // Spark trusts its copy of the schema over Parquet's, and would miss a column that we add.
  static std::shared_ptr<const arrow::KeyValueMetadata> PortableMetadata(
      const arrow::Schema& schema) {
    if (!schema.metadata()) return nullptr;
    const auto metadata = schema.metadata()->Copy();
    for (const char* key : {"org.apache.spark.sql.parquet.row.metadata", "parquet.avro.schema"}) {
      if (metadata->Contains(key)) Ok(metadata->Delete(key));
    }
    return metadata;
  }

  const Context& context_;
  std::vector<File> inputs_;
  const File* previous_ = nullptr;
  types::ColumnUnion union_;
  std::shared_ptr<const arrow::KeyValueMetadata> metadata_;
  std::vector<std::size_t> row_group_of_part_;
};

}  // namespace

std::unique_ptr<types::RowSource> OpenParquet(const Context& context, std::string name,
                                              std::vector<NamedInput> files) {
  return std::make_unique<ParquetSource>(context, std::move(name), std::move(files));
}

}  // namespace lakekey::format
