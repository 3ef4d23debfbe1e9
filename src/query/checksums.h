#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/context.h"
#include "sql/duckdb/read_log.h"

namespace lakekey::query {

/// Parquet files that DuckDB reads itself.
struct NativeFiles {
  std::set<std::string> paths;
  /// The files' name for each of the table's columns, or "" for a partition column.
  std::vector<std::string> columns;
};

/// DuckDB ignores page checksums, so the column chunks that it has read are verified before a
/// result is used. Each is verified once, unless its file changes.
class ChecksumVerifier {
 public:
  void StartQuery() { expected_.clear(); }
  /// Says that the running query depends on these of the table's columns.
  void Expect(std::shared_ptr<const NativeFiles> files, std::vector<bool> columns) {
    expected_.emplace_back(std::move(files), std::move(columns));
  }
  /// Throws kBadInput, naming the file, for a page that fails its checksum.
  void Verify(const Context& context, const sql::ReadLog::RowGroups& read);

 private:
  struct VerifiedChunks {
    std::pair<std::int64_t, std::int64_t> size_and_time;
    std::map<std::size_t, std::set<std::string>> columns;  // By row group.
  };

  std::vector<std::pair<std::shared_ptr<const NativeFiles>, std::vector<bool>>> expected_;
  std::map<std::string, VerifiedChunks> verified_;  // By path.
};

}  // namespace lakekey::query
