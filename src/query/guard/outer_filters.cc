#include "query/guard/outer_filters.h"

#include <algorithm>
#include <set>

#include "base/ranges.h"

namespace lakekey::query {
namespace {

bool IsInteger(const Node& node) { return node.kind == NodeKind::kInteger; }

bool IsZero(const Node& node) { return IsInteger(node) && node.number == 0; }

bool IsFalse(const Node& test) {
  if (test.kind == NodeKind::kCast) return test[0].kind == NodeKind::kString && test[0].text == "f";
  return test.Is(NodeKind::kEqual, NodeKind::kNotEqual) && IsInteger(test[0]) &&
         IsInteger(test[1]) &&
         (test[0].number == test[1].number) != (test.kind == NodeKind::kEqual);
}

bool PicksRows(const Relation& relation) {
  return relation.limit || !relation.distinct_on.empty() || relation.is_sampled;
}

void Rebind(Node& part, const Relation& branch) {
  if (part.column >= 0) part.relation = branch.id;
  sql::ForEachSubexpression(part, [&](Node& child) { Rebind(child, branch); });
}

// The conditions on a relation's own columns that its rows must meet to matter.
std::vector<Node> FiltersOnColumns(const Model& model, const Relation& relation) {
  const Relation* parent = relation.parent;
  if (parent == nullptr || PicksRows(relation) || parent->is_recursive) return {};
  if (relation.role == Relation::Role::kBranch) {
    std::vector<Node> tests = FiltersOnColumns(model, *parent);
    for (Node& test : tests) Rebind(test, relation);
    return tests;
  }
  if (relation.role != Relation::Role::kSource) return {};
  std::vector<Node> tests = OuterFilters(model, *parent);
  std::ranges::copy(parent->where, std::back_inserter(tests));
  bool counts_on_order = false;
  parent->ForEachJoin([&](const From& join) {
    counts_on_order |= join.is_asof || join.is_positional;
    if (!join.Holds(relation) || join.type == JoinType::kAnti) return;
    const From& other = join.left->Holds(relation) ? *join.right : *join.left;
    if (!join.NullExtends(other)) std::ranges::copy(join.on, std::back_inserter(tests));
  });
  std::erase_if(tests, [&](const Node& test) {
    const std::vector<ColumnUse> columns = model.ColumnsOf(test);
    const auto is_unmovable = [&](const Node& part) {
      const Relation* inner = model.AsSubquery(part);
      return sql::IsVolatile(part) || (inner != nullptr && !inner->outer.empty());
    };
    return counts_on_order || sql::AnyExpression(test, is_unmovable) ||
           std::ranges::count(columns, &relation, &ColumnUse::relation) != std::ssize(columns) ||
           (relation.IsOptional() && !columns.empty() && !model.RejectsNulls(test));
  });
  return tests;
}

// Whether a condition is made of these expressions alone.
bool IsMadeOf(const Node& part, const std::vector<Node>& keys) {
  if (Contains(keys, sql::Aliased(part, ""))) return true;
  bool all = part.column < 0;
  sql::ForEachSubexpression(part, [&](const Node& child) { all = all && IsMadeOf(child, keys); });
  return all;
}

// Conditions on a SELECT's groups, or else on its joined rows, that need no aggregate.
std::vector<Node> FiltersOnGroups(const Model& model, const Relation& block) {
  std::vector<Node> tests;
  for (Node& test : FiltersOnColumns(model, block)) {
    if (model.Substitute(test)) tests.push_back(std::move(test));
  }
  // A window function sees the rows that are dropped later, unless whole partitions are.
  for (const Node* part : block.has_window ? block.ExpressionNodes() : std::vector<const Node*>()) {
    if (part->kind != NodeKind::kWindow) continue;
    std::erase_if(tests,
                  [&](const Node& test) { return !IsMadeOf(test, part->All(Part::kPartitions)); });
  }
  std::ranges::move(sql::Conjuncts(block.having), std::back_inserter(tests));
  std::erase_if(tests, [&](const Node& test) {
    return sql::AnyExpression(test, [&](const Node& part) {
      const Relation* inner = model.AsSubquery(part);
      return sql::IsAggregate(part) || sql::IsUnnest(part) || part.kind == NodeKind::kWindow ||
             sql::IsVolatile(part) || (inner != nullptr && !inner->outer.empty());
    });
  });
  return tests;
}

// The keys without which a subtotal row fails the test.
std::vector<Node> RequiredKeys(const Model& model, const Node& test) {
  if (test.kind == NodeKind::kEqual && test[0].kind == NodeKind::kGrouping) {
    return IsZero(test[1]) ? test[0].operands : std::vector<Node>();
  }
  if (test.IsConjunction() || !model.RejectsNulls(test)) return {};
  return test.IsComparison() ? test.operands : std::vector{test[0]};
}

}  // namespace

bool IsDiscarded(const Relation& relation) {
  const Node& limit = relation.limit;
  return (limit.kind == NodeKind::kLimit && std::ranges::any_of(limit.operands, IsZero)) ||
         std::ranges::any_of(relation.where, IsFalse) ||
         (relation.parent != nullptr && IsDiscarded(*relation.parent));
}

std::vector<Node> OuterFilters(const Model& model, const Relation& block) {
  std::vector<Node> tests = FiltersOnGroups(model, block);
  if (block.group_sets.size() <= 1) return tests;
  const std::vector<std::vector<Node>> groupings = CoarsestGroupings(model, block);
  // Any other condition may keep a subtotal of the rows that it drops.
  std::erase_if(tests, [&](const Node& test) {
    const auto has_its_keys = [&](const std::vector<Node>& keys) { return IsMadeOf(test, keys); };
    if (test.kind == NodeKind::kIsNull && test[0].kind == NodeKind::kColumn &&
        std::ranges::all_of(groupings, has_its_keys)) {
      return false;
    }
    return !model.RejectsNulls(test) || sql::AnyExpression(test, [](const Node& part) {
      return part.kind == NodeKind::kGrouping || part.kind == NodeKind::kCoalesce ||
             part.kind == NodeKind::kCase;
    });
  });
  return tests;
}

std::vector<std::vector<Node>> CoarsestGroupings(const Model& model, const Relation& block) {
  if (block.group_sets.size() <= 1) return {block.groups};
  std::set<std::set<std::size_t>> sets;
  for (const auto& set : block.group_sets) sets.emplace(set.begin(), set.end());
  for (const Node& test : FiltersOnGroups(model, block)) {
    for (const Node& key : RequiredKeys(model, test)) {
      const std::size_t position = std::ranges::find(block.groups, key) - block.groups.begin();
      if (position == block.groups.size()) continue;
      std::erase_if(sets, [&](const auto& set) { return !set.contains(position); });
    }
  }
  std::vector<std::vector<Node>> groupings;
  for (const auto& set : sets) {
    const auto is_coarser = [&](const auto& other) {
      return other.size() < set.size() && std::ranges::includes(set, other);
    };
    if (std::ranges::any_of(sets, is_coarser)) continue;
    groupings.push_back(Map(set, [&](std::size_t key) { return block.groups[key]; }));
  }
  return groupings;
}

}  // namespace lakekey::query
