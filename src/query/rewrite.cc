#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "query/guard/functional_dependencies.h"
#include "query/passes.h"

namespace lakekey::query {
namespace {

class Rewriter {
 public:
  Rewriter(Workspace& workspace, Model& model) : model_(model), prober_(workspace, model) {}

  std::vector<std::string> Run() {
    // Dropping one join may leave the table before it unused.
    while (std::ranges::any_of(model_.relations(), [&](Relation& block) {
      return block.is_live && block.from && (DropJoin(block, *block.from) || DropDistinct(block));
    })) {
      model_.MarkUses();
    }
    return std::move(rewrites_);
  }

 private:
  // Notes a rewrite, if it rests on a key.
  bool Note(const std::string& dropped, const FunctionalDependencies& dependencies) {
    const std::vector<std::string>& reasons = dependencies.reasons();
    const auto is_key = [](const std::string& reason) { return reason.ends_with("proven key"); };
    if (std::ranges::none_of(reasons, is_key)) return false;
    rewrites_.push_back(Str("dropped {}: {}", dropped, Join(reasons, "; ")));
    return true;
  }

  bool DropDistinct(Relation& block) {
    FunctionalDependencies dependencies(prober_, Evidence::kProvenKeys);
    if (!block.is_distinct || !dependencies.IsDistinctAnyway(block) ||
        !Note("DISTINCT", dependencies)) {
      return false;
    }
    block.is_distinct = false;
    return true;
  }

  bool DropJoin(Relation& block, From& join) {
    if (join.source != nullptr || join.is_asof || join.is_positional) return false;
    for (auto [side, other] :
         {std::pair(&join.right, &join.left), std::pair(&join.left, &join.right)}) {
      Relation* source = (*side)->source;
      if (source == nullptr || source->role != Relation::Role::kSource) continue;
      const bool is_outer = join.NullExtends(**side) && !join.NullExtends(**other);
      if (is_outer ? DropOuter(*source, join) : DropParent(block, *source, join)) {
        std::erase(block.parts, source);
        const std::unique_ptr<From> kept = std::move(*other);
        join = std::move(*kept);
        return true;
      }
    }
    return DropJoin(block, *join.left) || DropJoin(block, *join.right);
  }

  bool DropOuter(const Relation& source, const From& join) {
    const auto uses =
        std::ranges::count(model_.ColumnsOf(sql::MakeAnd(join.on)), &source, &ColumnUse::relation);
    FunctionalDependencies dependencies(prober_, Evidence::kProvenKeys);
    return uses == source.uses && dependencies.MatchesOnce(source, join.on) &&
           Note("the unused LEFT JOIN of " + source.Label(), dependencies);
  }

  // The lists of conditions that every joined row meets.
  static void CollectFilters(From& from, std::vector<std::vector<Node>*>& lists) {
    if (from.source != nullptr || from.is_asof) return;
    if (from.type == JoinType::kInner && !from.is_positional) lists.push_back(&from.on);
    if (!from.NullExtends(*from.left)) CollectFilters(*from.left, lists);
    if (!from.NullExtends(*from.right) && !from.Filters()) CollectFilters(*from.right, lists);
  }

  // If a test equates a column of `parent` with one that every joined row has from a table.
  std::optional<std::pair<ColumnUse, int>> AsReference(const Node& test, const Relation& parent) {
    if (test.kind != NodeKind::kEqual) return std::nullopt;
    for (const auto& [ours, theirs] : {std::pair(0, 1), std::pair(1, 0)}) {
      const auto key = model_.AsColumn(test[theirs]);
      const auto origin = model_.Origin(test[ours]);
      if (key && key->relation == &parent && origin && origin->relation != &parent &&
          parent.parent->Contains(*origin->relation) &&
          !origin->relation->IsOptionalIn(*parent.parent)) {
        return std::pair(*origin, key->column);
      }
    }
    return std::nullopt;
  }

  bool DropParent(Relation& block, const Relation& parent, From& join) {
    if (parent.ref == nullptr || !parent.ref->table->key() || model_.has_collation) return false;
    std::vector<std::vector<Node>*> lists = {&block.where};
    CollectFilters(*block.from, lists);
    if (!Contains(lists, &join.on)) return false;
    std::set<const Relation*> children;
    std::vector<std::pair<int, int>> pairs;
    std::vector<Node> tests;
    for (const std::vector<Node>* list : lists) {
      for (const Node& test : *list) {
        const auto reference = AsReference(test, parent);
        if (!reference) continue;
        children.insert(reference->first.relation);
        pairs.emplace_back(reference->first.column, reference->second);
        tests.push_back(test);
      }
    }
    if (children.size() != 1 || std::ssize(tests) != parent.uses) return false;
    const TableRef& child = *(*children.begin())->ref;
    FunctionalDependencies dependencies(prober_, Evidence::kProvenKeys);
    if (parent.ref->subset->is_fixed() || !dependencies.MatchesOnce(parent, tests) ||
        !child.table->ReferenceHolds(pairs, *parent.ref->table)) {
      return false;
    }
    std::vector<std::string> names;
    for (const auto& pair : pairs) {
      if (child.subset->HasNulls(pair.first)) return false;
      names.push_back(child.table->columns()[pair.first]);
    }
    rewrites_.push_back(
        Str("dropped the unused join of {}: {} ({}) is a proven foreign key with no "
            "NULL, and {}",
            parent.Label(), child.table->name(), Join(names), dependencies.reasons()[0]));
    for (std::vector<Node>* list : lists) {
      std::erase_if(*list, [&](const Node& test) { return Contains(tests, test); });
    }
    std::ranges::move(join.on, std::back_inserter(block.where));
    return true;
  }

  Model& model_;
  Prober prober_;
  std::vector<std::string> rewrites_;
};

}  // namespace

std::vector<std::string> Rewrite(Workspace& workspace, Model& model) {
  return model.is_rewritable ? Rewriter(workspace, model).Run() : std::vector<std::string>();
}

}  // namespace lakekey::query
