#include "query/guard/copies.h"

#include <algorithm>
#include <iterator>
#include <tuple>
#include <vector>

#include "query/desugar.h"
#include "query/guard/term.h"

namespace lakekey::query {
namespace {

void Renumber(Node& expression, int offset) {
  if (expression.relation >= 0) expression.relation += offset;
  if (expression.column >= 0) expression.names[0].clear();
  sql::ForEachSubexpression(expression, [&](Node& part) { Renumber(part, offset); });
}

// All of a relation's expressions, with `offset` added to the relations that they name.
std::vector<Node> RenumberedExpressions(const Relation& relation, int offset) {
  std::vector<Node> all = {relation.node, relation.having, relation.qualify, relation.limit};
  const auto add = [&](const std::vector<Node>& more) {
    std::ranges::copy(more, std::back_inserter(all));
  };
  for (const auto clause : {&Relation::items, &Relation::where, &Relation::groups,
                            &Relation::distinct_on, &Relation::orders}) {
    add(relation.*clause);
  }
  relation.ForEachJoin([&](const From& join) { add(join.on); });
  for (Node& expression : all) Renumber(expression, offset);
  return all;
}

auto OutlineOf(const Relation& relation) {
  return std::tuple(relation.kind, relation.is_distinct, relation.group_sets, relation.parts.size(),
                    relation.items.size(),
                    relation.ref != nullptr ? relation.ref->subset.get() : nullptr);
}

// The relations within a block have the numbers that follow its own.
bool AreCopies(const Model& model, const Relation& earlier, const Relation& later) {
  const auto& all = model.relations();
  const int offset = later.id - earlier.id;
  for (int id = later.id; id < std::ssize(all) && later.Contains(all[id]); ++id) {
    const Relation& other = all[id - offset];
    if (OutlineOf(other) != OutlineOf(all[id]) ||
        RenumberedExpressions(other, offset) != RenumberedExpressions(all[id], 0)) {
      return false;
    }
  }
  return true;
}

const Relation* OutermostUnion(const Relation& relation) {
  const Relation* found = nullptr;
  for (const Relation* at = relation.parent; at != nullptr; at = at->parent) {
    if (at->kind == Relation::Kind::kUnion) found = at;
  }
  return found;
}

}  // namespace

int FirstCopy(const Model& model, const Relation& block) {
  const Relation* around = OutermostUnion(block);
  for (int id = around != nullptr ? around->id : block.id; id < block.id; ++id) {
    if (AreCopies(model, model.relations()[id], block)) return id;
  }
  return block.id;
}

Relations WithUnpivotedCopies(const Model& model, const Relation& relation) {
  Relations found = {&relation};
  if (relation.alias.empty() || OutermostUnion(relation) == nullptr) return found;
  for (const Relation& other : model.relations()) {
    if (other.is_live && other.alias == relation.alias && AreExclusive(other, relation) &&
        CommonAncestor(other, relation).node.name == kUnpivotUnion) {
      found.push_back(&other);
    }
  }
  return found;
}

}  // namespace lakekey::query
