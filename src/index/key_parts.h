#pragma once

// A part of a key is a column's name, as the table spells it, or else a DuckDB expression.

#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "lakekey/check.h"
#include "table/definition.h"

namespace lakekey::index {

/// The parts in their stored spelling. Throws kUsage for one that is repeated, does not fit the
/// table's columns, or is not deterministic.
std::vector<std::string> RequireParts(const Context& context, const table::DefinitionPtr& table,
                                      const std::vector<std::string>& parts);
/// The same for the parts and the filter.
UniqueKey RequireParts(const Context& context, const table::DefinitionPtr& table,
                       const UniqueKey& key);

/// Whether the lists differ only in their order, their spaces, and the case and quotes of names.
bool AreSameParts(std::span<const std::string> a, std::span<const std::string> b);
bool IsSameKey(const UniqueKey& a, const UniqueKey& b);

/// The columns that the parts use.
std::vector<std::string> ColumnsRead(const Context& context, const table::DefinitionPtr& table,
                                     const std::vector<std::string>& parts);
/// The columns that the key may use, found without a parser. Among them is any that is named like a
/// word of an expression.
std::vector<std::string> ColumnsMentioned(std::span<const std::string> columns,
                                          const UniqueKey& key);

/// Terms that are the key's values in the rows that pass its filter, and have a NULL in others.
/// No expression is evaluated for those.
std::vector<std::string> FilteredParts(const table::Definition& table, const UniqueKey& key);
/// DescribeColumns for parts.
std::string DescribeParts(const table::Definition& table, const std::vector<std::string>& parts);

/// A key whose texts have $1, $2 and so on in the place of `columns`, so that it can follow them.
struct KeyTemplate {
  UniqueKey key;
  std::vector<std::string> columns;
};

KeyTemplate ToTemplate(const table::Definition& table, const UniqueKey& key);
/// Throws std::out_of_range for a number that stands for no column.
UniqueKey FromTemplate(const table::Definition& table, const KeyTemplate& stored);

}  // namespace lakekey::index
