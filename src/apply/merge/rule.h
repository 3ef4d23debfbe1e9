#pragma once

#include <string>
#include <vector>

#include "apply/merge/batch.h"
#include "lakekey/options.h"

// A rule that has to rank a source's rows and a table's together.
namespace lakekey::apply {

/// Whether a term has `_file` in it, other than as the name of one of the table's columns.
bool UsesFileName(const Context& context, const types::RowSource& table, const std::string& term);

/// A stored row no longer has its source file, so terms with `_file` only rank the source's rows.
Rule WithoutFileTerms(const Context& context, const types::RowSource& table, Rule rule);

/// The columns by which the rule ranks stored rows, but which the batch does not give.
std::vector<std::string> MissingOrder(const Context& context, const types::RowSource& table,
                                      const Batch& batch, const Rule& rule);

/// For a new table: refuses an order column of a text file that has no value to show its type.
/// The column would be stored as text, by which 9 comes after 10.
void RequireTypedOrder(const Context& context, const io::Input& source, const TextOptions& text,
                       const Rule& rule);

}  // namespace lakekey::apply
