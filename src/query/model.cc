#include "query/model.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/text.h"

namespace lakekey::query {
namespace {

void VisitJoins(From& from, const std::function<void(From&)>& visit) {
  if (from.source != nullptr) return;
  VisitJoins(*from.left, visit);
  VisitJoins(*from.right, visit);
  visit(from);
}

}  // namespace

bool From::Holds(const Relation& relation) const {
  if (source != nullptr) return source->Contains(relation);
  return right->Holds(relation) || left->Holds(relation);
}

bool From::NullExtends(const From& side) const {
  return type == JoinType::kFull || is_positional ||
         type == (&side == left.get() ? JoinType::kRight : JoinType::kLeft);
}

std::string Relation::Label() const {
  if (name.empty()) return alias.empty() ? "a subquery" : alias;
  const bool is_renamed = !alias.empty() && !EqualsIgnoreCase(alias, name) &&
                          !Lower(name).ends_with("." + Lower(alias));
  return is_renamed ? Str("{} {}", name, alias) : name;
}

bool Relation::Contains(const Relation& other) const {
  return &other == this || PartWith(other) != nullptr;
}

const Relation* Relation::PartWith(const Relation& other) const {
  const Relation* at = &other;
  while (at != nullptr && at->parent != this) at = at->parent;
  return at;
}

bool Relation::IsOptional() const {
  if (role == Role::kBranch) return true;
  if (role != Role::kSource) return false;
  for (const From* join = parent->from.get(); join->source == nullptr;) {
    const From& side = join->right->Holds(*this) ? *join->right : *join->left;
    if (join->NullExtends(side)) return true;
    join = &side;
  }
  return false;
}

bool Relation::IsOptionalIn(const Relation& block) const {
  return this != &block && (IsOptional() || parent->IsOptionalIn(block));
}

bool Relation::PassesRows() const {
  return !is_grouped && !is_distinct && !has_unnest && !is_recursive && !parts.empty() &&
         (kind == Kind::kSelect || kind == Kind::kUnion);
}

Relations Relation::Sources() const {
  Relations sources;
  std::ranges::copy_if(parts, std::back_inserter(sources),
                       [](const Relation* part) { return part->role != Role::kFilter; });
  return sources;
}

// NOLINTBEGIN(bugprone-return-const-ref-from-parameter): the key is part of the parse tree.
const Node& Relation::Resolve(const Node& key) const {
  const bool is_position =
      key.kind == NodeKind::kInteger && key.number >= 1 && key.number <= std::ssize(items);
  return is_position ? items[key.number - 1] : key;
}
// NOLINTEND(bugprone-return-const-ref-from-parameter)

void Relation::ForEachJoin(const std::function<void(From&)>& visit) const {
  if (from) VisitJoins(*from, visit);
}

void Relation::ForEachExpression(const std::function<void(const Node&)>& visit) const {
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (needed[i]) visit(items[i]);
  }
  ForEachJoin([&](const From& join) { std::ranges::for_each(join.on, visit); });
  std::ranges::for_each(where, visit);
  std::ranges::for_each(groups, visit);
  if (having) visit(having);
  if (qualify) visit(qualify);
  ForEachSortKey(visit);
  sql::ForEachSubexpression(limit, visit);
  sql::ForEachSubexpression(node, visit);
}

std::vector<const Node*> Relation::ExpressionNodes() const {
  std::vector<const Node*> nodes;
  const std::function<void(const Node&)> add = [&](const Node& expression) {
    nodes.push_back(&expression);
    sql::ForEachSubexpression(expression, add);
  };
  ForEachExpression(add);
  return nodes;
}

void Relation::ForEachSortKey(const std::function<void(const Node&)>& visit) const {
  std::ranges::for_each(distinct_on, visit);
  for (const Node& order : orders) visit(order[0]);
}

Relation& Model::Add(Relation* parent, Relation::Role role) {
  Relation& relation = relations_.emplace_back();
  relation.id = static_cast<int>(relations_.size()) - 1;
  relation.parent = parent;
  relation.role = role;
  if (parent != nullptr && role != Relation::Role::kSubquery) parent->parts.push_back(&relation);
  return relation;
}

std::optional<ColumnUse> Model::ColumnIn(const Node& expression) const {
  if (expression.column < 0) return std::nullopt;
  return ColumnUse{&relations_[expression.relation], expression.column};
}

std::optional<ColumnUse> Model::AsColumn(const Node& expression) const {
  const std::optional<ColumnUse> column = ColumnIn(expression);
  return column && expression.names.size() == 2 ? column : std::nullopt;
}

