#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "apps/server/pgwire/queries.h"
#include "apps/server/pgwire/rows.h"
#include "apps/server/pgwire/settings.h"
#include "apps/server/pgwire/tokens.h"
#include "apps/server/pgwire/transaction.h"

namespace lakekey::serve {

struct Outcome {
  std::string tag;  ///< Without the number of rows.
  std::shared_ptr<Rows> rows;
  std::int64_t max_rows = std::numeric_limits<std::int64_t>::max();  ///< Of a FETCH.
};

struct Prepared {
  Tokens statement;
  std::vector<Oid> types;  ///< Of the parameters.
  std::vector<Oid>
      described_types;  ///< The types of the columns, as the client was last told them.
};

/// A statement with its values, or a cursor.
struct Portal {
  Tokens statement;
  Formats formats;
  std::shared_ptr<Prepared> undescribed;  ///< What it came from, until it has been described.
  std::optional<Outcome> outcome;         ///< Once it has run.
  bool is_held = false;                   ///< The cursor outlives its transaction.
};

bool GivesRows(const Tokens& statement);

/// Runs one connection's statements, and keeps what they leave behind. Borrows its arguments.
class Statements {
 public:
  Statements(Settings& settings, Queries& queries)
      : settings_(settings), queries_(queries), transaction_(settings) {}

  Outcome Run(const Tokens& statement);
  /// Of a statement that gives rows, without running it.
  std::vector<Column> Columns(const Tokens& statement);

  void Fail() { transaction_.Fail(); }
  /// Ends an implicit transaction, and returns the status for ReadyForQuery.
  char EndImplicitTransaction();

  /// Only what has no name is replaced.
  void Add(const std::string& name, Prepared prepared);
  void Add(const std::string& name, Portal portal);
  std::shared_ptr<Prepared> FindPrepared(const std::string& name) const;
  std::shared_ptr<Portal> FindPortal(const std::string& name) const;
  void DropPrepared(const std::string& name) { prepared_.erase(name); }
  void DropPortal(const std::string& name) { portals_.erase(name); }

 private:
  Outcome Set(Cursor& words);
  Outcome Show(Cursor& words) const;
  Outcome Declare(Cursor& words, const Tokens& statement);
  Outcome Fetch(Cursor& words) const;
  std::optional<Outcome> Discard(Cursor& words);
  void DropUnheld();

  Settings& settings_;
  Queries& queries_;
  Transaction transaction_;
  std::map<std::string, std::shared_ptr<Prepared>> prepared_;
  std::map<std::string, std::shared_ptr<Portal>> portals_;
};

}  // namespace lakekey::serve
