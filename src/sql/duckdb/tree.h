#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "sql/functions.h"

/// The parse tree of a query in DuckDB's SQL. parser.h makes one from text, and text from one.
namespace lakekey::sql {

/// What a node is, and which of its fields and parts it uses. $0 and $1 stand for its operands.
/// Kinds that are alike stand together, for Node::Is.
enum class NodeKind : std::uint8_t {
  kNone,  ///< In place of a part that is left out.

  // Expressions, each of which may have an `alias`.
  kNull,
  kTrue,
  kInteger,  ///< `number`
  kDouble,   ///< `text`
  kString,   ///< `text`
  kOtherConstant,
  kColumn,        ///< `names`, which were divided by dots.
  kColumnNumber,  ///< #`number`
  kStar,          ///< `name`.* EXCLUDE (`names`, kExcludes) kReplaces kRenames, or COLUMNS($0)
  kParameter,
  kDefault,
  /// In these two, `names` are the tables of a grain comment.
  kCall,    ///< `catalog`.`schema`.`name`(operands ORDER BY kOrder) FILTER (kCondition)
  kWindow,  ///< The same, OVER (PARTITION BY kPartitions ...)
  kLambda,  ///< $0 -> $1, which is also the JSON operator.
  kCase,    ///< Each operand is a kWhen. ELSE kElse
  kCast,    ///< Of $0.
  kCollate,
  kCoalesce,
  kField,         ///< ($0).$1
  kListOperator,  ///< ARRAY[operands], $0[$1] or $0[$1:$2]
  kUnpack,        ///< *$0, where $0 has COLUMNS.
  kGrouping,      ///< GROUPING(operands)
  kOtherExpression,
  kScalarSubquery,  ///< (kQuery)
  // Expressions that are conditions.
  kExists,       ///< EXISTS (kQuery)
  kAnySubquery,  ///< $0 IN (kQuery), or another comparison with ANY.
  kEqual,
  kNotEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  kDistinctFrom,
  kNotDistinctFrom,
  kBetween,  ///< $0 BETWEEN $1 AND $2
  kIn,       ///< $0 IN (the other operands)
  kNotIn,
  kAnd,
  kOr,
  kNot,
  kIsNull,
  kIsNotNull,

  // Items of FROM, each of which may have an `alias`. Outside a join, `names` renames columns.
  kNoTable,
  kTable,          ///< `catalog`.`schema`.`name` kAt
  kDerivedTable,   ///< (kQuery)
  kTableFunction,  ///< $0
  kValues,         ///< Each operand is a kRow.
  kJoin,           ///< $0 JOIN $1 ON kCondition USING (`names`)
  /// $0 PIVOT (kItems FOR kGroups GROUP BY kPartitions), or without kItems $0 UNPIVOT (kOrder FOR
  /// kGroups). Each of kGroups is a kPivotColumn, and the other two are kNames.
  kPivot,
  kDescribe,   ///< DESCRIBE $0
  kSummarize,  ///< SUMMARIZE $0
  kShow,       ///< SHOW `schema`.`name`

  // Queries, each of which may have kWith and kModifiers.
  kSelect,  ///< kItems FROM kFrom WHERE kCondition GROUP BY kGroups HAVING kHaving QUALIFY kQualify
  kUnion,   ///< $0 UNION $1
  kUnionByName,
  kIntersect,
  kExcept,
  kRecursive,  ///< $0 UNION $1, where $1 may use the table `name` (`names`).

  // Pieces of the nodes above.
  kCommonTable,  ///< `name` (`names`) AS (kQuery)
  kDistinct,     ///< DISTINCT ON (operands)
  kOrderBy,      ///< Each operand is a kSortKey.
  kSortKey,      ///< $0
  kLimit,        ///< LIMIT $0
  kWhen,         ///< WHEN kCondition THEN $0
  kRow,
  kSnapshot,     ///< AT (`name` => $0)
  kExclusion,    ///< `schema`.`name`, where `schema` is a table.
  kRenaming,     ///< The same, AS `alias`.
  kReplacement,  ///< $0 AS `name`
  kPivotColumn,  ///< operands IN (kItems), or in UNPIVOT `names` IN (kItems).
  kPivotEntry,   ///< (operands) AS `alias`, which are only read, or the expression kCondition.
  kNames,        ///< `names`
  kOther,
};

/// The roles of a node's children other than its operands, in the order in which they are visited.
enum class Part : std::uint8_t {
  kWith,
  kQuery,
  kFrom,
  kGroups,
  kHaving,
  kModifiers,
  kQualify,
  kItems,
  kCondition,
  kElse,
  kOrder,
  kPartitions,
  kAt,
  kExcludes,
  kRenames,
  kReplaces,
  /// Every node that lakekey has no name for, such as the bounds of a frame. So no table or call is
  /// ever out of a visitor's sight. These may be changed, but not added or removed.
  kUnnamed,
};

enum class JoinType : std::uint8_t { kInner, kLeft, kRight, kFull, kSemi, kAnti, kOther };
enum class JoinMethod : std::uint8_t { kOn, kNatural, kCross, kPositional, kAsOf, kOther };

struct Node {
  NodeKind kind = NodeKind::kNone;
  std::string catalog;
  std::string schema;
  std::string name;  ///< A function's name is in lower case.
  std::string alias;
  std::vector<std::string> names;
  std::string text;
  std::int64_t number = 0;
  std::vector<Node> operands;
  std::map<Part, std::vector<Node>> parts;

