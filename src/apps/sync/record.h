#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "apps/sync/connection.h"
#include "lakekey/options.h"

namespace lakekey::sync {

/// A synced table's row in its schema's _lakekey_sync, which commits together with its rows.
struct Record {
  std::string source;
  std::optional<std::int64_t> version;
  std::int64_t rows = 0;
  std::int64_t null_key_rows = 0;

  std::string source_id;  ///< Of a Delta table.
  std::string files;      ///< A hash that tells the version from another of the same number.
  std::vector<std::string> key;
  Rule rule;
  bool is_declared = false;  ///< The source gave both, and may change them.
  std::vector<std::string> except;
  bool replace_nul = false;
  std::vector<std::string> columns;  ///< Those of the table that lakekey fills.
  bool by_position = false;          ///< As Winners::by_position, for any key.
  std::string storage;               ///< The table's file in the server, which TRUNCATE changes.
};

inline constexpr const char* kRecordTable = "_lakekey_sync";

/// `schema` and `table` are as in SQL; the table exists.
std::optional<Record> ReadRecord(Connection& connection, const std::string& schema,
                                 const std::string& table);
void WriteRecord(Connection& connection, const std::string& schema, const std::string& table,
                 const Record& record);

}  // namespace lakekey::sync
