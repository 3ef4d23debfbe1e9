#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "apps/server/pgwire/backend.h"
#include "apps/server/pgwire/transaction.h"
#include "sql/postgres/environment.h"

namespace lakekey::serve {

/// The tables of the statement that is running. Each is found and opened once, so the translator,
/// the cache and the engine all see one version. It borrows its arguments.
class OpenTables {
 public:
  OpenTables(Backend& backend, const Settings& settings, Transaction& transaction)
      : backend_(backend), settings_(settings), transaction_(transaction) {}

  /// Call before each query. The first of a REPEATABLE READ transaction pins the lake.
  void StartQuery();
  /// From now on, tables are found and opened anew.
  void Release();

  /// The table of the catalog or the lake that a client means by a name. Throws if there is none.
  sql::postgres::Table Find(std::vector<std::string> name, std::optional<std::int64_t> version);
  std::shared_ptr<query::LakeTable> Open(const query::LakeEntry& entry,
                                         std::optional<std::int64_t> version);
  /// The engine, ready for a translation, and with just the tables that Find has found for it.
  query::Engine& EngineFor(const std::string& sql);

  /// Bytes that stand for the content of all that the query has found.
  std::string DescribeContent() const;
  /// After a query: whether it cannot have read a plain file that changed meanwhile. If the lake is
  /// pinned, a change is SQLSTATE 40001.
  bool AreUnchanged();

 private:
  struct Used {
    query::LakeEntry entry;
    std::optional<std::int64_t> version;
    std::shared_ptr<query::LakeTable> table;
  };

  const query::LakeEntry* FindInSchema(const std::string& schema, const std::string& table);
  [[noreturn]] void ThrowNotFound(const std::vector<std::string>& name);

  Backend& backend_;
  const Settings& settings_;
  Transaction& transaction_;
  // By schema and name.
  std::map<std::pair<std::string, std::string>, std::optional<query::LakeEntry>> found_;
  // By name and version.
  std::map<std::pair<query::TableName, std::optional<std::int64_t>>,
           std::shared_ptr<query::LakeTable>>
      open_;
  std::vector<Used> used_;
};

}  // namespace lakekey::serve
