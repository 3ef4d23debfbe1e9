#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "query/workspace.h"

namespace lakekey::query {

class TableSubset;

/// Copies small tables into DuckDB's memory once they have been read often enough to repay it. For
/// a small query, finding and opening Parquet files costs more than reading their rows, and makes
/// DuckDB plan it twice.
class TableCopies {
 public:
  explicit TableCopies(Workspace& workspace) : workspace_(workspace) {}

  /// Says that a query has read `rows` through the view main.`view`, which may then be pointed at a
  /// copy. Call it between queries. If no copy can be made, the view stays as it is.
  void CountUse(const std::string& view, TableSubset& rows);

 private:
  struct Use {
    std::string rows;  // The name of their view, which no other rows ever have.
    std::int64_t count = 0;
    std::string copy;
    std::int64_t bytes = 0;
  };

  void Copy(const std::string& view, TableSubset& rows, Use& use);
  void Drop(Use& use);

  Workspace& workspace_;
  std::map<std::string, Use> uses_;  // By the view.
  std::int64_t bytes_ = 0;
};

}  // namespace lakekey::query
