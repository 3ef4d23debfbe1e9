#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "delta/definition.h"

namespace parquet {
class FileMetaData;
}

namespace lakekey::delta {

/// The statistics of a new data file. Bounds come from its footer, and so cost no extra pass.
std::string FileStatistics(const Definition& table, const arrow::Schema& stored,
                           const parquet::FileMetaData& footer);

/// The statistics of a file of `rows` rows once some are deleted, so its bounds may be loose.
std::string LooseStatistics(std::string_view stats, std::int64_t rows);

}  // namespace lakekey::delta
