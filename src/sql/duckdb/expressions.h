#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/context.h"
#include "sql/duckdb/duckdb.h"
#include "sql/duckdb/simple_expression.h"

namespace arrow {
class KeyValueMetadata;
}  // namespace arrow

namespace lakekey::sql {

/// DuckDB failed an expression, for the types or the values of a batch.
class EvaluationError : public Error {
 public:
  EvaluationError(const std::string& message, std::string reason)
      : Error(ErrorKind::kUsage, message,
              "check the functions and the columns' types; try_cast gives NULL for a bad value"),
        reason_(std::move(reason)) {}

  /// In DuckDB's words.
  const std::string& reason() const { return reason_; }

 private:
  std::string reason_;
};

/// Scalar DuckDB SQL expressions, evaluated row by row over Arrow batches. DuckDB is loaded
/// unless all are simple. Expressions see only the batch: no files, tables or network.
class Expressions {
 public:
  /// Parses `sql` and resolves its column references among `columns`. Throws kUsage, naming
  /// `where`, for bad syntax, an unknown column, or anything but one scalar expression each.
  Expressions(const Context& context, std::vector<std::string> sql,
              const std::vector<std::string>& columns, std::string where);

  /// The columns that the expressions use, spelled as in `columns`.
  const std::vector<std::string>& inputs() const { return inputs_; }

  /// One array for each expression, row for row. The batch holds at least inputs(), by name, and
  /// may be empty or dictionary-encoded. Threads may call this at once. What depends on a field's
  /// collation is refused.
  std::vector<ArrayPtr> Evaluate(const arrow::RecordBatch& batch) const;
  /// After Evaluate: the field metadata of a result that is collated text, or else null.
  std::shared_ptr<const arrow::KeyValueMetadata> CollationOf(std::size_t index) const;

 private:
  /// Gives DuckDB the inputs, and returns the FROM item that holds them.
  std::string LoadInputs(Connection& connection, const arrow::RecordBatch& slice) const;
  std::optional<Connection> TakeIdle() const;
  Connection Connect() const;
  /// Empty if a SimpleExpression cannot serve.
  std::vector<ArrayPtr> EvaluateSimply(const arrow::RecordBatch& batch) const;

  std::vector<std::string> texts_;
  std::string where_;
  DatabaseOptions options_;
  std::vector<SimpleExpression> simple_;  // One for each text, or none.
  std::vector<std::string> items_;
  std::vector<std::string> inputs_;
  std::vector<std::string> quoted_inputs_;
  mutable std::mutex mutex_;
  mutable std::optional<Database> database_;
  mutable std::vector<Connection> idle_;
  mutable std::vector<std::shared_ptr<const arrow::KeyValueMetadata>> collations_;
};

}  // namespace lakekey::sql
