#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "types/arrow_fwd.h"

namespace parquet {
class FileMetaData;
}

namespace lakekey::delta {

/// Which leaves of a data file get statistics.
struct IndexedColumns {
  std::size_t first_leaves = 0;
  /// For each of the file's leading columns: whether it is indexed even past `first_leaves`.
  /// Later columns never are.
  std::vector<bool> always;
};

/// Makes the statistics of one data file. Bounds come from its footer, and so cost no extra pass.
class FileStatistics {
 public:
  FileStatistics(SchemaPtr stored_schema, IndexedColumns indexed);

  std::string ToJson(const parquet::FileMetaData& footer) const;

 private:
  struct Sections;
  void Describe(const arrow::Field& field, const parquet::FileMetaData& footer, bool always,
                std::size_t& position, int& leaf, Sections& sections) const;

  SchemaPtr schema_;
  IndexedColumns indexed_;
};

/// The statistics of a file of `rows` rows once some are deleted, so its bounds may be loose.
std::string LooseStatistics(std::string_view stats, std::int64_t rows);

}  // namespace lakekey::delta
