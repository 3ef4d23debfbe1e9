#include "format/orc_source.h"

#include <arrow/adapters/orc/adapter.h>
#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "format/arrow_files.h"
#include "storage/remote.h"
#include "types/batch.h"
#include "types/column_union.h"
#include "types/convert.h"

namespace lakekey::format {
namespace {

namespace orc = arrow::adapters::orc;

struct OrcFile {
  NamedInput input;
  std::int64_t size = 0;
  SchemaPtr schema;
  std::vector<std::int64_t> stripe_rows;
  std::vector<int> field_of_column;
};

bool HasDateBeforeReform(const arrow::ArrayData& values) {
  constexpr std::int32_t kFirstGregorianDay = -141'427;
  for (std::int64_t i = 0; values.type->id() == arrow::Type::DATE32 && i < values.length; ++i) {
    if (values.IsValid(i) && values.GetValues<std::int32_t>(1)[i] < kFirstGregorianDay) return true;
  }
  return std::ranges::any_of(values.child_data,
                             [](const auto& child) { return HasDateBeforeReform(*child); });
}

// Arrow does not tell which calendar a file has, and ORC's Java writer defaults to the Julian one.
void RequireGregorianDates(const arrow::RecordBatch& batch, const std::string& file) {
  for (int i = 0; i < batch.num_columns(); ++i) {
    if (!HasDateBeforeReform(*batch.column_data(i))) continue;
    throw Error(ErrorKind::kUnsupported,
                Str("{}, column \"{}\": a date before 1582-10-15 may be in the Julian calendar",
                    file, batch.column_name(i)),
                "convert the file to Parquet with the engine that wrote it");
  }
}

BatchPtr NextOrcBatch(arrow::RecordBatchReader& stripe, const std::string& file) {
  const arrow::Result<BatchPtr> batch = stripe.Next();
  if (batch.status().IsInvalid()) {
    throw Error(ErrorKind::kUnsupported, Str("cannot read {}: {}", file, batch.status().message()),
                "convert the file to Parquet with the engine that wrote it");
  }
  return Ok(batch, file);
}

class OrcSource final : public types::RowSource {
 public:
  OrcSource(const Context& context, std::string name, std::vector<NamedInput> inputs)
      : inputs_(inputs.size()) {
    name_ = std::move(name);
    storage::ParallelRequests(context, name_, inputs.size(), [&](std::size_t i) {
      inputs_[i] = ReadFooter(std::move(inputs[i]));
    });
    for (OrcFile& file : inputs_) {
      file.field_of_column = columns_.Add(*file.schema, file.input.name);
      AddFile(file.input.name, file.stripe_rows);
    }
    for (OrcFile& file : inputs_) columns_.Complete(file.field_of_column);
    column_names_ = columns_.names();
  }

  std::unique_ptr<types::Scan> Prepare(const std::vector<types::Column>& columns) const override {
    return std::make_unique<OrcScan>(*this, columns);
  }

 private:
  class OrcScan final : public types::Scan {
   public:
    OrcScan(const OrcSource& source, const std::vector<types::Column>& columns) : source_(source) {
      arrow::FieldVector fields;
      for (const types::Column& column : columns) {
        columns_.push_back(RequireName(source.column_names_, column.name, source.name_));
        fields.push_back(source.columns_.FieldAs(columns_.back(), column.type)->RemoveMetadata());
      }
      schema_ = arrow::schema(std::move(fields));
    }

    const SchemaPtr& schema() const override { return schema_; }

    void Read(std::size_t index, const types::BatchVisitor& visit) const override {
      constexpr std::int64_t kBatchRows = 16'384;
      const types::Part& part = source_.parts_[index];
      const OrcFile& file = source_.inputs_[part.file];
      const std::string& name = file.input.name;
      std::vector<int> fields;
      for (const std::size_t column : columns_) {
        const int field = file.field_of_column[column];
        if (field != types::ColumnUnion::kAbsent) fields.push_back(field);
      }
      // An empty list would stand for every column.
      if (fields.empty()) fields.push_back(0);
      const auto reader = OpenReader(file);
      const RowId base = source_.files_[part.file].first;
      Ok(reader->Seek(part.first - base), name);
      const auto stripe = Ok(reader->NextStripeReader(kBatchRows, fields), name);
      for (RowId row = part.first; row < part.first + part.rows;) {
        const BatchPtr batch = stripe ? NextOrcBatch(*stripe, name) : nullptr;
        if (!batch || batch->num_rows() > part.first + part.rows - row) {
          ThrowStatus(arrow::Status::Invalid("a stripe has other rows than its footer says"), name);
        }
        if (reader->GetWriterId() == orc::WriterId::kOrcJava) RequireGregorianDates(*batch, name);
        visit(Conform(file, *batch, row, row - base), row);
        row += batch->num_rows();
      }
    }

   private:
    BatchPtr Conform(const OrcFile& file, const arrow::RecordBatch& batch, RowId first,
                     std::int64_t first_in_file) const {
      std::vector<ArrayPtr> arrays;
      for (const FieldPtr& field : schema_->fields()) {
        const int stored = file.field_of_column[columns_[arrays.size()]];
        try {
          arrays.push_back(
              stored == types::ColumnUnion::kAbsent
                  ? Ok(arrow::MakeArrayOfNull(field->type(), batch.num_rows()))
                  : types::Convert(batch.GetColumnByName(file.schema->field(stored)->name()),
                                   field->type()));
        } catch (const types::ConversionError& error) {
          throw types::RowError(
              first + error.position(),
              Str("{} row {}, column \"{}\": {}", file.input.name,
                  first_in_file + error.position() + 1, field->name(), error.what()),
              error.HintFor(field->name()));
        }
      }
      return types::MakeBatch(schema_, batch.num_rows(), std::move(arrays));
    }

    const OrcSource& source_;
    std::vector<std::size_t> columns_;
    SchemaPtr schema_;
  };

  static std::unique_ptr<orc::ORCFileReader> OpenReader(const OrcFile& file) {
    const auto opened = file.input.open();
    if (opened->size() != file.size) {
      throw Error(ErrorKind::kBadInput, Str("{} changed while it was read", file.input.name),
                  "run the command again once the file is complete");
    }
    return Ok(orc::ORCFileReader::Open(AsArrowInput(opened), arrow::default_memory_pool()),
              file.input.name);
  }

  static OrcFile ReadFooter(NamedInput input) {
    OrcFile file{.input = std::move(input)};
    file.size = file.input.open()->size();
    const auto reader = OpenReader(file);
    file.schema = Ok(reader->ReadSchema(), file.input.name);
    if (file.schema->CanReferenceFieldsByNames({"originalTransaction", "rowId", "row"}).ok()) {
      throw Error(ErrorKind::kUnsupported,
                  Str("{} belongs to a transactional Hive table, whose files hold changes and not "
                      "rows",
                      file.input.name),
                  "export its rows with Hive, as Parquet or ORC files");
    }
    for (std::int64_t i = 0; i < reader->NumberOfStripes(); ++i) {
      file.stripe_rows.push_back(reader->GetStripeInformation(i).num_rows);
      if (file.stripe_rows.back() < 0) {
        ThrowStatus(arrow::Status::Invalid("a stripe has a negative length"), file.input.name);
      }
    }
    return file;
  }

  std::vector<OrcFile> inputs_;
  types::ColumnUnion columns_;
};

}  // namespace

std::unique_ptr<types::RowSource> OpenOrc(const Context& context, std::string name,
                                          std::vector<NamedInput> files) {
  return std::make_unique<OrcSource>(context, std::move(name), std::move(files));
}

}  // namespace lakekey::format
