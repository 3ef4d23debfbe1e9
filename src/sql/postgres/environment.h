#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sql/postgres/types.h"
#include "sql/postgres/value.h"

namespace lakekey::sql::postgres {

struct Conversions;
struct Environment;
struct Function;

struct TableColumn {
  std::string name;
  Type type;
  std::string in_duckdb;  ///< Its name there, if that is another.
  /// If DuckDB does not hold it as `type`: makes the value from SQL for the column.
  std::function<Value(const std::string& sql, Environment&)> read;
  bool is_hidden = false;  ///< A system column, which * leaves out.
};

struct Table {
  std::string schema;
  std::string name;
  /// A FROM item without an alias: a quoted name, or a query in parentheses.
  std::string sql;
  std::vector<TableColumn> columns;
  /// The positions of the columns of its primary key, if it has one. Called only when a query
  /// selects a column that it neither groups nor aggregates.
  std::function<std::vector<int>()> primary_key;
  bool is_of_catalog = false;
};

/// The functions and types of pg_catalog that tell of the server. Their builders get it back
/// through Environment::catalog.
class SystemCatalog {
 public:
  virtual ~SystemCatalog() = default;
  /// The same table in every call and for every instance.
  virtual std::span<const Function> Functions() const = 0;
  /// For the kinds from kChar to kVoid.
  virtual const Conversions& Types() const = 0;
};

struct Parameter {
  Type type;  ///< kUnknown if the query is to decide.
  /// Postgres's text for the value. Nothing for NULL, and while a query is only described.
  std::optional<std::string> text;
};

/// What a translation may depend on. It is written into the SQL as constants.
struct Environment {
  std::string time_zone = "UTC";
  std::string user;
  std::string database;
  std::vector<std::string> search_path;
  /// In microseconds since 1970. Whoever uses one sets `reads_clock`.
  std::int64_t transaction_start = 0;
  std::int64_t statement_start = 0;
  /// A query that names more than these gets more, of no type and NULL.
  std::vector<Parameter> parameters;

  /// Gets one to three names, exact in their case, and the number of AT (VERSION => n). Throws if
  /// there is no such table. The translator appends the AT clause itself.
  std::function<Table(const std::vector<std::string>& name, std::optional<std::int64_t> version)>
      find_table;
  SystemCatalog* catalog = nullptr;

  // The translation sets these.
  bool reads_clock = false;   ///< Or anything else that may differ the next time.
  bool uses_catalog = false;  ///< The SQL names something that only the catalog's database has.
};

}  // namespace lakekey::sql::postgres
