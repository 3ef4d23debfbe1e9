#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/context.h"
#include "base/row_set.h"
#include "types/row_source.h"

namespace lakekey::sql {
class Expressions;
}

namespace lakekey::keys {

/// A column's name, `_file`, or a DuckDB expression.
struct Term {
  std::string text;
  types::View view = types::View::kStored;
  TypePtr type;            ///< If set, the values are converted to it without loss.
  bool is_hidden = false;  ///< A column that the source knows, but does not list.
};

/// Reads columns and expressions for chosen rows of a source. The source must outlive it.
class Projection {
 public:
  /// `rows` says which rows the batch holds.
  using Visitor = std::function<void(const BatchPtr& values, RowIds rows, std::size_t worker)>;

  /// Throws kUsage for a term that names no column or is no expression.
  Projection(const Context& context, const types::RowSource& source, std::vector<Term> terms);
  ~Projection();

  const types::RowSource& source() const { return source_; }
  /// One field for each term, named as the source spells it. Strings may arrive as dictionaries.
  const SchemaPtr& schema() const { return schema_; }
  std::vector<std::string> names() const;

  /// Reads the parts that hold `wanted` rows, in parallel, and visits only those rows.
  void ForEach(const RowSet& wanted, std::string_view step, const Visitor& visit) const;
  void ForEach(const RowSet& wanted, std::string_view step, const types::RowsVisitor& visit) const;
  /// ForEach for one part, on the calling thread.
  void ReadPart(std::size_t part, const RowSet& wanted, const types::RowsVisitor& visit) const;
  /// Reads the given rows, which must be in ascending order.
  BatchPtr Take(RowIds rows) const;

 private:
  struct Slot;
  BatchPtr Compute(const BatchPtr& inputs, std::size_t part, RowIds rows) const;

  const Context& context_;
  const types::RowSource& source_;
  std::vector<Slot> slots_;
  std::unique_ptr<types::Scan> scan_;
  /// Expressions that see text in the same way, and the scanned columns that they use.
  struct Group {
    std::unique_ptr<sql::Expressions> expressions;
    std::vector<int> inputs;
  };
  std::array<Group, 2> groups_;  // One compares text by value, and one as it is written.
  SchemaPtr schema_;
};

/// Every column of the source.
std::vector<Term> AllColumns(const types::RowSource& source,
                             types::View view = types::View::kStored);
std::vector<Term> Terms(std::span<const std::string> texts,
                        types::View view = types::View::kStored);

/// The columns that some names and expressions use.
std::vector<std::string> ColumnsUsed(const Context& context, const types::RowSource& source,
                                     std::span<const std::string> texts);

/// Filters `rows` by a SQL condition.
RowSet RowsWhere(const Context& context, const types::RowSource& source, const RowSet& rows,
                 const std::string& condition);

/// "orders.csv line 7", or "orders.parquet row 6".
std::string DescribePlace(const types::RowSource& source, RowId row);

}  // namespace lakekey::keys
