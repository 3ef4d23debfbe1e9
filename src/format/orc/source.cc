#include <arrow/adapters/orc/adapter.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <utility>

#include "base/arrow_status.h"
#include "base/deferred_libraries.h"
#include "base/error.h"
#include "format/arrow_files.h"
#include "format/columnar_source.h"
#include "format/parquet/spark_calendar.h"
#include "types/layout.h"

namespace lakekey::format {
namespace {

namespace orc = arrow::adapters::orc;

constexpr const char* kConvertOrcHint = "convert the file to Parquet with the engine that wrote it";

// Arrow does not tell which calendar a file has, and ORC's Java writer defaults to the Julian one.
void RequireGregorianDates(const arrow::RecordBatch& batch, const std::string& file) {
  for (int i = 0; i < batch.num_columns(); ++i) {
    types::ForEachLeaf(*batch.column(i), [&](const arrow::Array& leaf) {
      if (!HasPreGregorianDate(leaf)) return;
      throw Error(ErrorKind::kUnsupported,
                  Str("{}, column \"{}\": a date before 1582-10-15 may be in the Julian calendar",
                      file, batch.column_name(i)),
                  kConvertOrcHint);
    });
  }
}

BatchPtr NextOrcBatch(arrow::RecordBatchReader& stripe, const std::string& file) {
  const arrow::Result<BatchPtr> batch = stripe.Next();
  if (batch.status().IsInvalid()) {
    throw Error(ErrorKind::kUnsupported, Str("cannot read {}: {}", file, batch.status().message()),
                kConvertOrcHint);
  }
  return Ok(batch, file);
}

std::unique_ptr<orc::ORCFileReader> OpenOrcReader(std::shared_ptr<storage::InputFile> file,
                                                  const std::string& name) {
  LoadDeferred("liborc");
  return Ok(orc::ORCFileReader::Open(AsArrowInput(std::move(file)), arrow::default_memory_pool()),
            name);
}

void ReadOrcFooter(std::size_t /*index*/, const std::shared_ptr<storage::InputFile>& opened,
                   ColumnarFile& file) {
  const std::string& name = file.input.name;
  const auto reader = OpenOrcReader(opened, name);
  arrow::FieldVector fields = Ok(reader->ReadSchema(), name)->fields();
  for (FieldPtr& field : fields) field = field->RemoveMetadata();
  file.schema = arrow::schema(std::move(fields));
  if (file.schema->CanReferenceFieldsByNames({"originalTransaction", "rowId", "row"}).ok()) {
    throw Error(
        ErrorKind::kUnsupported,
        Str("{} belongs to a transactional Hive table, whose files hold changes and not rows",
            name),
        "export its rows with Hive, as Parquet or ORC files");
  }
  for (std::int64_t i = 0; i < reader->NumberOfStripes(); ++i) {
    file.part_rows.push_back(reader->GetStripeInformation(i).num_rows);
    if (file.part_rows.back() < 0) {
      ThrowStatus(arrow::Status::Invalid("a stripe has a negative length"), name);
    }
  }
}

class OrcScan final : public ColumnarScan {
 public:
  using ColumnarScan::ColumnarScan;

  void Read(std::size_t index, const types::BatchVisitor& visit) const override {
    constexpr std::int64_t kBatchRows = 16'384;
    const types::Part& part = source_.parts()[index];
    const ColumnarFile& file = source_.file(part.file);
    const std::string& name = file.input.name;
    const std::vector<int> fields = FieldsIn(part.file);
    const auto reader = OpenOrcReader(file.Reopen(), name);
    Ok(reader->Seek(part.first - source_.files()[part.file].first), name);
    // An empty list would stand for every column.
    const auto stripe =
        Ok(reader->NextStripeReader(kBatchRows, fields.empty() ? std::vector{0} : fields), name);
    for (RowId row = part.first; row < part.first + part.rows;) {
      const BatchPtr batch = stripe ? NextOrcBatch(*stripe, name) : nullptr;
      if (!batch || batch->num_rows() > part.first + part.rows - row) {
        ThrowStatus(arrow::Status::Invalid("a stripe has other rows than its footer says"), name);
      }
      if (reader->GetWriterId() == orc::WriterId::kOrcJava) RequireGregorianDates(*batch, name);
      std::vector<ArrayPtr> stored;
      for (const int field : fields)
        stored.push_back(batch->GetColumnByName(file.schema->field(field)->name()));
      visit(Conform(part.file, stored, batch->num_rows(), [&](std::int64_t i) { return row + i; }),
            row);
      row += batch->num_rows();
    }
  }
};

class OrcSource final : public ColumnarSource {
 public:
  OrcSource(const Context& context, std::string name, std::vector<NamedInput> inputs) {
    ReadFooters(context, std::move(name), std::move(inputs), Format::kOrc, ReadOrcFooter);
  }

  std::unique_ptr<types::Scan> Prepare(const std::vector<types::Column>& columns) const override {
    return std::make_unique<OrcScan>(*this, columns);
  }
};

}  // namespace

std::unique_ptr<types::RowSource> OpenOrc(const Context& context, std::string name,
                                          std::vector<NamedInput> files) {
  return std::make_unique<OrcSource>(context, std::move(name), std::move(files));
}

bool HasOrcPostscript(const storage::InputFile& file) {
  // The postscript ends in the magic bytes, and one byte for its length follows.
  std::string tail(4, '\0');
  if (file.size() <= 2 * std::ssize(tail)) return false;
  file.ReadAt(file.size() - std::ssize(tail), tail.size(), tail.data());
  return tail.starts_with("ORC");
}

}  // namespace lakekey::format
