#pragma once

#include <cstdint>

#include "iceberg/manifest.h"

namespace lakekey::iceberg {

/// What an entry's statistics and partition say of one primitive field.
struct ColumnFacts {
  Value lower;  ///< NULL if it is unknown, as when the field may have a NaN.
  Value upper;
  bool has_no_nulls = false;
  bool has_only_nulls = false;

  static ColumnFacts Of(const Entry& entry, const PartitionSpec& spec, const table::Field& field);

  /// Whether the two may share a value, which may be NULL.
  bool MayOverlap(const ColumnFacts& other, const arrow::DataType& type) const;
};

}  // namespace lakekey::iceberg
