#pragma once

// Finds the rows that a table cannot store, and describes rejected rows for the quarantine.
// types/rejects.h says how a command goes on without them.

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "table/constraints.h"
#include "types/rejects.h"

namespace lakekey::apply {

/// Reads every column of `rows`, which rejects those that have a bad value.
void RejectUnreadableRows(const Context& context, const types::RowSource& source,
                          const RowSet& rows);

/// Rejects each of the `rows` of `batch` for which `check` throws kViolation, as it has for all.
void RejectViolations(const arrow::RecordBatch& batch, RowIds rows,
                      const std::function<void(const arrow::RecordBatch&)>& check,
                      types::Rejects& rejects);

/// Rejects the rows whose values of `columns` break NOT NULL, a CHECK or a length.
void RejectViolations(const Context& context, const types::RowSource& source, const RowSet& rows,
                      std::span<const std::string> columns, const table::Constraints& constraints,
                      table::Constraints::Nulls nulls);

void RejectAll(const types::RowSource& source, const RowSet& rows, const std::string& problem,
               const std::string& reason);

/// The rows of `source` that have been rejected so far.
RowSet RejectedRowsOf(const types::RowSource& source);

/// `source` without the columns, other than `known`, in which only rejected rows have values. A
/// field of a JSON record that is left out must not reach a table.
std::shared_ptr<const types::RowSource> WithoutColumnsOfRejects(
    const Context& context, std::shared_ptr<const types::RowSource> source,
    std::span<const std::string> known);

/// The rejected rows from `begin` to `end`, with their places and their text.
std::vector<types::RejectedRecord> DescribeRejectedRows(const Context& context,
                                                        const types::RowSource& source, RowId begin,
                                                        RowId end);
/// The malformed records and the rejected rows of the collector's sources.
std::vector<types::RejectedRecord> DescribeRejects(const Context& context,
                                                   const types::RejectCollector& collector);

}  // namespace lakekey::apply
