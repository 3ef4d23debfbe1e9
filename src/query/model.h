#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "query/expand.h"

// The bound form of a query, with every name resolved. In its expressions a column says
// which relation it belongs to, and a subquery is the number of a relation.
namespace lakekey::query {

using sql::JoinType;

struct Relation;
using Relations = std::vector<const Relation*>;

/// A FROM clause: one source, or a join of two clauses.
struct From {
  Relation* source = nullptr;
  std::unique_ptr<From> left;
  std::unique_ptr<From> right;
  JoinType type = JoinType::kInner;
  bool is_asof = false;
  bool is_positional = false;
  std::vector<Node> on;

  bool Holds(const Relation& relation) const;
  /// Whether the join makes rows in which this side is all NULL.
  bool NullExtends(const From& side) const;
  bool Filters() const { return type == JoinType::kSemi || type == JoinType::kAnti; }
};

/// One use of a table, a view or a WITH clause, or one query block.
struct Relation {
  enum class Kind : std::uint8_t {
    kTable,
    kSelect,
    kUnion,       ///< Also a recursive query, whose branches are its anchor and its step.
    kComparison,  ///< INTERSECT or EXCEPT.
    kOpaque,      ///< VALUES, a table function, or what a recursive step reads of itself.
  };
  enum class Role : std::uint8_t {
    kResult,
    kSource,
    kFilter,  ///< On the right of a SEMI or ANTI join.
    kBranch,
    kSubquery,  ///< Within an expression.
  };

  int id = 0;
  Kind kind = Kind::kSelect;
  Role role = Role::kResult;
  Relation* parent = nullptr;
  std::string name;
  std::string alias;
  std::vector<std::string> columns;
  std::vector<Relation*> parts;  ///< The sources of a SELECT, or the two branches.

  TableRef* ref = nullptr;
  const Relation* recursion = nullptr;  ///< The recursive query whose earlier rows these are.
  Node node;  ///< The FROM item if it is opaque, and the operator if it has branches.
  std::unique_ptr<From> from;
  std::vector<Node> items;
  std::vector<Node> where;
  std::vector<Node> groups;
  std::vector<std::vector<std::size_t>> group_sets;
  Node having;
  Node qualify;
  /// In these two, a whole number is the position of a column, from 1.
  std::vector<Node> distinct_on;
  std::vector<Node> orders;  ///< Each is a kSortKey.
  Node limit;

  bool is_grouped = false;
  bool is_distinct = false;
  bool has_unnest = false;
  bool has_window = false;
  bool is_recursive = false;
  bool is_sampled = false;
  bool is_shared = false;  ///< It is one of several uses of a WITH clause.

  // Set by Model::MarkUses.
  bool is_live = false;
  std::vector<bool> needed;
  int uses = 0;             ///< How many times expressions name its columns.
  std::vector<Node> outer;  ///< The columns from outside that it uses.

  /// "sales s".
  std::string Label() const;
  /// Whether `other` is this relation or lies within it.
  bool Contains(const Relation& other) const;
  /// The one of `parts` that contains `other`, or null.
  const Relation* PartWith(const Relation& other) const;
  /// Whether rows of its parent can lack a row of it.
  bool IsOptional() const;
  /// Whether `block`, which contains it, can have rows that come from none of its rows.
  bool IsOptionalIn(const Relation& block) const;
  /// Whether each of its rows is made of single rows of its parts.
  bool PassesRows() const;
  /// The parts whose rows are joined or put end to end.
  Relations Sources() const;
  /// The item that a key of `distinct_on` or `orders` stands for.
  const Node& Resolve(const Node& key) const;

  /// Visits the joins from the inside out.
  void ForEachJoin(const std::function<void(From&)>& visit) const;
  /// Visits the whole expressions of this relation that can affect the query's result.
  void ForEachExpression(const std::function<void(const Node&)>& visit) const;
  /// The relation's expressions and all nodes in them, outside subqueries, from the outside in.
  std::vector<const Node*> ExpressionNodes() const;
  /// Visits the keys of `distinct_on` and `orders`.
  void ForEachSortKey(const std::function<void(const Node&)>& visit) const;
};

struct ColumnUse {
  const Relation* relation = nullptr;
  int column = 0;

  auto operator<=>(const ColumnUse&) const = default;
};

class Model {
 public:
  Relation& Add(Relation* parent, Relation::Role role);
  Relation& root() { return relations_.front(); }
  const Relation& root() const { return relations_.front(); }
  std::deque<Relation>& relations() { return relations_; }
  const std::deque<Relation>& relations() const { return relations_; }

  /// The column that an expression is, or is a field of.
  std::optional<ColumnUse> ColumnIn(const Node& expression) const;
  /// The same, but not for a field.
  std::optional<ColumnUse> AsColumn(const Node& expression) const;
  /// The table's column that an expression passes on as it is, through blocks that pass rows.
  std::optional<ColumnUse> Origin(const Node& expression) const;
  /// The same, but also through grouping and DISTINCT, and the first branch of a set operation.
  std::optional<ColumnUse> BaseColumn(const Node& expression) const;
  const Relation* AsSubquery(const Node& expression) const;
  /// The columns that an expression uses, with those that its subqueries use from outside.
  std::vector<ColumnUse> ColumnsOf(const Node& expression) const;
  /// Whether a test is never true where its columns are all NULL.
  bool RejectsNulls(const Node& test) const;
  /// Puts a subquery's expressions in the place of its columns, unless a field of one is used.
  bool Substitute(Node& expression) const;

  /// Finds which columns and relations can affect the result.
  void MarkUses();

  /// Whether the SQL generated from the model is sure to give the query's own rows.
  bool is_rewritable = true;
  /// Whether a COLLATE makes equality wider than that of keys.
  bool has_collation = false;
  /// Whether it has a sample or a volatile function, so that its rows may differ at each use.
  bool is_volatile = false;
  bool reads_clock = false;

 private:
  void Mark(Relation& relation);

  std::deque<Relation> relations_;
};

Node MakeColumn(const Relation& relation, int column);

}  // namespace lakekey::query
