#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "format/avro/cursor.h"
#include "types/arrow_fwd.h"

namespace lakekey::format::avro {

/// The columns of a Schema::row. Every field is nullable, and has its id as Parquet's fields do.
SchemaPtr ToArrow(const Node& row);

/// Decodes records into Arrow arrays, and skips the fields that are not wanted.
class BatchDecoder {
 public:
  /// `columns` are distinct positions in ToArrow(schema.row()). It borrows the schema.
  BatchDecoder(const Schema& schema, std::span<const int> columns);
  ~BatchDecoder();

  /// Reads one record. After a DecodeError the decoder cannot be used.
  void Append(Cursor& cursor);
  std::int64_t rows() const { return rows_; }
  /// Whether the rows take a few megabytes.
  bool IsFull() const;
  /// Takes the rows, as an array for each of `columns`.
  std::vector<ArrayPtr> Finish();

 private:
  struct Columns;

  const Node& row_;
  std::unique_ptr<Columns> columns_;
  std::int64_t rows_ = 0;
  std::int64_t bytes_ = 0;
};

}  // namespace lakekey::format::avro
