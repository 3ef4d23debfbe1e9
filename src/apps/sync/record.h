#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "apps/sync/connection.h"
#include "lakekey/options.h"

namespace lakekey::sync {

/// A target's row in _lakekey_sync. It commits with the data, which makes a sync idempotent.
struct Record {
  std::string source;
  std::optional<std::int64_t> version;
  std::int64_t rows = 0;
  std::int64_t null_key_rows = 0;

  std::string source_id;  ///< The id of a Delta source.
  std::string files;      ///< A hash that tells the version from another of the same number.
  std::vector<std::string> key;
  Rule rule;
  bool is_declared = false;  ///< The key and the rule are the source's, which may change them.
  std::vector<std::string> except;
  bool replace_nul = false;
  std::vector<std::string> columns;  ///< The target's columns that lakekey fills.
  bool by_position = false;          ///< As Winners::by_position, for any key.
  std::string storage;               ///< The target's relfilenode, which TRUNCATE changes.
};

inline constexpr const char* kRecordTable = "_lakekey_sync";

/// `schema` and `table` are quoted for SQL. The table must exist.
std::optional<Record> ReadRecord(Connection& connection, const std::string& schema,
                                 const std::string& table);
void WriteRecord(Connection& connection, const std::string& schema, const std::string& table,
                 const Record& record);

}  // namespace lakekey::sync
