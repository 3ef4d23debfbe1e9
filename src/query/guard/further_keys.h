#pragma once

#include <optional>
#include <span>
#include <string>

#include "query/guard/probe.h"

// Declared keys beyond a table's key of plain columns: further ones, expressions and filters.
namespace lakekey::query {

bool HasFurtherKeys(const Relation& source);

/// A proven key that makes two rows of the table `source` the same, if both pass `conditions`, and
/// they agree in `values` and have no NULL there. A key's expressions, and the conditions of its
/// filter, must be among these as they are written. Gives the key in words.
std::optional<std::string> FindFurtherKey(Prober& prober, const Relation& source,
                                          std::span<const Node> values,
                                          std::span<const Node> conditions);

}  // namespace lakekey::query
