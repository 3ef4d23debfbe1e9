#include "sql/duckdb/tree.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "base/text.h"
#include "lakekey/error.h"

namespace lakekey::sql {
namespace {

// `withs` are the names that WITH clauses define here, in lower case.
void WalkWithin(Node& node, const std::set<std::string>& withs, int depth,
                const std::function<bool(Node&, int)>& visit) {
  constexpr int kMaxTreeDepth = 2'000;
  if (depth > kMaxTreeDepth) {
    throw Error(ErrorKind::kLimit, "the query is nested too deeply, with its views",
                "write an inner part to a table first");
  }
  const bool is_common_table = node.kind == NodeKind::kTable && node.catalog.empty() &&
                               node.schema.empty() && withs.contains(Lower(node.name));
  if (is_common_table || !visit(node, depth)) return;
  if (node.All(Part::kWith).empty() && node.kind != NodeKind::kRecursive) {
    return ForEachChild(node, [&](Node& child) { WalkWithin(child, withs, depth + 1, visit); });
  }
  std::set<std::string> inner = withs;
  for (Node& with : node.parts[Part::kWith]) {
    WalkWithin(with, inner, depth + 1, visit);
    inner.insert(Lower(with.name));
  }
  std::set<std::string> recursive = inner;
  recursive.insert(Lower(node.name));
  ForEachChild(node, [&](Node& child) {
    if (child.kind == NodeKind::kCommonTable) return;
    const bool is_step = node.kind == NodeKind::kRecursive && &child == &node[1];
    WalkWithin(child, is_step ? recursive : inner, depth + 1, visit);
  });
}

// max(x, 3) and arg_max(x, y, 3) list the top rows, repeats included.
bool ListsTopValues(const Node& call) {
  return call.Calls(Trait::kPicksValue) &&
         call.operands.size() > (call.name == "min" || call.name == "max" ? 1 : 2);
}

}  // namespace

bool Node::operator==(const Node& other) const = default;

const std::vector<Node>& Node::All(Part part) const {
  static const std::vector<Node> kNoNodes;
  const auto found = parts.find(part);
  return found == parts.end() ? kNoNodes : found->second;
}

const Node& Node::Get(Part part) const {
  static const Node kNoNode;
  return All(part).empty() ? kNoNode : All(part).front();
}

void Node::Set(Part part, Node child) {
  parts.erase(part);
  if (child) parts[part].push_back(std::move(child));
}

bool IsAggregate(const Node& node) {
  return node.kind == NodeKind::kCall &&
         (node.Calls(Trait::kRepeatSensitive) || node.Calls(Trait::kPicksValue) ||
          node.Calls(Trait::kRepeatInsensitive));
}

bool IsRepeatSensitive(const Node& node) {
  return (node.Calls(Trait::kRepeatSensitive) || ListsTopValues(node)) && !node.is_distinct;
}

bool PicksValue(const Node& node) {
  return node.Calls(Trait::kPicksValue) && !ListsTopValues(node);
}

bool IsUnnest(const Node& node) {
  return node.Calls(Trait::kUnnests) || node.Calls(Trait::kHidesUnnest);
}

bool IsVolatile(const Node& node) { return node.Calls(Trait::kVolatile); }

bool IsCondition(const Node& node) {
  return node.Is(NodeKind::kExists, NodeKind::kIsNotNull) || node.Calls(Trait::kPredicate);
}

bool AnyExpression(const Node& expression, const std::function<bool(const Node&)>& test) {
  bool found = test(expression);
  ForEachSubexpression(expression,
                       [&](const Node& child) { found = found || AnyExpression(child, test); });
  return found;
}

bool AnyNode(const Node& tree, const std::function<bool(const Node&)>& test) {
  bool found = test(tree);
  ForEachChild(tree, [&](const Node& child) { found = found || AnyNode(child, test); });
  return found;
}

void WalkScoped(Node& tree, const std::function<bool(Node&, int)>& visit, int depth) {
  WalkWithin(tree, {}, depth, visit);
}

std::vector<Node> Conjuncts(const Node& condition) {
  if (!condition) return {};
  std::vector<Node> all;
  if (condition.kind == NodeKind::kAnd) {
    for (const Node& operand : condition.operands) {
      std::ranges::move(Conjuncts(operand), std::back_inserter(all));
    }
    return all;
  }
  if (condition.kind == NodeKind::kOr) {
    all = Conjuncts(condition[0]);
    for (std::size_t i = 1; i < condition.operands.size() && !all.empty(); ++i) {
      const std::vector<Node> others = Conjuncts(condition[i]);
      std::erase_if(all, [&](const Node& one) { return std::ranges::count(others, one) == 0; });
    }
  }
  all.push_back(condition);
  return all;
}

Node MakeNode(NodeKind kind, std::vector<Node> operands) {
  Node node{.kind = kind, .operands = std::move(operands)};
  if (node.IsConjunction() && node.operands.size() == 1) return std::move(node[0]);
  return node;
}

Node MakeName(std::vector<std::string> names) {
  return {.kind = NodeKind::kColumn, .names = std::move(names)};
}

Node MakeString(std::string text) { return {.kind = NodeKind::kString, .text = std::move(text)}; }

Node MakeCall(std::string function, std::vector<Node> arguments) {
  return {.kind = NodeKind::kCall, .name = std::move(function), .operands = std::move(arguments)};
}

Node MakeInteger(std::int64_t value) { return {.kind = NodeKind::kInteger, .number = value}; }

Node MakeAnd(std::vector<Node> conditions) {
  const NodeKind kind = conditions.empty() ? NodeKind::kTrue : NodeKind::kAnd;
  return MakeNode(kind, std::move(conditions));
}

Node MakeSelect(std::vector<Node> items, Node from) {
  Node select{NodeKind::kSelect};
  select.parts[Part::kItems] = std::move(items);
  select.Set(Part::kFrom, std::move(from));
  return select;
}

Node MakeDerivedTable(Node query, std::string alias) {
  Node table{.kind = NodeKind::kDerivedTable, .alias = std::move(alias)};
  table.Set(Part::kQuery, std::move(query));
  return table;
}

Node Aliased(Node expression, std::string alias) {
  expression.alias = std::move(alias);
  return expression;
}

}  // namespace lakekey::sql
