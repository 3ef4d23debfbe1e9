#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

namespace lakekey::sql {

/// The row groups of Parquet files that DuckDB has read, as its log tells them.
class ReadLog {
 public:
  using RowGroups = std::map<std::string, std::set<std::size_t>>;  ///< By the file's path.

  /// The name of this log's storage in DuckDB.
  static constexpr const char* kStorage = "lakekey_reads";

  /// `database` is a duckdb_database, which this log must outlive.
  void Attach(void* database);
  /// The row groups read since the last call.
  RowGroups Take();

 private:
  void Note(std::string_view message);

  std::mutex mutex_;
  RowGroups read_;
};

}  // namespace lakekey::sql
