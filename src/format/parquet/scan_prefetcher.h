#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <vector>

#include "base/context.h"
#include "format/parquet/reader.h"
#include "types/row_source.h"

namespace lakekey::format {

/// Whether so few of a part's rows are wanted that most of its pages need not be read.
inline bool IsSparse(std::int64_t wanted, std::int64_t rows) {
  constexpr std::int64_t kRowsPerPage = 1024;
  return wanted * kRowsPerPage < rows;
}

/// Keeps a scan of remote Parquet files fetching the parts that its threads will come to next.
class ScanPrefetcher {
 public:
  using Use = std::function<void(const ParquetReader& reader, std::span<const int> fields)>;

  /// `open` shows a file's reader, and the scan's fields in it, to a Use. `bytes` gives its size.
  ScanPrefetcher(const Context& context, const types::RowSource& source, std::size_t columns,
                 std::function<std::int64_t(std::size_t file)> bytes,
                 std::function<void(std::size_t file, const Use& use)> open);

  /// See Scan::ReadAhead.
  void From(std::size_t part, const RowSet& wanted);

 private:
  void Announce(const types::Part& part, const RowSet& wanted) const;

  const Context& context_;
  const types::RowSource& source_;
  double share_;  // The fraction of the columns that the scan reads.
  std::function<std::int64_t(std::size_t)> bytes_;
  std::function<void(std::size_t, const Use&)> open_;
  std::mutex mutex_;
  std::vector<bool> announced_;
};

}  // namespace lakekey::format
