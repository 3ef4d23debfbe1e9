#pragma once

// What Parquet and ORC share: files whose footers give their schemas and row counts, read as one
// source whose columns are united by name. A column whose types differ takes the narrowest type
// that holds them all.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "format/file_format.h"
#include "types/row_source.h"

namespace lakekey::format {

inline constexpr int kAbsent = -1;

struct ColumnarFile {
  NamedInput input;
  std::int64_t size = 0;
  SchemaPtr schema;
  std::vector<std::int64_t> part_rows;  ///< The rows of each row group or stripe.
  std::vector<int> field_of_column;     ///< For each column, its place in `schema` or kAbsent.

  /// Throws if the file has changed size since its footer was read.
  std::shared_ptr<storage::InputFile> Reopen() const;
};

class ColumnarSource : public types::RowSource {
 public:
  const ColumnarFile& file(std::size_t index) const { return inputs_[index]; }

 protected:
  /// Sets a file's `schema` and `part_rows`. Calls run in parallel.
  using ReadFooter = std::function<void(
      std::size_t index, const std::shared_ptr<storage::InputFile>& opened, ColumnarFile& file)>;

  void ReadFooters(const Context& context, std::string name, std::vector<NamedInput> inputs,
                   Format format, const ReadFooter& read_footer);

 private:
  friend class ColumnarScan;

  /// Adds a file's columns, and returns its field_of_column so far.
  std::vector<int> AddColumns(const arrow::Schema& schema, const std::string& file_name);
  void Widen(std::size_t column, const arrow::Field& field, const std::string& file_name);
  /// A column's field, with `type` if that is set. It must be, where no type holds every file's.
  FieldPtr FieldAs(std::size_t column, const TypePtr& type) const;

  std::vector<ColumnarFile> inputs_;
  std::vector<FieldPtr> fields_;
  std::map<std::size_t, std::string> type_conflicts_;  // By column.
  bool has_one_schema_ = true;
};

class ColumnarScan : public types::Scan {
 public:
  /// The schema keeps the first file's metadata if all files have the same fields.
  ColumnarScan(const ColumnarSource& source, const std::vector<types::Column>& columns);

  const SchemaPtr& schema() const override { return schema_; }

 protected:
  /// The positions, in a file's schema, of the scan's columns that the file has.
  std::vector<int> FieldsIn(std::size_t file) const;
  /// Converts the values of FieldsIn(file) to the scan's schema, with NULL for the other columns.
  /// `row_at` maps a position in the batch to its row, for errors.
  BatchPtr Conform(std::size_t file, const std::vector<ArrayPtr>& stored, std::int64_t rows,
                   const std::function<RowId(std::int64_t)>& row_at) const;

  const ColumnarSource& source_;

 private:
  std::vector<std::size_t> columns_;
  SchemaPtr schema_;
};

/// Each row group or stripe is a part. A column that a file lacks is NULL there.
std::unique_ptr<types::RowSource> OpenParquet(const Context& context, std::string name,
                                              std::vector<NamedInput> files);
std::unique_ptr<types::RowSource> OpenOrc(const Context& context, std::string name,
                                          std::vector<NamedInput> files);

/// Whether a file ends as ORC does. Text can start with the letters ORC, but does not end so.
bool HasOrcPostscript(const storage::InputFile& file);

}  // namespace lakekey::format
