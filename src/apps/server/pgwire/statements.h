#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "apps/server/pgwire/queries.h"

namespace lakekey::serve {

struct Outcome {
  std::string tag;  ///< Without the number of rows.
  std::shared_ptr<Rows> rows;
  std::int64_t max_rows = std::numeric_limits<std::int64_t>::max();  ///< Of a FETCH.
};

struct Prepared {
  Tokens statement;
  std::vector<Oid> types;            ///< Of the parameters.
  std::vector<Oid> described_types;  ///< Of the columns, as the client was last told them.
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

/// Nothing is written, so a transaction only bounds the life of cursors and settings.
class Transaction {
 public:
  explicit Transaction(Settings& settings) : settings_(settings) {}

  bool is_open() const { return !savepoints_.empty(); }
  char status() const { return has_failed_ ? 'E' : is_open() ? 'T' : 'I'; }
  void Fail() { has_failed_ = is_open(); }

  /// Carries out BEGIN, COMMIT and their like, and returns the tag. For any other statement it
  /// gives nothing, or throws a PgError if the transaction has failed.
  std::optional<std::string> Control(Cursor& words);
  void Set(const std::string& name, const std::optional<std::string>& value, bool is_local);

 private:
  /// The beginning, or a savepoint.
  struct Savepoint {
    std::string name;
    std::vector<Settings::Setting> settings;
  };

  std::string End(bool commits);
  std::vector<Savepoint>::iterator FindSavepoint(Cursor& words);
  void RequireOpen() const;

  Settings& settings_;
  std::vector<Savepoint> savepoints_;
  std::map<std::string, std::string> after_commit_;  // The values that SET LOCAL has covered.
  bool has_failed_ = false;
};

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

  /// Only the unnamed statement or portal can be replaced.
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
  /// Runs DISCARD, RESET, DEALLOCATE or CLOSE, and returns the tag. Nothing for other statements.
  std::optional<std::string> Discard(Cursor& words);
  void DropUnheld();

  Settings& settings_;
  Queries& queries_;
  Transaction transaction_;
  std::map<std::string, std::shared_ptr<Prepared>> prepared_;
  std::map<std::string, std::shared_ptr<Portal>> portals_;
};

}  // namespace lakekey::serve
