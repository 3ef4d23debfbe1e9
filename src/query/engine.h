#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/context.h"
#include "io/input.h"
#include "lakekey/sql.h"
#include "query/lake.h"
#include "sql/duckdb/duckdb.h"

namespace lakekey::query {

class LakeTable;

struct QueryResult {
  /// The rows in order, spilled past the memory limit. Repeated column names get a suffix.
  io::Input input;
  /// All but `rows`. The warnings have not been shown to anybody.
  QueryReport report;
};

/// Runs guarded queries over a lake, one at a time. Borrows the context and the lake.
/// A mistake in SQL is an sql::SqlError, and a refusal is kViolation.
class Engine {
 public:
  Engine(const Context& context, const Lake& lake, QueryOptions options = {});
  ~Engine();

  /// The name stands for the query from now on, before any table of the lake. The text is not
  /// looked at until a query uses it.
  void DefineView(const TableName& name, std::vector<std::string> columns, std::string sql);
  /// The name stands for these rows from now on: by default, the live ones. If they are all the
  /// live rows of a Delta table, its declared keys count.
  void DefineTable(const TableName& name, io::Input input, std::optional<RowSet> rows = {});

  /// For an engine that serves one call after another: the next call's options.
  void StartCall(QueryOptions options);
  /// Forgets all that the call has defined. False if DuckDB can no longer be used.
  bool EndCall();

  /// For parsing and printing SQL.
  sql::Connection& connection();
  /// Replaces Lake::Require as the way from a name to a table.
  void FindTablesWith(std::function<LakeEntry(const TableName&)> find);
  /// The latest version of a table, with whatever queries have proven of it.
  std::shared_ptr<LakeTable> Latest(const LakeEntry& entry);

  /// The columns that one SELECT would give. Reads no rows, and is not guarded.
  SchemaPtr Describe(const std::string& sql);
  /// Runs one SELECT, on the latest version of each table.
  QueryResult Query(const std::string& sql);
  /// What Query would find and rewrite, with refusals as warnings.
  QueryReport Explain(const std::string& sql);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace lakekey::query
