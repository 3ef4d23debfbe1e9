#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "table/definition.h"
#include "table/transaction.h"

namespace lakekey::sql {
class Expressions;
}

namespace lakekey::table {

class ComputedColumns;

/// A table's rules for new rows. Threads may share it.
class Constraints {
 public:
  /// Refuses a table with a rule that cannot be enforced. `base` has the rows that stay, whose
  /// identity values new rows must not get. It borrows the context.
  Constraints(const Context& context, DefinitionPtr table, const SnapshotPtr& base = nullptr);
  ~Constraints();

  /// The rows with the table's columns and types, in its order, once they pass every rule. They get
  /// the defaults of the columns that they lack, their generated values, and if new an identity.
  std::vector<ArrayPtr> Admit(const arrow::RecordBatch& batch, Change change) const;
  /// The changes that commit the identity values which Admit has given out.
  std::vector<ColumnOrigin> IdentityAdvances() const;

  /// What a NULL in a row stands for.
  enum class Nulls : std::uint8_t { kNull, kUnknown };
  /// Throws kViolation if rows that have only some of the table's columns, under its names and
  /// types, break a rule whatever their unknown values are.
  void CheckKnown(const arrow::RecordBatch& batch, Nulls nulls) const;
  /// The columns that a rule is about, but for those of `not_null` that have no other rule.
  std::vector<std::string> CheckedColumns(std::span<const std::string> not_null) const;

 private:
  void CheckValues(const ArrayPtr& values, const Field& field, const std::string& name,
                   std::int64_t parent_nulls) const;
  void CheckConditions(const BatchPtr& batch) const;

  DefinitionPtr table_;
  std::unique_ptr<ComputedColumns> computed_;
  std::vector<std::string> condition_names_;
  std::unique_ptr<sql::Expressions> conditions_;
};

}  // namespace lakekey::table
