#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "sql/spark/tokens.h"
#include "types/arrow_fwd.h"

/// Databricks SQL to DuckDB SQL that gives Spark's answer, with Spark's column names and types.
/// What an operator means depends on the types of its operands, so names are resolved here. The
/// result needs no settings or macros. Every call throws DialectError, at a position in its text.
namespace lakekey::sql::spark {

/// The parts of "table", "schema.table" or "catalog.schema.table", without quotes.
using QualifiedName = std::vector<std::string>;

/// The columns of a table or view, or null if there is none of that name.
using Catalog = std::function<SchemaPtr(const QualifiedName& name)>;

struct TableUse {
  QualifiedName name;
  Position position;
};

/// The tables and views that one query names, in order and with repeats. Names that its WITH
/// clauses define are left out. This checks the syntax and needs no catalog.
std::vector<TableUse> TablesIn(std::string_view query);

struct TranslatedQuery {
  std::string sql;  ///< Names each table as the source did.
  SchemaPtr columns;
  std::vector<std::string> warnings;  ///< For the user: where an estimate is not Spark's own.
};

/// One SELECT, WITH, VALUES or TABLE statement.
TranslatedQuery TranslateQuery(std::string_view query, const Catalog& catalog);

/// Columns that an expression can use, bare or as `alias.column`.
struct NamedColumns {
  std::string alias;  ///< May be empty.
  SchemaPtr columns;
};

struct TranslatedExpression {
  std::string sql;  ///< A column is "alias"."column", or "column" where the alias is empty.
  TypePtr type;
};

/// One expression over single rows: no aggregate, window or subquery. With `stored_as`, the value
/// is converted as an INSERT into a column of that type would convert it.
TranslatedExpression TranslateExpression(std::string_view expression,
                                         const std::vector<NamedColumns>& tables,
                                         const TypePtr& stored_as = {});

/// A type such as "DECIMAL(12,2)" or "ARRAY<STRUCT<a: INT>>", as a Delta table holds it.
TypePtr ParseType(std::string_view type);

}  // namespace lakekey::sql::spark
