#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sql/postgres/environment.h"

/// Translates PostgreSQL's queries into DuckDB SQL that gives the same answer, or refuses them.
namespace lakekey::sql::postgres {

struct ResultColumn {
  std::string name;
  /// DuckDB gives DuckDbName(type), unless Conversions::for_client says otherwise. So a NUMERIC is
  /// a DECIMAL that shows all of its places, or else Postgres's text.
  Type type;
  /// DuckDB gives a VARCHAR with Postgres's text instead: for records, the reg* types, int2vector,
  /// oidvector, and arrays of them.
  bool is_text = false;
};

struct TableUse {
  std::string schema;
  std::string name;
  std::optional<std::int64_t> version;
  bool is_of_catalog = false;
};

struct Translation {
  /// Its runtime functions must be registered: see runtime/registry.h. With no `columns`, it has
  /// one that the client is not to see.
  std::string sql;
  std::vector<ResultColumn> columns;
  std::vector<Type> parameters;
  std::vector<TableUse> tables;  ///< Each once.
  /// Whether the same text, environment and tables give the same rows again, at any time.
  bool is_deterministic = true;
  /// Whether the SQL holds the time, so that it cannot be used again.
  bool reads_clock = false;
  /// Whether it uses a table of the catalog, or set Environment::uses_catalog.
  bool uses_catalog = false;
};

/// One SELECT, VALUES, TABLE or WITH, perhaps with a semicolon. Throws PgError, with an offset in
/// `query` where there is one, and whatever Environment::find_table throws.
Translation Translate(std::string_view query, Environment environment);

/// A type as SQL spells it, such as "character varying(3)[]".
Type ParseType(std::string_view text);
/// The name as quote_ident gives it: bare unless it needs quotes.
std::string QuoteIdentifier(std::string_view name);

}  // namespace lakekey::sql::postgres
