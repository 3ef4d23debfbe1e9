#pragma once

#include <span>
#include <vector>

#include "iceberg/definition.h"

namespace lakekey::iceberg {

/// FileCodec::WriteDeletes: one Puffin file of deletion vectors in format version 3, and before
/// that a position delete file for each data file. Either takes the place of the file's earlier
/// ones.
std::vector<table::FilePtr> WriteDeleteFiles(const Definition& table,
                                             std::span<const table::FileDeletes> files,
                                             table::Staging& staging);

}  // namespace lakekey::iceberg
