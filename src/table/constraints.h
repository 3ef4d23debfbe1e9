#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/context.h"
#include "table/definition.h"
#include "table/transaction.h"

namespace lakekey::sql {
class Expressions;
}

namespace lakekey::table {

/// A table's rules for new rows. Threads may share it.
class Constraints {
 public:
  /// Refuses a table with a rule that cannot be enforced.
  Constraints(const Context& context, DefinitionPtr table);
  ~Constraints();

  /// The rows with the table's columns and types, in its order, once they pass every rule.
  std::vector<ArrayPtr> Admit(const arrow::RecordBatch& batch, Change change) const;

 private:
  void CheckOrigin(const Field& column, bool given, Change change) const;
  void CheckValues(const ArrayPtr& values, const Field& field, const std::string& name,
                   std::int64_t parent_nulls) const;
  void CheckConditions(const BatchPtr& batch) const;

  DefinitionPtr table_;
  std::vector<std::string> condition_names_;
  std::unique_ptr<sql::Expressions> conditions_;
};

}  // namespace lakekey::table
