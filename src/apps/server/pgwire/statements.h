#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "apps/server/pgwire/copy.h"
#include "apps/server/pgwire/queries.h"
#include "apps/server/pgwire/transaction.h"

namespace lakekey::serve {

struct Outcome {
  std::string tag;  ///< Without the number of rows.
  std::shared_ptr<Rows> rows;
  std::int64_t max_rows = std::numeric_limits<std::int64_t>::max();  ///< Of a FETCH.
  std::optional<CopyFormat> copy;
};

struct Prepared {
  Statement statement;
  Parameters parameters;                      ///< Without values.
  std::vector<std::int32_t> described_types;  ///< Of the columns, as the client was last told them.
};

/// A statement with its values, or a cursor.
struct Portal {
  std::shared_ptr<Prepared> prepared;  ///< Null for a cursor.
  Parameters parameters;
  Formats formats;
  bool is_described = false;
  std::optional<Outcome> outcome;  ///< Once it has run.
  bool is_held = false;            ///< The cursor outlives its transaction.
};

/// Whether it is answered with a RowDescription.
bool GivesRows(const Statement& statement);

/// Runs one connection's statements, and keeps what they leave behind. Borrows its arguments.
class Statements {
 public:
  Statements(Settings& settings, Transaction& transaction, Queries& queries)
      : settings_(settings), transaction_(transaction), queries_(queries) {}

  /// Checks the statement's query, if it has one, and gives each parameter a type.
  Prepared Prepare(Statement statement, Parameters parameters);
  /// Of a statement that gives rows, without running it.
  std::vector<Column> Columns(const Prepared& prepared);
  Outcome Run(const Statement& statement, const Parameters& parameters);

  /// Ends an implicit transaction, and returns the status for ReadyForQuery.
  char Sync();
  /// The session's time zone.
  const Zone& zone() const;

  /// Only the unnamed statement or portal can be replaced.
  void Add(const std::string& name, Prepared prepared);
  void Add(const std::string& name, Portal portal);
  std::shared_ptr<Prepared> FindPrepared(const std::string& name) const;
  std::shared_ptr<Portal> FindPortal(const std::string& name) const;
  void DropPrepared(const std::string& name) { prepared_.erase(name); }
  void DropPortal(const std::string& name) { portals_.erase(name); }

 private:
  Outcome Dispatch(Cursor& words, const Parameters& parameters);
  /// The rest of the statement as a query, which may be that of an EXECUTE. Anything else is a
  /// PgError.
  Query TakeQuery(Cursor& words, const Parameters& parameters);
  std::optional<std::string> Evaluate(Cursor& words, const sql::postgres::Type& type,
                                      const Parameters& parameters);
  Outcome Show(Cursor& words);
  Outcome PrepareByName(Cursor& words);
  Outcome Declare(Cursor& words, const Parameters& parameters);
  Outcome Fetch(Cursor& words);
  /// Runs DISCARD, DEALLOCATE or CLOSE, and returns the tag. Nothing for other statements.
  std::optional<std::string> Discard(Cursor& words);
  void DropUnheld();

  Settings& settings_;
  Transaction& transaction_;
  Queries& queries_;
  std::map<std::string, std::shared_ptr<Prepared>> prepared_;
  std::map<std::string, std::shared_ptr<Portal>> portals_;
};

}  // namespace lakekey::serve
