#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "types/arrow_fwd.h"

namespace lakekey::sql {

/// Whether a column of this name needs no quotes, wherever it stands in an expression.
bool MayStandBare(const std::string& name);

/// An expression of the kinds that keys and their filters mostly have, which is evaluated without
/// DuckDB. Starting that takes longer than a small merge does. The values and types are DuckDB's.
class SimpleExpression {
 public:
  /// Nothing unless the text is made of columns, fields, lower, upper, trim, TRY, IS NULL, equality
  /// with a constant, NOT, AND, OR and a CASE of one branch.
  static std::optional<SimpleExpression> Parse(const std::string& text,
                                               std::span<const std::string> columns);

  /// The positions of the columns that it uses.
  std::vector<std::size_t> Inputs() const;
  /// Null if DuckDB is needed after all: for the batch's types, or for text that is not ASCII.
  ArrayPtr Evaluate(const arrow::RecordBatch& batch) const;

 private:
  enum class Kind : std::uint8_t {
    kColumn,
    kField,
    kText,
    kInteger,
    kBoolean,
    kLower,
    kUpper,
    kTrim,
    kIsNull,
    kEqual,
    kNot,
    kAnd,
    kOr,
    kWhen,  ///< A condition, and the value where it holds.
  };
  class Parser;

  explicit SimpleExpression(Kind kind, std::vector<SimpleExpression> operands = {})
      : kind_(kind), operands_(std::move(operands)) {}

  ArrayPtr Values(const arrow::RecordBatch& batch) const;
  ArrayPtr Equals(const arrow::Array& values) const;

  Kind kind_;
  std::vector<SimpleExpression> operands_;
  std::string text_;         // A name, or a constant.
  std::int64_t number_ = 0;  // A column's position, or a constant.
};

}  // namespace lakekey::sql
