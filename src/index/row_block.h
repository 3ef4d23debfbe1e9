#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "types/arrow_fwd.h"

// A few rows as bytes, from which one row is restored without decoding the others.
// docs/key-index.md describes them.
namespace lakekey::index {

/// Whether every column has a type that a block can hold.
bool FitsRowBlocks(const arrow::Schema& schema);

/// Appends the block of rows [first, first + count) of a batch without dictionaries.
void PackRowBlock(const arrow::RecordBatch& batch, std::int64_t first, std::int64_t count,
                  std::string& out);

/// Makes batches of rows out of blocks.
class RowBlockReader {
 public:
  explicit RowBlockReader(SchemaPtr schema);
  ~RowBlockReader();

  /// Adds one of the `count` rows of a block, after which eight more bytes must be readable.
  /// Throws CorruptCache.
  void Add(std::string_view block, std::int64_t count, std::int64_t row);
  /// The rows that were added since the last call.
  BatchPtr Finish();

 private:
  class Column;

  SchemaPtr schema_;
  std::vector<std::unique_ptr<Column>> columns_;
};

}  // namespace lakekey::index
