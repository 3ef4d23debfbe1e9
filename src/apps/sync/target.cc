#include "apps/sync/target.h"

#include <algorithm>

#include "base/clock.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/lexer.h"

namespace lakekey::sync {
namespace {

constexpr const char* kStorageQuery = "SELECT pg_relation_filenode($1::regclass)";

std::vector<std::string> SplitTarget(const std::string& text) {
  std::vector<std::string> parts = SplitName(text, "\"");
  for (const std::string& part : parts) {
    if (part.empty() || parts.size() > 2 || part.find('\0') != std::string::npos) {
      throw Error(
          ErrorKind::kUsage, Str("\"{}\" is not the name of a table", text),
          Msg("write `--table NAME` or SCHEMA.NAME, with double quotes around a dot in either"));
    }
    if (part.size() > kMaxNameBytes) {
      throw Error(ErrorKind::kLimit,
                  Str("\"{}\" is longer than Postgres's {} bytes", part, kMaxNameBytes),
                  "choose a shorter name");
    }
  }
  if (parts.back() == kRecordTable) {
    throw Error(ErrorKind::kUsage, Str("{} is where lakekey records its syncs", kRecordTable),
                "choose another name");
  }
  return parts;
}

std::string Definition(const Column& column) {
  return Str("{} {}", sql::QuoteName(column.name), column.type);
}

}  // namespace

std::optional<std::size_t> TableLayout::Find(const std::string& name) const {
  const auto found = std::ranges::find(columns, name, &Column::name);
  if (found == columns.end()) return std::nullopt;
  return found - columns.begin();
}

bool ExistingTable::IsManaged(const Column& column) const {
  return !record || Contains(record->columns, column.name);
}

Target::Target(const Context& context, const std::string& address, const std::string& table)
    : context_(context), parts_(SplitTarget(table)), connection_(context, address) {
  if (parts_.size() == 1) {
    parts_.insert(parts_.begin(), connection_.Run("SELECT current_schema()").value());
    if (parts_.front().empty()) {
      throw Error(ErrorKind::kUsage, "the connection's search_path has no schema to create in",
                  Msg("write `--table SCHEMA.NAME`"));
    }
  }
  name_ = Join(parts_, ".");
  sql_ = Str("{}.{}", sql::QuoteName(parts_[0]), sql::QuoteName(parts_[1]));
}

// Retries briefly, since the session of a sync that was just killed may still hold the lock.
void Target::AcquireSyncLock() {
  constexpr int kTries = 20;
  for (int tries = 0; tries < kTries; ++tries) {
    const Result got = connection_.Run("SELECT pg_try_advisory_lock(hashtextextended($1, 0))",
                                       {"lakekey " + sql_});
    if (got.value() == "t") return;
    Pause(context_, std::chrono::milliseconds(100));
  }
  throw TransientError(ErrorKind::kConflict, Str("another sync is writing to {}", name_),
                       "wait for it, or stop it; pg_stat_activity shows its session");
}

std::optional<ExistingTable> Target::Inspect() {
  const Result found = connection_.Run(R"(
      SELECT oid, relfilenode,
        relkind = 'r' AND NOT EXISTS (SELECT FROM pg_inherits WHERE c.oid IN (inhrelid, inhparent)),
        EXISTS (SELECT FROM pg_constraint WHERE confrelid = c.oid AND conrelid <> c.oid)
      FROM pg_class c WHERE oid = to_regclass($1))",
                                       {sql_});
  if (found.rows.empty()) return std::nullopt;
  const std::vector<std::string>& facts = found.rows.front();
  if (facts[2] != "t") {
    throw Error(ErrorKind::kExists, Str("{} exists, and is not a plain table", name_),
                Msg("choose another `--table`"));
  }
  ExistingTable table{.oid = facts[0], .storage = facts[1], .is_referenced = facts[3] == "t"};
  const Result columns = connection_.Run(R"(
      SELECT attname, format_type(atttypid, atttypmod), attgenerated <> '',
        array_position(conkey, attnum), conname
      FROM pg_attribute LEFT JOIN pg_constraint ON conrelid = attrelid AND contype = 'p'
      WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY 4, attnum)",
                                         {table.oid});
  for (const std::vector<std::string>& row : columns.rows) {
    table.layout.columns.push_back({row[0], row[1], row[2] == "t"});
    if (!row[3].empty()) table.layout.key.push_back(row[0]);
    table.key_constraint = row[4];
  }
  table.record = ReadRecord(connection_, sql::QuoteName(parts_[0]), sql_);
  return table;
}

// New readers queue behind a request for an exclusive lock, so the request times out and retries.
// Each try waits longer than the one second after which an autovacuum gives way.
void Target::Lock(const ExistingTable& table, bool exclusive) {
  const std::string lock = Str("LOCK {} IN {} EXCLUSIVE MODE", sql_, exclusive ? "ACCESS" : "ROW");
  if (!exclusive || connection_.Run("SHOW lock_timeout").value() != "0") {
    connection_.Run(lock);
  } else {
    connection_.Run("SET LOCAL lock_timeout = 1500; SAVEPOINT locking");
    for (bool is_first = true;; is_first = false) {
      try {
        connection_.Run(lock + "; RELEASE locking; SET LOCAL lock_timeout = 0");
        break;
      } catch (const LockTimeout&) {
        connection_.Run("ROLLBACK TO locking");
        if (is_first) context_.Warn(Str("waiting for the transactions that use {}", name_));
        Pause(context_, std::chrono::seconds(1));
      }
    }
  }
  if (connection_.Run(kStorageQuery, {sql_}).value() == table.storage) return;
  throw TransientError(ErrorKind::kConflict,
                       Str("{} was replaced or emptied during the sync", name_),
                       "run the sync again");
}

