#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lakekey/dialect.h"
#include "lakekey/options.h"
#include "lakekey/report.h"

namespace lakekey {

/// What becomes of a query that duplicates would make wrong.
enum class OnFanout : std::uint8_t {
  kRefuse,
  kWarn,  ///< It runs as written, and the refusal becomes a warning.
  kFix,   ///< Duplicates are left out, and each value is counted once, at its own grain.
};

void DefineOnFanout(auto& set, OnFanout& action) {
  set.Choice("--on-fanout", "When duplicates would make the answer wrong. Default: refuse",
             {"refuse", "warn", "fix"}, action);
}
void DefineDialect(auto& set, Dialect& dialect) {
  set.Choice("--dialect", "The SQL that queries are in. Default: duckdb", {"duckdb", "databricks"},
             dialect);
}

/// A folder in which each table or data file goes by its name, and each subfolder is a schema.
struct LakeOptions {
  std::string path = ".";
  TextOptions text;
  /// Queries reach nothing outside the lake, not by a link either, and nothing is written to it.
  bool confined = false;
  /// Queries of a confined lake may read earlier versions, and so rows that have been deleted.
  bool allow_time_travel = false;
  /// If any, the only tables that exist, each as "name" or as "name(column,column)".
  std::vector<std::string> only;

  bool operator==(const LakeOptions&) const = default;

  /// For mcp and serve, which serve no folder by default.
  void DefineServed(auto& set) {
    path.clear();
    set.Path("--lake", "DIR", "The folder of tables, or a uc:// or iceberg:// schema. Required",
             path)
        .Required();
    set.List("--only", "TABLES", "Show only these, each as name or name(column,column)", only);
    set.Flag("--allow-time-travel", "Let queries read earlier versions, with their deleted rows",
             allow_time_travel);
  }
};

/// How queries are read, judged and bounded.
struct QueryOptions {
  Dialect dialect = Dialect::kDuckDb;
  OnFanout on_fanout = OnFanout::kRefuse;
  bool strict = false;                     ///< Refuse also what the guard cannot show to be safe.
  std::optional<std::int64_t> max_rows;    ///< The rest of a result is left out.
  std::chrono::milliseconds timeout = {};  ///< For each query; then kLimit. 0: none.
};

struct SqlOptions {
  /// Queries and CREATE VIEW statements, divided by semicolons.
  std::string sql;
  LakeOptions lake;
  std::vector<std::pair<std::string, ArrowArrayStream*>> tables;  ///< The call releases them.
  QueryOptions query;
  bool explain = false;
  std::optional<Output> output;  ///< Takes the last query's rows, which the report then lacks.
  Resources resources;

  void Define(auto& set) {
    set.Argument("QUERY", "SQL, or a file of it. Default: stdin", sql).Optional();
    set.Path("--lake", "DIR", "The folder of tables, or a uc:// or iceberg:// schema. Default: .",
             lake.path);
    set.Streams("tables", "Rows that go by these names, before any table of the lake", tables);
    DefineOnFanout(set, query.on_fanout);
    set.Flag("--strict", "Also refuse what cannot be shown to be safe", query.strict);
    DefineDialect(set, query.dialect);
    set.Flag("--explain", "Show the joins, their proofs and the rewrites, and run nothing",
             explain);
    set.Count("--max-rows", "Leave out the rest of a result. Default on a terminal: 200",
              query.max_rows);
    set.Duration("--timeout", "Stop a query that takes longer, such as 30s", query.timeout);
    DefineOptionalOutput(set, output);
    set.Section("Text files");
    lake.text.Define(set);
  }
};

struct JoinReport {
  std::string join;         ///< "sales s JOIN country c ON s.country_id = c.id".
  std::string cardinality;  ///< "one-to-one", "many-to-one", "one-to-many" or "many-to-many".
  std::string proof;
};

/// Something that the guard found in a query.
struct GuardFinding {
  /// "refusal", "warning" (a refusal if the options are strict) or "note".
  std::string level;
  /// "fan_out", "overlap", "versions", "false_key", "repeated_key", "many_to_many" or "unanalysed".
  std::string kind;
  std::string message;
};

/// What a query read of one table.
struct ScanReport {
  std::string table;
  std::optional<std::int64_t> version;  ///< Of a table.
  std::int64_t files = 0;
  std::int64_t files_read = 0;
};

struct QueryReport {
  std::vector<std::string> columns;
  std::vector<std::string> types;  ///< As DuckDB names them.
  std::vector<std::vector<Cell>> rows;
  std::int64_t row_count = 0;
  bool truncated = false;  ///< By `max_rows`.
  std::vector<std::string> warnings;
  std::vector<GuardFinding> findings;    ///< Each is also among the warnings.
  std::int64_t probes = 0;               ///< How many queries the guard ran to count rows.
  std::optional<std::string> fixed_sql;  ///< The query as OnFanout::kFix has rewritten it.
  std::vector<std::string> rewrites;
  std::vector<JoinReport> joins;  ///< Only when explaining.
  std::vector<ScanReport> scans;
};

struct SqlReport {
  std::vector<QueryReport> queries;  ///< At least one.
  std::int64_t bytes_written = 0;
  std::optional<std::int64_t> version;  ///< Of the table written.
};

/// Runs SQL over a lake, in which each query sees one version of each table. A query that
/// duplicates would make wrong is kViolation.
SqlReport Sql(const SqlOptions& options);

std::string ToJson(const QueryReport& report);
/// The last query's fields, with the others under "earlier".
std::string ToJson(const SqlReport& report);

}  // namespace lakekey
