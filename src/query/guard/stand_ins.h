#pragma once

#include <string>

#include "sql/duckdb/tree.h"

// What the guard does for the functions of sql/stand_ins.h, beyond taking them for their like.
namespace lakekey::query {

/// Rewrites a call of one, but not its operands, much as its user wrote it.
void RespellStandIn(sql::Node& call);
/// The same for the frame that they are given in place of a whole partition.
std::string WithoutStandInFrames(std::string text);

/// Makes a repaired sum add up in the way of `call`, which may take intervals, or numbers as text.
/// Gives no node if it cannot.
sql::Node AddingAs(const sql::Node& call, sql::Node repaired);

}  // namespace lakekey::query