  std::vector<std::vector<std::size_t>> group_sets;  ///< Positions in kGroups.
  JoinType join_type = JoinType::kInner;
  JoinMethod join_method = JoinMethod::kOn;
  bool is_distinct = false;     ///< A call has DISTINCT.
  bool is_operator = false;     ///< A call is written as one, as + is.
  bool is_pattern = false;      ///< A star is COLUMNS(...).
  bool has_all = false;         ///< UNION ALL and its like, or GROUP BY ALL.
  bool has_ordinality = false;  ///< Of a table function.
  bool keeps_nulls = false;     ///< UNPIVOT INCLUDE NULLS.
  // These three are only read from text.
  bool is_framed = false;      ///< A window function sees only a part of its partition.
  bool is_sampled = false;     ///< Of a SELECT or an item of FROM.
  bool may_hold_text = false;  ///< Of the type of a cast.

  // For a binder's use: the relation of a column or a subquery, and the column's position in it.
  int relation = -1;
  int column = -1;

  /// The rest of what DuckDB said of the node. Only parser.cc can read it.
  std::string unparsed;

  explicit operator bool() const { return kind != NodeKind::kNone; }
  bool operator==(const Node& other) const;

  const Node& operator[](std::size_t operand) const { return operands.at(operand); }
  Node& operator[](std::size_t operand) { return operands.at(operand); }
  /// The first child in that role, or a node of kNone.
  const Node& Get(Part part) const;
  const std::vector<Node>& All(Part part) const;
  /// Makes `child` the only one in that role. One of kNone leaves the role empty.
  void Set(Part part, Node child);

  bool Is(NodeKind first, NodeKind last) const { return kind >= first && kind <= last; }
  bool IsExpression() const { return Is(NodeKind::kNull, NodeKind::kIsNotNull); }
  bool IsConstant() const { return Is(NodeKind::kNull, NodeKind::kOtherConstant); }
  /// Of $0 with $1.
  bool IsComparison() const { return Is(NodeKind::kEqual, NodeKind::kNotDistinctFrom); }
  bool IsEquality() const { return kind == NodeKind::kEqual || kind == NodeKind::kNotDistinctFrom; }
  bool IsConjunction() const { return Is(NodeKind::kAnd, NodeKind::kOr); }
  bool IsSubquery() const { return Is(NodeKind::kScalarSubquery, NodeKind::kAnySubquery); }
  /// With or without a window.
  bool IsCall() const { return Is(NodeKind::kCall, NodeKind::kWindow); }
  bool Calls(std::string_view function) const { return IsCall() && name == function; }
  bool Calls(Trait trait) const { return IsCall() && HasTrait(name, trait); }
};

/// A call that makes one value of a group's rows. A window function is not one.
bool IsAggregate(const Node& node);
/// An aggregate, over a group or a window, whose value changes if a row is repeated.
bool IsRepeatSensitive(const Node& node);
/// An aggregate that returns one of the values it is given, such as max.
bool PicksValue(const Node& node);
bool IsUnnest(const Node& node);
bool IsVolatile(const Node& node);
/// Whether the node says yes or no of its operands, and does not pass their values on.
bool IsCondition(const Node& node);

/// Visits the operands, and then the parts. `Tree` is Node or const Node.
template <typename Tree, typename Visit>
void ForEachChild(Tree& node, const Visit& visit, bool enters_queries = true) {
  for (auto& operand : node.operands) visit(operand);
  for (auto& [part, children] : node.parts) {
    if (part == Part::kQuery && !enters_queries) continue;
    for (auto& child : children) visit(child);
  }
}

/// Visits the outermost expressions within a node, but none within a subquery.
template <typename Tree, typename Visit>
void ForEachSubexpression(Tree& node, const Visit& visit) {
  const auto enter = [&](Tree& child) {
    child.IsExpression() ? void(visit(child)) : ForEachSubexpression(child, visit);
  };
  ForEachChild(node, enter, /*enters_queries=*/false);
}

/// Whether `test` holds for the expression or for any within it, outside subqueries.
bool AnyExpression(const Node& expression, const std::function<bool(const Node&)>& test);
/// Whether `test` holds for any node of the tree.
bool AnyNode(const Node& tree, const std::function<bool(const Node&)>& test);
/// Calls visit(node, depth) from the outside in, except for the tables that a WITH clause in scope
/// defines. Goes into a node only if `visit` returns true, and throws kLimit if that is too deep.
void WalkScoped(Node& tree, const std::function<bool(Node&, int)>& visit, int depth = 0);

/// What AND joins. Of an OR, also the conditions that all of its alternatives have.
std::vector<Node> Conjuncts(const Node& condition);

/// Of AND or OR, one operand stands for itself.
Node MakeNode(NodeKind kind, std::vector<Node> operands = {});
Node MakeName(std::vector<std::string> names);
Node MakeString(std::string text);
Node MakeCall(std::string function, std::vector<Node> arguments);
Node MakeInteger(std::int64_t value);
/// TRUE if there are no conditions.
Node MakeAnd(std::vector<Node> conditions);
Node MakeSelect(std::vector<Node> items, Node from = {NodeKind::kNoTable});
Node MakeDerivedTable(Node query, std::string alias);
Node Aliased(Node expression, std::string alias);

}  // namespace lakekey::sql
