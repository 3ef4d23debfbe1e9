#include "query/guard/grain.h"

#include <algorithm>

#include "base/ranges.h"

namespace lakekey::query {
namespace {

void AddAll(Relations& all, const Relations& more) {
  for (const Relation* relation : more) {
    if (!Contains(all, relation)) all.push_back(relation);
  }
}

Relations MeasuredInColumn(const Model& model, const Relation& relation, int column) {
  Relations found;
  if (relation.kind == Relation::Kind::kUnion) {
    for (const Relation* branch : relation.parts) {
      AddAll(found, MeasuredInColumn(model, *branch, column));
    }
    return found;
  }
  const bool is_own = relation.kind != Relation::Kind::kSelect || relation.group_sets.size() > 1 ||
                      sql::AnyExpression(relation.items[column], sql::IsUnnest);
  if (is_own) return {&relation};
  const Node& item = relation.items[column];
  found = relation.is_grouped ? MeasuredInGroups(model, relation, item) : Measured(model, item);
  // What is computed from nothing is the block's own, unless it is a constant in a joined row.
  return found.empty() && !relation.PassesRows() ? Relations{&relation} : found;
}

// Visits the operands whose values an expression can pass on.
void ForEachOperand(const Node& expression, const std::function<void(const Node&)>& visit) {
  if (sql::IsCondition(expression) || expression.Calls(sql::Trait::kCountsCondition)) return;
  if (expression.kind == NodeKind::kCase) {
    for (const Node& when : expression.operands) visit(when[0]);
    visit(expression.Get(Part::kElse));
  } else if (expression.IsCall()) {
    const std::string& name = expression.name;
    const std::vector<Node>& arguments = expression.operands;
    const bool has_test = name == "if" && !arguments.empty();
    std::for_each(arguments.begin() + static_cast<int>(has_test), arguments.end(), visit);
    // percentile_cont(0.5) WITHIN GROUP (ORDER BY x) takes x.
    if (expression.kind == NodeKind::kCall && (name.starts_with("quantile") || name == "mode")) {
      for (const Node& order : expression.All(Part::kOrder)) visit(order[0]);
    }
  } else {
    sql::ForEachSubexpression(expression, visit);
  }
}

}  // namespace

Relations Measured(const Model& model, const Node& expression) {
  if (const auto use = model.ColumnIn(expression)) {
    return MeasuredInColumn(model, *use->relation, use->column);
  }
  Relations found;
  if (const Relation* inner = model.AsSubquery(expression);
      inner != nullptr && !sql::IsCondition(expression)) {
    for (const Node& column : inner->outer) AddAll(found, Measured(model, column));
  }
  ForEachOperand(expression, [&](const Node& operand) { AddAll(found, Measured(model, operand)); });
  return found;
}

Relations MeasuredInGroups(const Model& model, const Relation& block, const Node& expression) {
  if (!sql::AnyExpression(expression, sql::IsAggregate)) return Measured(model, expression);
  Relations found;
  if (!sql::IsAggregate(expression)) {
    ForEachOperand(expression, [&](const Node& operand) {
      AddAll(found, MeasuredInGroups(model, block, operand));
    });
    return found;
  }
  // max(o.total), grouped by o.id, is still a value of one order.
  if (sql::PicksValue(expression)) {
    Relations keyed;
    for (const Node& key : block.groups) AddAll(keyed, Measured(model, key));
    found = Measured(model, expression[0]);
    std::erase_if(found, [&](const Relation* one) { return !Contains(keyed, one); });
  }
  return found.empty() ? Relations{&block} : found;
}

Relations Leaves(const Relation& relation) {
  return relation.PassesRows() ? JoinedLeaves(relation) : Relations{&relation};
}

Relations JoinedLeaves(const Relation& block) {
  Relations found;
  for (const Relation* source : block.Sources()) AddAll(found, Leaves(*source));
  return found;
}

Relations Identity(const Model& model, const Relation& relation, const Relation& block) {
  Relations found = {&relation};
  for (const Node& column : relation.outer) {
    for (const Relation* used : Measured(model, column)) {
      if (block.Contains(*used)) AddAll(found, Identity(model, *used, block));
    }
  }
  return found;
}

bool AreExclusive(const Relation& a, const Relation& b) {
  const Relation* common = &a;
  while (!common->Contains(b)) common = common->parent;
  return common->kind == Relation::Kind::kUnion && common != &a && common != &b;
}

}  // namespace lakekey::query
