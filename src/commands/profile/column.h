#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/distinct_sketch.h"
#include "commands/profile/statistics.h"
#include "io/input.h"
#include "lakekey/profile.h"
#include "types/arrow_fwd.h"

namespace lakekey::profile {

/// Computes the statistics of `columns` over `rows`.
std::vector<ColumnProfile> ProfileColumns(const Context& context, const io::Input& input,
                                          const RowSet& rows, std::span<const std::string> columns,
                                          const Statistics& statistics);

/// The parameters of a ColumnAggregator.
struct ColumnJob {
  const Context& context;
  const Statistics& statistics;
  std::int64_t rows = 0;
  std::size_t parts = 0;
  bool decimal_means = true;  ///< The mean of decimals is a decimal, and not a double.
};

/// The statistics of one column. A statistic that was not requested may be missing.
struct ColumnStatistics {
  std::int64_t count = 0;
  std::int64_t distinct = 0;
  std::optional<DistinctSketch> sketch;
  std::optional<Cell> mean;
  std::optional<Cell> stddev;
  std::optional<Cell> min;
  std::optional<Cell> max;
  std::vector<Cell> percentiles;
};

/// Like ProfileColumns, but returns the raw statistics, whose sketches can be merged.
std::vector<ColumnStatistics> AggregateColumns(const Context& context, const io::Input& input,
                                               const RowSet& rows,
                                               std::span<const std::string> columns,
                                               const Statistics& statistics);

class ColumnAggregator {
 public:
  virtual ~ColumnAggregator() = default;

  /// Workers may call Add concurrently. A part's values arrive in order, from one worker.
  virtual void Add(const ArrayPtr& values, std::size_t part, std::size_t worker) = 0;
  virtual ColumnStatistics Finish() = 0;
};

/// Aggregates numbers and times of up to 128 bits. Returns null for other types.
std::unique_ptr<ColumnAggregator> MakeNumberAggregator(const ColumnJob& job, const TypePtr& type);
/// Aggregates any type, through the key encoding.
std::unique_ptr<ColumnAggregator> MakeEncodedAggregator(const ColumnJob& job, const TypePtr& type);

Cell CellAt(const arrow::Array& array, std::int64_t position);
/// The type of the values, whether or not they are dictionary or run-end encoded.
TypePtr ValueType(const TypePtr& type);
/// A short name such as "bigint", "decimal(12,2)" or "text".
std::string TypeName(const TypePtr& type);

}  // namespace lakekey::profile