std::optional<ColumnUse> Model::Origin(const Node& expression) const {
  const std::optional<ColumnUse> use = AsColumn(expression);
  if (!use || use->relation->kind == Relation::Kind::kTable) return use;
  if (use->relation->kind != Relation::Kind::kSelect || !use->relation->PassesRows()) {
    return std::nullopt;
  }
  return Origin(use->relation->items[use->column]);
}

std::optional<ColumnUse> Model::BaseColumn(const Node& expression) const {
  const std::optional<ColumnUse> use = AsColumn(expression);
  if (!use || use->relation->kind == Relation::Kind::kTable) return use;
  const Relation* block = use->relation;
  while (block->kind != Relation::Kind::kSelect && !block->parts.empty()) block = block->parts[0];
  if (block->kind != Relation::Kind::kSelect) return std::nullopt;
  return BaseColumn(block->items[use->column]);
}

bool Model::RejectsNulls(const Node& test) const {
  if (test.IsConjunction()) {
    return std::ranges::all_of(test.operands, [&](const Node& one) { return RejectsNulls(one); });
  }
  if (test.kind == NodeKind::kBetween || test.kind == NodeKind::kIn ||
      test.kind == NodeKind::kIsNotNull) {
    return AsColumn(test[0]).has_value();
  }
  return test.Is(NodeKind::kEqual, NodeKind::kGreaterOrEqual) &&
         (AsColumn(test[0]) || AsColumn(test[1]));
}

bool Model::Substitute(Node& expression) const {
  if (ColumnIn(expression)) {
    const auto use = AsColumn(expression);
    if (use) expression = use->relation->items[use->column];
    return use.has_value();
  }
  bool is_done = true;
  sql::ForEachSubexpression(expression, [&](Node& child) { is_done &= Substitute(child); });
  return is_done;
}

const Relation* Model::AsSubquery(const Node& expression) const {
  const bool is_bound = expression.IsSubquery() && expression.relation >= 0;
  return is_bound ? &relations_[expression.relation] : nullptr;
}

std::vector<ColumnUse> Model::ColumnsOf(const Node& expression) const {
  std::vector<ColumnUse> columns;
  sql::AnyExpression(expression, [&](const Node& part) {
    if (const auto column = ColumnIn(part)) columns.push_back(*column);
    if (const Relation* inner = AsSubquery(part)) {
      for (const Node& outer : inner->outer) {
        std::ranges::copy(ColumnsOf(outer), std::back_inserter(columns));
      }
    }
    return false;
  });
  return columns;
}

void Model::MarkUses() {
  for (Relation& relation : relations_) {
    relation.is_live = false;
    relation.needed.assign(relation.columns.size(), relation.parent == nullptr);
    relation.uses = 0;
    relation.outer.clear();
  }
  Mark(root());
}

// All that can use a relation's columns is marked before the relation is.
void Model::Mark(Relation& relation) {
  relation.is_live = true;
  const bool has_branches = relation.kind != Relation::Kind::kSelect && !relation.parts.empty();
  if (relation.is_distinct || relation.is_recursive ||
      relation.kind == Relation::Kind::kComparison || (has_branches && !relation.orders.empty())) {
    relation.needed.assign(relation.columns.size(), true);
  }
  relation.ForEachSortKey([&](const Node& key) {
    const Node& item = relation.Resolve(key);
    if (&item != &key) relation.needed[&item - relation.items.data()] = true;
  });
  for (std::size_t i = 0; i < relation.items.size() && relation.has_unnest; ++i) {
    if (sql::AnyExpression(relation.items[i], sql::IsUnnest)) relation.needed[i] = true;
  }

  for (const Node* part : relation.ExpressionNodes()) {
    if (const auto use = ColumnIn(*part)) {
      Relation& owner = relations_[use->relation->id];
      owner.needed[use->column] = true;
      ++owner.uses;
      for (Relation* at = &relation; at != owner.parent; at = at->parent) {
        at->outer.push_back(MakeColumn(owner, use->column));
      }
    } else if (const Relation* found = AsSubquery(*part); found != nullptr && !found->is_live) {
      Relation& inner = relations_[found->id];
      inner.needed.assign(inner.columns.size(), part->kind != NodeKind::kExists);
      Mark(inner);
    }
  }
  for (Relation* part : std::views::reverse(relation.parts)) {
    if (has_branches) part->needed = relation.needed;
    Mark(*part);
  }
}

Node MakeColumn(const Relation& relation, int column) {
  Node name = sql::MakeName({Str("s{}", relation.id), Str("c{}", column)});
  name.relation = relation.id;
  name.column = column;
  return name;
}

}  // namespace lakekey::query
