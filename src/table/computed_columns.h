// The values that a table gives its new rows: defaults, identities and generated columns.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/context.h"
#include "table/identity.h"
#include "table/transaction.h"

namespace lakekey::sql {
class Expressions;
}

namespace lakekey::table {

/// Threads may share it. Its `columns` are always those of the table, with its types.
class ComputedColumns {
 public:
  /// Refuses a generated column that cannot be evaluated. It borrows the context and the table.
  ComputedColumns(const Context& context, const Definition& table, const SnapshotPtr& base);
  ~ComputedColumns();

  /// The values of a column that the rows lack: its default, or NULL.
  ArrayPtr Default(std::size_t column, std::int64_t rows) const;
  /// Replaces each NULL of an identity column in new rows.
  void Identify(std::vector<ArrayPtr>& columns, Change change) const;
  /// Computes the generated columns. kViolation if one has another value than that or NULL.
  void Generate(std::vector<ArrayPtr>& columns) const;

  /// The columns that generated ones are computed from.
  std::vector<std::string> Inputs() const;
  /// The changes that commit the identity values given out so far.
  std::vector<ColumnOrigin> Advances() const;

 private:
  struct DefaultValue {
    ScalarPtr constant;
    std::unique_ptr<sql::Expressions> random;  // If it differs from row to row.
  };

  std::unique_ptr<sql::Expressions> Compile(const std::vector<std::size_t>& columns) const;
  const DefaultValue& DefaultOf(std::size_t column) const;

  const Context& context_;
  const Definition& table_;
  std::vector<std::size_t> generated_;
  std::unique_ptr<sql::Expressions> generations_;
  std::map<std::size_t, std::unique_ptr<IdentityValues>> identities_;
  mutable std::mutex mutex_;
  // Made on first use, since rows that have a column need no default for it.
  mutable std::map<std::size_t, DefaultValue> defaults_;
};

/// Whether the table computes some columns, and `names` has all the others and no more.
bool LacksOnlyComputed(const Definition& table, const std::vector<std::string>& names);

/// Refuses a table whose rules for new rows lakekey cannot follow.
[[noreturn]] void RefuseRows(const Definition& table, std::string_view reason);

}  // namespace lakekey::table
