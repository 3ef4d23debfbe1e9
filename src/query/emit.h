#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "query/model.h"

// SQL from a model: the query again, or the rows of one of its blocks with further columns.
namespace lakekey::query {

enum class Stage : std::uint8_t {
  kJoined,  ///< After FROM and WHERE.
  kGroups,  ///< After HAVING.
  kOutput,
};

/// The rows of a relation at some stage, over which an expression is evaluated.
struct Place {
  const Relation* block = nullptr;
  Stage stage = Stage::kOutput;

  bool operator==(const Place&) const = default;
  bool IsGrouped() const { return block->is_grouped && stage != Stage::kJoined; }
};

/// A column that is added where a relation is made, and passed up through the blocks around it.
/// A block that merges rows passes on the least value.
struct ExtraColumn {
  Place of;
  Node value;                         ///< If null, a number for each of the relation's rows.
  const Relation* until = nullptr;    ///< The block that uses it. Null: it is part of the result.
  const Relation* carrier = nullptr;  ///< The source through which a recursive step passes it on.

  bool operator==(const ExtraColumn&) const = default;
};

/// An aggregate of a block, and what stands in its place.
struct Replacement {
  const Relation* block = nullptr;
  const Node* call = nullptr;
  Node value;
};

/// The rows of a block, with what is added to them or changed in them.
struct BlockRows {
  Place place;
  std::vector<Node> filters;                        ///< Further conditions on its joined rows.
  std::int64_t max_rows = 0;                        ///< If not 0, any that many of them will do.
  std::map<const Relation*, TableSubset*> subsets;  ///< In the place of the tables' own.
  std::vector<ExtraColumn> extras;
  std::vector<Replacement> replacements;

  /// Adds a column to the result, and returns its name.
  std::string Add(ExtraColumn extra);
  /// The same for an expression over these rows.
  std::string Add(Node value) { return Add(ExtraColumn{place, std::move(value)}); }
  /// Adds a column that numbers the rows of a relation. It is NULL where a row has none of them.
  std::string Number(const Relation& relation) { return Add(ExtraColumn{{&relation}}); }
  /// An expression by which the rows `at` have a column from a relation within their block.
  Node Lift(ExtraColumn extra, const Place& at);
};

struct EmitOptions {
  /// Tables go by the user's names, so that the SQL can be read, and run elsewhere.
  bool is_for_user = false;
  /// Otherwise aliases count from this relation, so that each use of a WITH clause reads the same.
  int first_id = 0;
};

/// A query whose result has the extra columns. At kOutput they follow the block's own.
std::string Emit(const Model& model, sql::Connection& connection, const BlockRows& rows,
                 const EmitOptions& options = {});

}  // namespace lakekey::query