void Target::AddColumns(const std::vector<Column>& columns) {
  for (const Column& column : columns) {
    connection_.Run(Str("ALTER TABLE {} ADD COLUMN {}", sql_, Definition(column)));
  }
}

void Target::Create(const TableLayout& layout) {
  const std::string schema = sql::QuoteName(parts_[0]);
  if (connection_.Run("SELECT to_regnamespace($1)", {schema}).value().empty()) {
    connection_.Run("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", {schema});
    connection_.Run("CREATE SCHEMA IF NOT EXISTS " + schema);
  }
  // A column that is NOT NULL from the start spares the primary key a scan.
  std::vector<std::string> columns;
  for (const Column& column : layout.columns) {
    columns.push_back(Definition(column) + (Contains(layout.key, column.name) ? " NOT NULL" : ""));
  }
  connection_.Run(Str("CREATE TABLE {} ({})", sql_, Join(columns)));
}

void Target::AlterTo(const ExistingTable& table, const TableLayout& layout) {
  const auto alter = [&](const std::string& action) {
    connection_.Run(Str("ALTER TABLE {} {}", sql_, action));
  };
  if (table.layout.key != layout.key && !table.layout.key.empty()) {
    alter("DROP CONSTRAINT " + sql::QuoteName(table.key_constraint));
    for (const std::string& name : table.layout.key) {
      alter(Str("ALTER {} DROP NOT NULL", sql::QuoteName(name)));
    }
  }
  // Generated columns go first, since they may depend on the others.
  std::vector<Column> present = table.layout.columns;
  std::ranges::stable_partition(present, &Column::is_generated);
  for (const Column& column : present) {
    const auto wanted = layout.Find(column.name);
    const std::string name = sql::QuoteName(column.name);
    if (!wanted) {
      if (table.IsManaged(column)) alter("DROP COLUMN " + name);
      continue;
    }
    if (column.is_generated) alter(Str("ALTER {} DROP EXPRESSION", name));
    if (const std::string& type = layout.columns[*wanted].type; type != column.type) {
      alter(Str("ALTER {0} DROP DEFAULT, ALTER {0} TYPE {1} USING NULL", name, type));
    }
  }
  for (const Column& column : layout.columns) {
    if (!table.layout.Find(column.name)) AddColumns({column});
  }
}

// Building an index after a load is several times faster than maintaining it. Drops only the
// indexes that their definition restores exactly, and returns the statements that restore them.
std::string Target::DropPlainIndexes(const ExistingTable& table) {
  const Result indexes = connection_.Run(R"(
      SELECT
        CASE WHEN k.oid IS NULL THEN format('DROP INDEX %s;', indexrelid::regclass)
          ELSE format('ALTER TABLE %s DROP CONSTRAINT %I;', indrelid::regclass, conname) END,
        CASE WHEN k.oid IS NULL THEN pg_get_indexdef(indexrelid)
          ELSE format('ALTER TABLE %s ADD CONSTRAINT %I %s', indrelid::regclass, conname,
                      pg_get_constraintdef(k.oid)) END || ';'
      FROM pg_index JOIN pg_class c ON c.oid = indexrelid
        LEFT JOIN pg_constraint k ON conindid = indexrelid AND contype IN ('p', 'u', 'x')
      WHERE indrelid = $1 AND indisvalid AND NOT indisclustered AND NOT indisreplident
        AND indexprs IS NULL AND reltablespace = 0 AND current_setting('default_tablespace') = ''
        AND (k.oid IS NULL OR (contype = 'p' AND reloptions IS NULL))
        AND NOT EXISTS (SELECT FROM pg_description WHERE objoid IN (c.oid, k.oid))
        AND NOT EXISTS (
          SELECT FROM pg_depend WHERE deptype <> 'i' AND (refclassid, refobjid) IN
            (('pg_class'::regclass, c.oid), ('pg_constraint'::regclass, k.oid))))",
                                         {table.oid});
  std::string restore;
  for (const std::vector<std::string>& index : indexes.rows) {
    connection_.Run(index[0]);
    restore += index[1];
  }
  return restore;
}

void Target::Replace(const std::optional<ExistingTable>& table, const TableLayout& layout,
                     const std::function<void()>& fill) {
  std::string indexes;
  if (table) {
    connection_.Run("TRUNCATE " + sql_);
    AlterTo(*table, layout);
    indexes = DropPlainIndexes(*table);
  } else {
    Create(layout);
  }
  if (!table || table->layout.key != layout.key) {
    const auto key = Map(layout.key, [](const std::string& name) { return sql::QuoteName(name); });
    indexes += Str("ALTER TABLE {} ADD PRIMARY KEY ({})", sql_, Join(key));
  }
  fill();
  context_.ReportProgress("building indexes", 1, 1);
  // A table cannot be altered while checks of its rows are pending.
  connection_.Run("SET CONSTRAINTS ALL IMMEDIATE;" + indexes);
}

void Target::Commit(Record record) {
  record.storage = connection_.Run(kStorageQuery, {sql_}).value();
  WriteRecord(connection_, sql::QuoteName(parts_[0]), sql_, record);
  connection_.Commit();
}

}  // namespace lakekey::sync
