#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "types/arrow_fwd.h"

namespace lakekey {
class RowSet;
}

namespace lakekey::sql {

/// Rows that DuckDB pulls from us, by column and in parallel.
struct ExternalTable {
  using Batches = std::vector<BatchPtr>;
  using ReadPart = std::function<Batches(std::size_t part)>;

  SchemaPtr schema;
  std::int64_t rows = 0;
  std::size_t parts = 0;
  /// Starts a scan of some columns. Threads call the result at once.
  std::function<ReadPart(const std::vector<int>& columns)> open;
};

/// SQL can use what was registered for as long as a copy of its Registration lives.
class Registration {
 public:
  /// A FROM item for a table, and a number for a set of rows.
  const std::string& sql() const { return *sql_; }

 private:
  friend class DataRegistry;
  std::shared_ptr<const std::string> sql_;
};

/// Lets the SQL of one database read our data in place. Threads may share it.
class DataRegistry : public std::enable_shared_from_this<DataRegistry> {
 public:
  explicit DataRegistry(std::shared_ptr<void> database);

  Registration Register(ExternalTable table);
  Registration Register(const BatchPtr& rows);
  /// For lakekey_has(set, row), which tells whether a row number is in the set.
  Registration Register(std::shared_ptr<const RowSet> set) { return Add(std::move(set)); }

  /// DuckDB keeps only the text of what a scan throws. Throws the error itself, once.
  void RethrowFailure();

 private:
  using Item = std::variant<std::shared_ptr<const ExternalTable>, std::shared_ptr<const RowSet>>;
  struct Callbacks;

  Registration Add(Item item);
  template <typename T>
  std::shared_ptr<const T> Find(std::int64_t number);

  std::shared_ptr<void> database_;
  std::shared_ptr<void> connection_;  // Only gives its settings to conversions from Arrow.
  std::mutex mutex_;
  std::map<std::int64_t, Item> items_;
  std::int64_t last_number_ = 0;
  std::exception_ptr failure_;
};

/// Takes the duckdb_error_data of a conversion to or from Arrow, and throws SqlError if it is one.
void CheckConversion(void* error);

}  // namespace lakekey::sql
