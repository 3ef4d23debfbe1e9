#pragma once

#include "sql/duckdb/tree.h"

namespace lakekey::query {

/// For a message: spells one node of serve's translation of text, rows or JSON about as the user
/// wrote it. Its operands have been respelled before it.
void RespellTextStandIn(sql::Node& node);

}  // namespace lakekey::query
