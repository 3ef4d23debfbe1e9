#include "io/hive_source.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/uri.h>

#include <filesystem>
#include <optional>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "format/text/type_inference.h"
#include "types/batch.h"
#include "types/convert.h"
#include "types/type_hints.h"

namespace lakekey::io {
namespace {

using types::Column;
using types::RowSource;
using types::Scan;

struct Partitions {
  std::vector<std::string> names;
  std::vector<std::vector<std::optional<std::string>>> values;  // By column, then by file.
};

Partitions FindPartitions(const RowSource& source, const std::string& root) {
  Partitions found;
  for (std::size_t file = 0; file < source.files().size(); ++file) {
    // A rotated file is beside a root that is one file.
    const std::string& path = source.files()[file].name;
    const std::filesystem::path below = path.starts_with(root) ? path.substr(root.size()) : "";
    for (const std::string folder : below.parent_path()) {
      const std::size_t equals = folder.find('=');
      if (equals == 0 || equals == std::string::npos) continue;
      const std::string name = arrow::util::UriUnescape(folder.substr(0, equals));
      const std::size_t column = FindName(found.names, name).value_or(found.names.size());
      if (column == found.names.size()) {
        found.names.push_back(name);
        found.values.emplace_back(source.files().size());
      }
      const std::string value = arrow::util::UriUnescape(folder.substr(equals + 1));
      if (!value.empty() && value != "__HIVE_DEFAULT_PARTITION__") {
        found.values[column][file] = value;
      }
    }
  }
  return found;
}

class HiveScan final : public Scan {
 public:
  HiveScan(const RowSource& files, const Partitions& partitions, const std::vector<Column>& columns)
      : files_(files) {
    std::vector<Column> stored;
    for (const Column& column : columns) {
      const auto partition = FindName(partitions.names, column.name);
      const bool is_stored = !partition || FindName(files.column_names(), column.name);
      by_file_.push_back(is_stored ? nullptr : Values(partitions.values[*partition], column));
      stand_ins_.push_back(is_stored && partition ? &partitions.values[*partition] : nullptr);
      if (is_stored) stored.push_back(column);
    }
    scan_ = files.Prepare(stored);
    arrow::FieldVector fields;
    int next = 0;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      fields.push_back(by_file_[i] ? arrow::field(columns[i].name, by_file_[i]->type())
                                   : scan_->schema()->field(next++));
    }
    schema_ = arrow::schema(std::move(fields), scan_->schema()->metadata());
  }

  const SchemaPtr& schema() const override { return schema_; }
  void Read(std::size_t part, const types::BatchVisitor& visit) const override {
    scan_->Read(part, [&](const BatchPtr& batch, RowId first) { visit(Add(part, batch), first); });
  }
  BatchPtr Take(std::size_t part, RowIds rows) const override {
    return Add(part, scan_->Take(part, rows));
  }
  void ReadAhead(std::size_t part, const RowSet& wanted) const override {
    scan_->ReadAhead(part, wanted);
  }

 private:
  static ArrayPtr Values(const std::vector<std::optional<std::string>>& texts,
                         const Column& column) {
    arrow::StringBuilder builder;
    for (const auto& text : texts) Ok(text ? builder.Append(*text) : builder.AppendNull());
    const ArrayPtr strings = Ok(builder.Finish());
    try {
      if (column.type) {
        return column.view == types::View::kOrdered ? types::ParseText(strings, column.type, {})
                                                    : types::Convert(strings, column.type);
      }
      // Two spellings of one value stay two values, whether the column is a key or is stored.
      const bool is_stored =
          column.view == types::View::kStored || column.view == types::View::kStoredWithHeadroom;
      return format::InferAndConvert(strings, is_stored ? types::View::kStoredKey : column.view);
    } catch (const types::ConversionError& error) {
      throw Error(error.kind(), Str("partition folders {}=...: {}", column.name, error.what()),
                  types::NamingColumn(error.advice(), column.name));
    }
  }

  BatchPtr Add(std::size_t part, const BatchPtr& batch) const {
    const auto file = static_cast<std::int64_t>(files_.parts()[part].file);
    std::vector<ArrayPtr> arrays;
    int next = 0;
    const auto repeated = [&](const ArrayPtr& values, std::int64_t i) {
      return Ok(arrow::MakeArrayFromScalar(*Ok(values->GetScalar(i)), batch->num_rows()));
    };
    for (std::size_t i = 0; i < by_file_.size(); ++i) {
      ArrayPtr values = by_file_[i] ? repeated(by_file_[i], file) : batch->column(next++);
      if (stand_ins_[i] != nullptr && values->null_count() == values->length()) {
        const FieldPtr& field = schema_->field(static_cast<int>(i));
        values = repeated(
            Values({(*stand_ins_[i])[file]}, {.name = field->name(), .type = field->type()}), 0);
      }
      arrays.push_back(std::move(values));
    }
    return types::MakeBatch(schema_, batch->num_rows(), std::move(arrays));
  }

  const RowSource& files_;
  std::vector<ArrayPtr> by_file_;  // Null for a column that the files hold.
  // Where some files hold a partition column too, the folders speak for those that lack it.
  std::vector<const std::vector<std::optional<std::string>>*> stand_ins_;
  std::unique_ptr<Scan> scan_;
  SchemaPtr schema_;
};

class HiveSource final : public RowSource {
 public:
  HiveSource(std::unique_ptr<RowSource> source, Partitions partitions)
      : RowSource(*source), source_(std::move(source)), partitions_(std::move(partitions)) {
    for (const std::string& name : partitions_.names) {
      if (!FindName(source_->column_names(), name)) column_names_.push_back(name);
    }
  }

  std::unique_ptr<Scan> Prepare(const std::vector<Column>& columns) const override {
    return std::make_unique<HiveScan>(*source_, partitions_, columns);
  }
  std::int64_t LineOf(RowId row) const override { return source_->LineOf(row); }

 private:
  std::unique_ptr<RowSource> source_;
  Partitions partitions_;
};

}  // namespace

std::unique_ptr<RowSource> WithHivePartitions(std::unique_ptr<RowSource> source,
                                              const std::string& root) {
  Partitions partitions = FindPartitions(*source, root);
  if (partitions.names.empty()) return source;
  return std::make_unique<HiveSource>(std::move(source), std::move(partitions));
}

}  // namespace lakekey::io
