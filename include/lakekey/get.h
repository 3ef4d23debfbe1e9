#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakekey/keys.h"
#include "lakekey/options.h"
#include "lakekey/report.h"

namespace lakekey {

struct GetOptions {
  std::string table;
  Keys keys;
  std::vector<std::string> columns;  ///< Columns or SQL expressions. Default: all columns.
  std::optional<std::int64_t> version;
  Output output = {.path = "-"};
  Resources resources;

  void Define(auto& set) {
    DefineTableArgument(set, table);
    keys.Define(set);
    set.List("--columns", "COLS", "Only these columns, in this order", columns);
    set.Count("--version", "Read this version of the table", version);
    output.Define(set);
    keys.DefineInput(set);
  }
};

struct GetReport {
  std::vector<std::string> key;
  std::int64_t found = 0;    ///< Distinct keys that have a row.
  std::int64_t missing = 0;  ///< Distinct keys that have none.
  std::int64_t rows = 0;
  std::vector<std::vector<Cell>> missing_keys;  ///< The first few.
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
  std::int64_t version = 0;  ///< The one that was read.
};

/// Writes the rows that have the keys. A missing key is in the report, and is no Error. Up to
/// 10,000 rows come in the order of the keys, and more in the table's.
GetReport Get(const GetOptions& options);

std::string ToJson(const GetReport& report);

}  // namespace lakekey
