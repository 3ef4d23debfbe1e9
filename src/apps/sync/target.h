#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "apps/sync/connection.h"
#include "lakekey/rule.h"
#include "table/cursor/positions.h"

namespace lakekey::sync {

/// The options that a later sync reuses unless it is given its own.
struct Choices {
  std::vector<std::string> key;  ///< As the source spells its columns.
  Rule rule;
  bool is_declared = false;  ///< The key and the rule are the source's, which may change them.
  std::vector<std::string> except;
  bool replace_nul = false;
};

/// A target's row in _lakekey_sync. It commits with the data, which makes a sync idempotent.
struct Record {
  std::string source;
  std::optional<std::int64_t> version;
  std::int64_t rows = 0;
  std::int64_t null_key_rows = 0;

  std::string source_id;          ///< The id of a Delta source.
  table::MemoryPositions cursor;  ///< Tells the version from another of the same number.
  std::string files;              ///< The hash by which format 1 did that.
  Choices choices;
  std::vector<std::string> columns;  ///< The target's columns that lakekey fills.
  bool by_position = false;          ///< As Winners::by_position, for any key.
  std::string storage;               ///< The target's relfilenode, which TRUNCATE changes.
};

inline constexpr const char* kRecordTable = "_lakekey_sync";

/// `schema` and `table` are quoted for SQL. The table must exist.
std::optional<Record> ReadRecord(Connection& connection, const std::string& schema,
                                 const std::string& table);
void WriteRecord(Connection& connection, const std::string& schema, const std::string& table,
                 const Record& record);

inline constexpr std::size_t kMaxNameBytes = 63;

struct Column {
  std::string name;
  std::string type;
  bool is_generated = false;
};

struct TableLayout {
  std::vector<Column> columns;
  std::vector<std::string> key;

  std::optional<std::size_t> Find(const std::string& name) const;
};

/// A target table as Postgres's catalog describes it.
struct ExistingTable {
  std::string oid;
  std::string storage;
  TableLayout layout;
  std::string key_constraint;
  bool is_referenced = false;  ///< A foreign key refers to the table.
  std::optional<Record> record;

  /// Whether lakekey fills the column, or would once it took the table over.
  bool IsManaged(const Column& column) const;
};

/// The Postgres table, its locks and its definition. The context must outlive it.
class Target {
 public:
  /// Connects. `table` is as the user gave it.
  Target(const Context& context, const std::string& address, const std::string& table);

  Connection& connection() { return connection_; }
  /// "schema.name", for messages.
  const std::string& name() const { return name_; }
  /// The name quoted for SQL.
  const std::string& sql() const { return sql_; }

  /// Takes an advisory lock, so that no other sync writes to the table until this session ends.
  void AcquireSyncLock();
  std::optional<ExistingTable> Inspect();

  // The functions below must run in a transaction.

  /// Locks the table. Unless `exclusive`, the lock blocks neither readers nor writers.
  void Lock(const ExistingTable& table, bool exclusive);
  void AddColumns(const std::vector<Column>& columns);
  /// Creates the table, or truncates and alters it. Then runs `fill`, with as few indexes to
  /// maintain as possible.
  void Replace(const std::optional<ExistingTable>& table, const TableLayout& layout,
               const std::function<void()>& fill);
  void Commit(Record record);

 private:
  void Create(const TableLayout& layout);
  void AlterTo(const ExistingTable& table, const TableLayout& layout);
  std::string DropPlainIndexes(const ExistingTable& table);

  const Context& context_;
  std::vector<std::string> parts_;  // The schema and the table.
  Connection connection_;
  std::string name_;
  std::string sql_;
};

}  // namespace lakekey::sync
