#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "lakekey/error.h"
#include "types/arrow_fwd.h"

namespace lakekey::sql {

class DataRegistry;
class ReadLog;

/// DuckDB refused or failed a statement, in its own words. Callers add whose SQL it was.
class SqlError : public Error {
 public:
  explicit SqlError(const std::string& message, Message hint = {})
      : Error(ErrorKind::kUsage, message, std::move(hint)) {}
};

struct DatabaseOptions {
  int threads = 1;  ///< With 1, a statement runs wholly on the thread that calls.
  std::int64_t memory_limit_bytes = 0;
  std::string spill_folder;     ///< DuckDB makes it when needed, and removes it. Empty: no spills.
  std::string readable_folder;  ///< Where SQL may open files. Empty: nowhere.
};

/// An in-memory DuckDB whose SQL reaches no network or extension, can change no setting but its
/// threads and optimizers, and works in UTC. The first one loads the library.
class Database {
 public:
  explicit Database(const DatabaseOptions& options);

  DataRegistry& registry() const { return *registry_; }
  ReadLog& read_log() const { return *read_log_; }

 private:
  friend class Connection;
  std::shared_ptr<ReadLog> read_log_;
  std::shared_ptr<void> handle_;
  std::shared_ptr<DataRegistry> registry_;
};

/// One statement, bound and planned. It borrows its connection.
class Statement {
 public:
  /// Column names may repeat. A HUGEINT is a decimal128(38, 0), and IsHugeint tells it from those.
  const SchemaPtr& schema() const { return schema_; }
  bool IsHugeint(std::size_t column) const { return hugeints_[column]; }

  /// Visits the result in order, in small batches, for as long as `visit` returns true.
  void Run(const std::function<bool(const BatchPtr&)>& visit) const;

 private:
  friend class Connection;
  DataRegistry* registry_ = nullptr;
  std::shared_ptr<void> handle_;
  std::shared_ptr<void> arrow_options_;
  SchemaPtr schema_;
  std::vector<bool> hugeints_;
};

/// One session, for one thread at a time. It keeps its database alive. Calls throw SqlError, or
/// kLimit when DuckDB's memory runs out, or what a registered table threw.
class Connection {
 public:
  explicit Connection(Database database);

  void Execute(const std::string& sql);
  Statement Prepare(const std::string& sql);
  /// All rows of the result, in its order.
  BatchPtr Query(const std::string& sql);
  /// Makes `rows` the content of the temporary table `name`, which is a plain SQL word.
  void ReplaceTable(const std::string& name, const BatchPtr& rows);
  /// Makes the running statement throw kCancelled. Any thread may call this.
  void Interrupt();

  DataRegistry& registry() const { return database_.registry(); }
  ReadLog& read_log() const { return database_.read_log(); }
  /// The duckdb_connection, for registering functions.
  void* handle() const { return handle_.get(); }

 private:
  Database database_;
  std::shared_ptr<void> handle_;
};

}  // namespace lakekey::sql
