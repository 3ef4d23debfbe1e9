#pragma once

#include <span>

#include "iceberg/manifest.h"

namespace lakekey::iceberg {

/// Fills in what a manifest says of a Parquet file's rows and columns, as far as the table's
/// metrics modes allow. `columns` have the ids that the file has.
void RecordMetrics(const table::Definition& table, std::span<const table::Field> columns,
                   const parquet::FileMetaData& footer, Entry& entry);

}  // namespace lakekey::iceberg
