#include "apply/erasure/file_search.h"

#include <arrow/array/array_nested.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/uri.h>

#include <algorithm>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/tasks.h"
#include "base/text.h"
#include "format/parquet/reader.h"
#include "table/stored.h"
#include "types/text/parse.h"

namespace lakekey::apply {
namespace {

// A position delete may repeat the row that it deletes, in a struct of this name.
constexpr const char* kDeletedRowField = "row";

// From the name of a folder, unless that may have been cut short.
table::ScalarPtr PartitionInPath(const std::string& path, const table::Field& column) {
  constexpr std::size_t kLongestWhole = 96;
  const std::string name = Str("/{}=", arrow::util::UriEscape(column.physical_name));
  const std::size_t at = path.rfind(name);
  if (at == std::string::npos) return nullptr;
  const std::size_t begin = at + name.size();
  const std::string text = path.substr(begin, path.find('/', begin) - begin);
  if (text == "__HIVE_DEFAULT_PARTITION__") return arrow::MakeNullScalar(column.type);
  if (text.size() > kLongestWhole) return nullptr;
  const ArrayPtr value = table::Repeat(arrow::StringScalar(arrow::util::UriUnescape(text)), 1);
  return Ok(types::ParseText(value, column.type, {})->GetScalar(0));
}

table::ScalarPtr PartitionOfFile(const table::Definition& table, const SearchedFile& file,
                                 const table::Field& column) {
  const bool is_recorded = file.record && (file.is_live || !file.record->partition_values.empty());
  return is_recorded ? file.record->PartitionValue(column, table.path())
                     : PartitionInPath(file.path, column);
}

// Gives some of a table's columns from one Parquet file.
class ColumnReader {
 public:
  ColumnReader(const table::Definition& table, const SearchedFile& file, const RowFilter& filter)
      : reader_(file.path), stored_(reader_, file.path, table.column_mapping(), file.record.get()) {
    arrow::FieldVector fields = reader_.schema()->fields();
    const auto has_columns = [&] {
      return std::ranges::any_of(table.columns(), [&](const table::Field& column) {
        return stored_.Find(fields, column).has_value();
      });
    };
    const bool is_position_delete =
        !file.is_live && !has_columns() && reader_.schema()->GetFieldByName("pos");
    if (const int row = reader_.schema()->GetFieldIndex(kDeletedRowField);
        is_position_delete && row >= 0) {
      fields = reader_.schema()->field(row)->type()->fields();
      read_ = {row};
      is_nested_ = true;
    }
    const std::vector<std::string> required = filter.required_columns();
    for (const std::string& name : filter.columns()) {
      const auto at = FindName(table.column_names(), name);
      if (!at) continue;
      Column& column = columns_.emplace_back(Column{&table.columns()[*at]});
      if (table.IsPartitionColumn(*at)) {
        column.constant = PartitionOfFile(table, file, *column.field);
      } else if (column.position = stored_.Find(fields, *column.field);
                 column.position && !is_nested_) {
        read_.push_back(std::exchange(*column.position, static_cast<int>(read_.size())));
      }
      const bool is_absent = !column.position && !column.constant &&
                             !(file.record && file.record->Constant(*column.field));
      lacks_key_ |= is_absent && !file.is_live && !is_position_delete && Contains(required, name);
    }
  }

  bool lacks_key() const { return lacks_key_; }

  void Read(const types::BatchVisitor& visit) const {
    if (columns_.empty()) return;
    reader_.ReadAll(read_, [&](const BatchPtr& batch, RowId first) {
      const std::int64_t rows = batch->num_rows();
      const arrow::ArrayVector stored =
          is_nested_ ? Ok(static_cast<const arrow::StructArray&>(*batch->column(0)).Flatten())
                     : batch->columns();
      arrow::FieldVector fields;
      arrow::ArrayVector arrays;
      for (const auto& [field, position, constant] : columns_) {
        arrays.push_back(position   ? stored_.Present(stored[*position], *field)
                         : constant ? table::Repeat(*constant, rows)
                                    : stored_.Absent(*field, rows));
        fields.push_back(arrow::field(field->name, arrays.back()->type()));
      }
      if (rows > 0) visit(arrow::RecordBatch::Make(arrow::schema(fields), rows, arrays), first);
    });
  }

 private:
  struct Column {
    const table::Field* field = nullptr;
    std::optional<int> position;  // Among the columns that are read.
    table::ScalarPtr constant;
  };

  format::ParquetReader reader_;
  table::StoredColumns stored_;
  std::vector<Column> columns_;
  std::vector<int> read_;
  bool is_nested_ = false;
  bool lacks_key_ = false;
};

}  // namespace

FileMatch FileSearch::Read(const table::Definition& table, const SearchedFile& file) const {
  FileMatch match;
  try {
    const ColumnReader reader(table, file, filter_);
    match.is_unsearchable = reader.lacks_key();
    reader.Read([&](const BatchPtr& batch, RowId first) {
      context_.CheckCancelled();
      match.rows.Add(Map(filter_.Match(batch), [&](std::int32_t row) { return first + row; }));
      match.has_stray_key |= !match.holds() && filter_.IsInDictionary(batch);
    });
  } catch (const Error& error) {
    // A failure to reach a file says nothing of it.
    if (file.is_live || error.kind() == ErrorKind::kIo || error.kind() == ErrorKind::kCancelled)
      throw;
    match.is_unsearchable = error.kind() != ErrorKind::kNotFound;
  }
  return match;
}

std::vector<FileMatch> FileSearch::Search(const table::Definition& table,
                                          std::span<const SearchedFile> files) {
  std::vector<FileMatch> matches(files.size());
  if (filter_.columns().empty()) return matches;
  Progress progress(context_, "searching files", std::ssize(files));
  ParallelFor(context_, files.size(), [&](std::size_t i, std::size_t /*worker*/) {
    const auto known = known_.find(files[i].path);
    matches[i] = known != known_.end() ? known->second : Read(table, files[i]);
    progress.Add(1);
  });
  // One that cannot be read may still be being written.
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (!matches[i].is_unsearchable) known_.try_emplace(files[i].path, matches[i]);
  }
  return matches;
}

std::vector<FileMatch> FileSearch::Search(const table::Definition& table,
                                          std::span<const table::FilePtr> files) {
  return Search(table, Map(files, [&](const table::FilePtr& file) {
                  return SearchedFile{file->Locate(table.path()), file, true};
                }));
}

RowSet FileSearch::FindLiveRows(const table::TableSource& source) {
  const std::vector<FileMatch> matches = Search(*source.definition(), source.data_files());
  RowSet rows(source.size());
  for (std::size_t i = 0; i < matches.size(); ++i) {
    if (matches[i].rows.empty()) continue;
    // Row numbers that follow from a wrong count would be those of other rows.
    if (!matches[i].rows.AllBelow(source.files()[i].rows))
      table::ThrowDamaged(source.files()[i].name, "it has more rows than the table records");
    matches[i].rows.Without(source.DeletedRows(i)).AddTo(rows, source.files()[i].first);
  }
  return rows;
}

}  // namespace lakekey::apply
