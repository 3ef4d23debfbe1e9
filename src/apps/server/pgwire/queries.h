#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "apps/server/pgwire/admission.h"
#include "apps/server/pgwire/catalog/pg_catalog.h"
#include "apps/server/pgwire/log.h"
#include "apps/server/pgwire/open_tables.h"
#include "apps/server/pgwire/query_watchdog.h"
#include "apps/server/pgwire/result_cache.h"
#include "apps/server/pgwire/rows.h"
#include "query/redactor.h"

namespace lakekey::serve {

using Parameters = std::vector<sql::postgres::Parameter>;

struct Query {
  std::string_view statement;  ///< The whole of what the client sent, for the log.
  std::string_view text;
  std::optional<std::size_t> offset;  ///< Of `text` in the client's message.
  Parameters parameters;
};

/// Runs one connection's queries under its watchdog: through the guard, or on the catalog if they
/// ask about the server. It borrows its arguments.
class Queries {
 public:
  struct Client {
    std::string address;
    std::vector<std::string> only;
    const Log* log = nullptr;
    const ResultCache* cache = nullptr;
    const Admission* admission = nullptr;
  };

  struct Plan {
    std::string sql;
    std::optional<QueryReport> report;  ///< Nothing for a query of the catalog.
    std::int64_t rows = 0;
    double milliseconds = 0;
  };

  Queries(Backend& backend, Client client, const Settings& settings, Transaction& transaction,
          QueryWatchdog& watchdog);
  Queries(const Queries&) = delete;
  Queries& operator=(const Queries&) = delete;
  ~Queries() { backend_.Detach(); }

  /// The columns, and the types of the parameters. It reads no rows, and ignores values.
  sql::postgres::Translation Describe(const Query& query);
  std::shared_ptr<Rows> Run(const Query& query);
  /// With `runs`, the query is also run, and never taken from the cache.
  Plan Explain(const Query& query, bool runs);
  /// Logs a statement that is not run, and throws the error.
  [[noreturn]] void Refuse(std::string_view verb, const PgError& error);

  /// Describe keeps its tables open, for a Run that the client has sent along with it. Call this
  /// before any statement that the client may have sent later.
  void ReleaseTables() { tables_.Release(); }
  /// The warnings since the last call.
  std::vector<std::string> TakeWarnings() { return std::exchange(warnings_, {}); }

 private:
  void AddWarning(const std::string& warning);
  /// Gives the work the translation, and logs what it made of it if that has rows or is an error.
  void Watch(const Query& query,
             const std::function<void(sql::postgres::Translation&, Log::Query&)>& work);
  sql::postgres::Translation Translate(const Query& query);
  std::shared_ptr<const types::RowSource> Compute(const sql::postgres::Translation& query);
  std::shared_ptr<const types::RowSource> Recall(const sql::postgres::Translation& query,
                                                 bool& is_cached);
  Log::Query EntryFor(std::string_view statement) const;
  void WriteLog(const Log::Query& entry) const;

  Backend& backend_;
  Client client_;
  const Settings& settings_;
  Transaction& transaction_;
  QueryWatchdog& watchdog_;
  std::vector<std::string> warnings_;
  std::vector<std::string> warnings_of_query_;
  std::optional<query::Redactor> redactor_;
  OpenTables tables_;
  std::optional<PgCatalog> catalog_;
};

}  // namespace lakekey::serve
