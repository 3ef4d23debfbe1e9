#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "query/model.h"

namespace lakekey::query {

/// A column that is added where a relation is made, and passed up through the blocks around it.
/// A block that merges rows passes on the least.
struct ExtraColumn {
  const Relation* of = nullptr;
  std::string name;
  Node value;  ///< Of a SELECT's joined rows. If null, a number for each of the relation's rows.
};

enum class Stage : std::uint8_t {
  kJoined,  ///< After FROM and WHERE.
  kGroups,  ///< After HAVING.
  kOutput,
};

/// The rows of a block, as they are at some stage.
struct BlockRows {
  const Relation* block = nullptr;
  Stage stage = Stage::kOutput;
  std::vector<ExtraColumn> extras;
  std::map<const Relation*, TableSubset*> subsets;  ///< In the place of the tables' own.
  std::int64_t max_rows = 0;                        ///< If not 0, any that many of them will do.

  /// Adds a column that numbers the rows of a relation, and returns its name. The number is NULL
  /// where a row has none of them.
  std::string Number(const Relation& relation);
  /// SQL that is true where a row has a row of any of these relations.
  std::string HasAny(const Relations& relations);
};

/// A query with the extra columns. At kOutput they follow the block's own columns, which are
/// named c0, c1 and so on, and are NULL where they are not needed.
std::string Emit(const Model& model, sql::Connection& connection, const BlockRows& rows);

}  // namespace lakekey::query
