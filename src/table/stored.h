#pragma once

// Arrays as data files hold them, and as the table's schema presents them.

#include <optional>
#include <string>
#include <vector>
#include "table/data_file.h"
#include "table/schema.h"

namespace lakekey::format {
class ParquetReader;
}

namespace lakekey::table {

/// Finds a table's columns in one data file, and gives them the table's names and types.
class StoredColumns {
 public:
  /// `record`, which it borrows, supplies the constants of Absent.
  StoredColumns(const format::ParquetReader& file, std::string path, ColumnMapping mapping,
                const DataFile* record = nullptr);

  /// The position of the field among `stored`, unless the file was written without it.
  std::optional<int> Find(const std::vector<FieldPtr>& stored, const Field& field) const;
  /// A dictionary array of the right values stays as it is.
  ArrayPtr Present(const ArrayPtr& stored, const Field& field) const;
  /// The values of a field that the file was written without.
  ArrayPtr Absent(const Field& field, std::int64_t rows) const;
  /// Whether, at every depth, the stored members are the field's own, in its order.
  bool HasSameMembers(const arrow::DataType& stored, const Field& field) const;

 private:
  ArrayPtr PresentLeaf(const ArrayPtr& stored, const Field& field) const;
  ArrayPtr PresentStruct(const ArrayPtr& stored, const Field& field) const;
  ArrayPtr PresentItems(const ArrayPtr& stored, const Field& field) const;
  [[noreturn]] void ThrowMismatch(const arrow::Array& stored, const Field& field) const;

  std::string path_;
  ColumnMapping mapping_;
  const DataFile* record_;
};

/// An array of one value, which may be of an extension type.
ArrayPtr Repeat(const arrow::Scalar& value, std::int64_t rows);

/// An array of the field's type as `stored_type`, which is ToStored's. No values are copied.
ArrayPtr Store(const ArrayPtr& array, const Field& field, const TypePtr& stored_type);

}  // namespace lakekey::table
