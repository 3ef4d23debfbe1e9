#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sql/duckdb/duckdb.h"
#include "sql/duckdb/tree.h"

namespace arrow {
class KeyValueMetadata;
}  // namespace arrow

// A Delta column can have a collation under which Spark compares its text. DuckDB would compare
// the bytes, so whatever depends on the collation is refused.
namespace lakekey::sql {

/// Values that come from a collated column.
struct Collated {
  std::string column;
  /// The column or a field of it. It has a collation, or holds a field that has one.
  FieldPtr field;
};

std::optional<Collated> AsCollated(const FieldPtr& column);
/// AsCollated for a field of a struct, a field of that, and so on.
std::optional<Collated> CollatedFields(std::optional<Collated> values,
                                       std::span<const std::string> path);

/// Finds the collated values, if any, behind a column reference or a subquery's result.
using CollatedSources = std::function<std::optional<Collated>(const Node& node)>;

/// The collated values that an expression passes on. Refuses one that compares, sorts or searches
/// them, unless it gives a COLLATE of its own.
std::optional<Collated> TraceCollation(const Node& expression, const CollatedSources& sources);

/// TraceCollation for scalar expressions over `columns`. Gives the field metadata that
/// marks each result as collated, or null for one that is not.
std::vector<std::shared_ptr<const arrow::KeyValueMetadata>> TraceCollations(
    Connection& connection, const std::vector<std::string>& expressions,
    const arrow::Schema& columns);

/// Refuses collated columns, for a command whose result depends on which whole rows are equal.
void RefuseCollatedRows(const arrow::Schema& columns);

/// `use` goes between "cannot" and "the column".
[[noreturn]] void RefuseCollation(const Collated& values, std::string_view use);

}  // namespace lakekey::sql
