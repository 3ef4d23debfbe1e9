#include "query/guard/functional_dependencies.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "query/guard/further_keys.h"
#include "types/type_facts.h"

namespace lakekey::query {
namespace {

using Kind = Relation::Kind;

// How it is known that the two rows agree in a value.
struct Agreement {
  bool is_strict = false;    // Through an equality, which leaves out NULL.
  bool is_constant = false;  // Through a filter, and not a join.
};
using Columns = std::map<int, Agreement>;

bool IsExactNumber(const arrow::DataType& type) {
  return arrow::is_integer(type.id()) || type.id() == arrow::Type::DECIMAL128;
}

// Whether comparing a column with another type keeps all of the column's values apart.
bool ComparesLosslessly(const TypePtr& column, const TypePtr& other) {
  if (!column || !other) return false;
  if (IsExactNumber(*column)) return IsExactNumber(*other);
  if (types::IsText(*column)) return types::IsText(*other);
  return column->Equals(*other) && column->id() != arrow::Type::INTERVAL_MONTH_DAY_NANO;
}

bool IsOne(const Node& value) { return value.kind == NodeKind::kInteger && value.number == 1; }

Relations BranchesOf(const Relation& query) {
  if (query.kind != Kind::kUnion || query.is_recursive) return {&query};
  Relations branches = BranchesOf(*query.parts[0]);
  std::ranges::copy(BranchesOf(*query.parts[1]), std::back_inserter(branches));
  return branches;
}

// Whether each branch has a constant of its own in this column, so that the column tells the
// branch.
bool IsLabel(const Relations& branches, int column) {
  std::set<std::pair<std::string, std::int64_t>> labels;
  return std::ranges::all_of(branches, [&](const Relation* branch) {
    if (branch->kind != Kind::kSelect) return false;
    const Node& item = branch->items[column];
    return (item.kind == NodeKind::kString || item.kind == NodeKind::kInteger) &&
           labels.emplace(item.text, item.number).second;
  });
}

}  // namespace

// What two rows of one block are known to agree in.
class FunctionalDependencies::Block {
 public:
  Block(FunctionalDependencies& dependencies, const Relation& block, const Premise& premise)
      : dependencies_(dependencies),
        model_(dependencies.prober_.model()),
        block_(block),
        premise_(premise) {
    // Under a collation, values that are grouped together may differ.
    const auto known = premise.known.find(&block);
    if (known == premise.known.end() || model_.has_collation) return;
    for (const Node& value : known->second) Learn(value, {});
  }

  // Whether two rows of a relation are the same if they agree in these columns.
  static bool DeterminesRow(FunctionalDependencies& dependencies, const Relation& relation,
                            const Premise& premise, const Columns& columns) {
    if (Contains(premise.present, &relation)) return true;
    if (relation.limit.kind == NodeKind::kLimit &&
        std::ranges::any_of(relation.limit.operands, IsOne))
      return true;
    if (relation.is_distinct && columns.size() == relation.columns.size()) {
      return dependencies.reasons_.push_back(relation.Label() + " is distinct"), true;
    }
    if (relation.kind == Kind::kTable) return DeterminesTableRow(dependencies, relation, columns);
    if (relation.kind == Kind::kSelect) {
      Block block(dependencies, relation, premise);
      for (const auto& [column, how] : columns) block.Learn(relation.items[column], how);
      return block.Reaches(Stage::kOutput, relation.is_distinct);
    }
    if (relation.kind == Kind::kOpaque) return DeterminesGeneratedRow(relation, columns);
    if (relation.is_recursive) return false;
    // A column whose branches differ in type is cast, which may make different values equal.
    Columns uncast = columns;
    std::erase_if(uncast, [&](const auto& known) {
      return !dependencies.prober_.StoredTypeOf({&relation, known.first});
    });
    if (relation.kind == Kind::kComparison) {
      return DeterminesRow(dependencies, *relation.parts[0], premise, uncast);
    }
    const auto determines = [&](const Relation* branch) {
      return DeterminesRow(dependencies, *branch, premise, uncast);
    };
    for (const Relation* branch : relation.parts) {
      const auto is_inside = [&](const Relation* shared) { return branch->Contains(*shared); };
      if (std::ranges::any_of(premise.present, is_inside) ||
          std::ranges::any_of(premise.within, is_inside)) {
        return determines(branch);
      }
    }
    const Relations branches = BranchesOf(relation);
    const auto is_label = [&](const auto& known) { return IsLabel(branches, known.first); };
    return std::ranges::any_of(uncast, is_label) && std::ranges::all_of(branches, determines);
  }

  void Learn(const Node& value, Agreement how) {
    if (const auto use = model_.AsColumn(value)) {
      const auto [known, is_new] = columns_[use->relation].try_emplace(use->column, how);
      changed_ |= is_new || (how.is_strict && !known->second.is_strict);
      known->second.is_strict |= how.is_strict;
      known->second.is_constant &= how.is_constant;
      return;
    }
    if (how.is_strict && !Contains(strict_values_, value)) strict_values_.push_back(value);
    if (!Contains(values_, value)) {
      values_.push_back(value);
      changed_ = true;
    }
  }

  // With a `goal`, only that source need be the same.
  bool Reaches(Stage stage, bool is_distinct, const Relation* goal = nullptr) {
    if (stage != Stage::kJoined && block_.group_sets.size() > 1) return false;
    for (const Node& test : sql::Conjuncts(stage == Stage::kOutput ? block_.qualify : Node())) {
      if ((test.kind == NodeKind::kEqual || test.kind == NodeKind::kLessOrEqual) && IsOne(test[1]))
        Learn(test[0], {});
    }
    const Relations sources = block_.Sources();
    const auto determine = [&](const Relation* source) { return Determine(*source); };
    while (true) {
      changed_ = false;
      for (const Node& test : block_.where) Apply(test, block_.from.get());
      if (block_.from) Walk(*block_.from, true);
      if (goal != nullptr ? same_.contains(goal) : IsSameRow(stage, is_distinct)) return true;
      if (changed_) continue;
      // Reading columns comes last, since a key that is proven may determine the same sources.
      const Evidence allowed = std::exchange(dependencies_.evidence_, Evidence::kProvenKeys);
      const bool is_determined = std::ranges::any_of(sources, determine);
      dependencies_.evidence_ = allowed;
      if (is_determined) continue;
      if (allowed == Evidence::kProvenKeys || std::ranges::none_of(sources, determine))
        return false;
    }
  }

  bool Matches(const Relation& source, const std::vector<Node>& conditions) {
    for (const Relation* other : block_.parts) {
      if (other != &source) same_.insert(other);
    }
    decided_.insert(&source);
    const From side{const_cast<Relation*>(&source)};  // NOLINT(*-const-cast): it is only read.
    for (const Node& test : conditions) Apply(test, &side);
    return Determine(source);
  }

 private:
  // A series has each value once, and VALUES shows its rows.
  static bool DeterminesGeneratedRow(const Relation& relation, const Columns& columns) {
    const Node& item = relation.node;
    if (item.kind == NodeKind::kTableFunction) {
      return (columns.contains(0) &&
              (item[0].Calls("range") || item[0].Calls("generate_series"))) ||
             (item.has_ordinality &&
              columns.contains(static_cast<int>(relation.columns.size()) - 1));
    }
    return item.kind == NodeKind::kValues && item.operands.size() == 1;
  }

  static bool DeterminesTableRow(FunctionalDependencies& dependencies, const Relation& relation,
                                 const Columns& columns) {
    LakeTable& table = *relation.ref->table;
    const auto rely = [&](const std::vector<int>& key, const char* because) {
      const std::string names = Join(table.NamesAt(key));
      dependencies.reasons_.push_back(key.empty()
                                          ? Str("{} has at most one row", table.name())
                                          : Str("{} ({}) {}", table.name(), names, because));
      return true;
    };
    const auto is_known = [&](int column) { return columns.contains(column); };
    const auto is_strict = [&](int column) { return columns.at(column).is_strict; };
    const auto key = table.KeyPositions();
    if (key && std::ranges::all_of(*key, is_known) && table.KeyHolds() &&
        (std::ranges::all_of(*key, is_strict) || !table.KeyHasNulls())) {
      return rely(*key, "is a proven key");
    }
    if (dependencies.evidence_ == Evidence::kProvenKeys) return false;
    std::vector<int> joined;
    std::vector<int> all;
    for (const auto& [column, how] : columns) {
      all.push_back(column);
      if (!how.is_constant) joined.push_back(column);
    }
    for (const std::vector<int>& tried : {joined, all}) {
      if (relation.ref->subset->IsUnique(tried, !std::ranges::all_of(tried, is_strict))) {
        return rely(tried, "is unique in the data");
      }
    }
    return false;
  }

  bool IsKnown(const Node& value) const {
    if (Contains(values_, value)) return true;
    if (const auto use = model_.ColumnIn(value)) return IsKnown(*use);
    if (sql::IsVolatile(value) || sql::IsAggregate(value) || sql::IsUnnest(value) ||
        value.kind == NodeKind::kWindow || value.IsSubquery()) {
      return false;
    }
    bool all = true;
    sql::ForEachSubexpression(value, [&](const Node& child) { all = all && IsKnown(child); });
    return all;
  }

  bool IsKnown(const ColumnUse& use) const {
    if (use.relation->parent != &block_ || same_.contains(use.relation)) return true;
    const auto found = columns_.find(use.relation);
    return found != columns_.end() && found->second.contains(use.column);
  }

  template <typename Values>
  bool AreKnown(const Values& values) const {
    return std::ranges::all_of(values, [&](const auto& value) { return IsKnown(value); });
  }

  // Learns from a condition that holds wherever `side` has a row.
  void Apply(const Node& test, const From* side) {
    if (model_.has_collation || side == nullptr) return;
    const auto is_target = [&](const Node& value) {
      const auto use = model_.AsColumn(value);
      return use && use->relation->parent == &block_ && side->Holds(*use->relation) &&
             !same_.contains(use->relation);
    };
    LearnForFurtherKeys(test, *side);
    if (test.kind == NodeKind::kIsNull && is_target(test[0])) {
      Learn(test[0], {.is_constant = true});
    }
    if (!test.IsEquality()) return;
    const bool is_strict = test.kind == NodeKind::kEqual;
    for (const auto& [ours, theirs] : {std::pair(0, 1), std::pair(1, 0)}) {
      const Node& other = test[theirs];
      if (!is_target(test[ours]) || !IsKnown(other)) continue;
      if (!ComparesLosslessly(dependencies_.prober_.TypeOf(block_, test[ours]),
                              TypeAgainst(test[ours], other))) {
        continue;
      }
      Learn(test[ours], {is_strict, model_.ColumnsOf(other).empty()});
    }
  }

  // A key may have a filter or an expression, of which the rules for columns take no notice.
  void LearnForFurtherKeys(const Node& test, const From& side) {
    if (!has_further_keys_) return;
    const auto is_of_keyed_table = [&](const Node& value) {
      const std::vector<ColumnUse> uses = model_.ColumnsOf(value);
      return !uses.empty() && std::ranges::all_of(uses, [&](const ColumnUse& use) {
        return use.relation == uses.front().relation && use.relation->parent == &block_ &&
               side.Holds(*use.relation) && HasFurtherKeys(*use.relation);
      });
    };
    if (is_of_keyed_table(test) && !Contains(filters_, test)) filters_.push_back(test);
    if (test.kind != NodeKind::kEqual) return;
    for (const auto& [ours, theirs] : {std::pair(0, 1), std::pair(1, 0)}) {
      const Node& value = test[ours];
      if (!model_.AsColumn(value) && is_of_keyed_table(value) && !Contains(strict_values_, value) &&
          IsKnown(test[theirs]) &&
          ComparesLosslessly(dependencies_.prober_.TypeOf(block_, value),
                             TypeAgainst(value, test[theirs]))) {
        strict_values_.push_back(value);
      }
    }
  }

  bool MatchesFurtherKey(const Relation& source, const Columns& columns) {
    if (!HasFurtherKeys(source) || model_.has_collation) return false;
    std::vector<Node> values = strict_values_;
    for (const auto& [column, how] : columns) {
      if (how.is_strict) values.push_back(MakeColumn(source, column));
    }
    const auto key = values.empty()
                         ? std::nullopt
                         : FindFurtherKey(dependencies_.prober_, source, values, filters_);
    if (key)
      dependencies_.reasons_.push_back(
          Str("{} {} is a proven key", source.ref->table->name(), *key));
    return key.has_value();
  }

  TypePtr TypeAgainst(const Node& column, const Node& other) const {
    if (other.kind == NodeKind::kInteger) return arrow::int64();
    return dependencies_.prober_.TypeOf(block_, other.kind == NodeKind::kString ? column : other);
  }

  bool IsPresent(const From& side) const {
    const auto holds = [&](const Relation* shared) { return side.Holds(*shared); };
    return std::ranges::any_of(premise_.present, holds) ||
           std::ranges::any_of(premise_.within, holds);
  }

  // `is_decided`: either both rows have a row of this clause, or neither has.
  void Walk(const From& from, bool is_decided) {
    is_decided |= IsPresent(from);
    if (from.source != nullptr) {
      if (is_decided) changed_ |= decided_.insert(from.source).second;
      return;
    }
    if (from.Filters()) return Walk(*from.left, is_decided);
    for (const auto& [side, other] : {std::pair(from.left.get(), from.right.get()),
                                      std::pair(from.right.get(), from.left.get())}) {
      const bool is_kept = from.NullExtends(*other);  // The side has rows that fail the conditions.
      const bool decides =
          is_decided && (!from.NullExtends(*side) || DecidesMatch(from, *side, *other));
      if ((decides || IsPresent(*side)) && (!is_kept || IsPresent(*other))) {
        for (const Node& test : from.on) Apply(test, side);
      }
      Walk(*side, decides);
    }
    if (from.is_asof && from.type <= JoinType::kLeft && IsSame(*from.left)) {
      for (const Relation* source : block_.parts) {
        if (from.right->Holds(*source)) changed_ |= same_.insert(source).second;
      }
    }
  }

  // Whether both rows found a match on `side`, or neither did.
  bool DecidesMatch(const From& join, const From& side, const From& other) const {
    if (join.is_positional || (join.NullExtends(other) && !IsPresent(other))) return false;
    std::vector<Node> inputs = join.on;
    for (const Relation* source : block_.parts) {
      if (side.Holds(*source)) std::ranges::copy(source->outer, std::back_inserter(inputs));
    }
    return std::ranges::all_of(inputs, [&](const Node& input) {
      return !sql::AnyExpression(input, sql::IsVolatile) &&
             std::ranges::all_of(model_.ColumnsOf(input), [&](const ColumnUse& use) {
               return side.Holds(*use.relation) || IsKnown(use);
             });
    });
  }

  bool IsSame(const From& from) const {
    if (from.source != nullptr) return same_.contains(from.source);
    return IsSame(*from.left) && (from.Filters() || IsSame(*from.right));
  }

  // Whether this call is the first to find that the two rows have the same row of `source`.
  bool Determine(const Relation& source) {
    if (same_.contains(&source)) return false;
    const bool is_absent = std::ranges::any_of(premise_.absent, [&](const Relation* absent) {
      return source.Contains(*absent) && !absent->IsOptionalIn(source);
    });
    if (!is_absent && !Contains(premise_.present, &source)) {
      const Columns& columns = columns_[&source];
      // A value that is not NULL shows that both rows have a row of it.
      const bool is_decided =
          decided_.contains(&source) || HasKeyWithoutNulls(source, columns) ||
          std::ranges::any_of(columns, [](const auto& known) { return known.second.is_strict; });
      if (!is_decided || !AreKnown(source.outer)) return false;
      if (MatchesFurtherKey(source, columns)) return same_.insert(&source).second;
      // Nested blocks would otherwise be asked the same question exponentially often.
      std::size_t state = columns.size();
      for (const auto& known : columns) state += static_cast<std::size_t>(known.second.is_strict);
      if (!tried_.emplace(&source, dependencies_.evidence_, state).second) return false;
      if (!DeterminesSourceRow(source, columns)) return false;
    }
    return same_.insert(&source).second;
  }

  // The answer for a subquery that the premise says nothing of is the same for every term.
  bool DeterminesSourceRow(const Relation& source, const Columns& columns) {
    const auto is_inside = [&](const Relation* relation) { return source.Contains(*relation); };
    if (source.parts.empty() || premise_.present.empty() ||
        std::ranges::any_of(premise_.present, is_inside) ||
        std::ranges::any_of(premise_.within, is_inside) ||
        std::ranges::any_of(premise_.absent, is_inside) ||
        std::ranges::any_of(premise_.known | std::views::keys, is_inside)) {
      return DeterminesRow(dependencies_, source, premise_, columns);
    }
    std::string question = Str("{} {}", source.id, static_cast<int>(dependencies_.evidence_));
    for (const auto& [column, how] : columns)
      question += Str(" {}{}{}", column, how.is_strict, how.is_constant);
    std::map<std::string, bool>& answers = dependencies_.prober_.dependencies_found();
    if (const auto known = answers.find(question); known != answers.end()) return known->second;
    return answers[question] = DeterminesRow(dependencies_, source, premise_, columns);
  }

  static bool HasKeyWithoutNulls(const Relation& source, const Columns& columns) {
    if (source.ref == nullptr) return false;
    LakeTable& table = *source.ref->table;
    const auto key = table.KeyPositions();
    return key && columns.contains(key->front()) && !table.KeyHasNulls();
  }

  bool IsSameRow(Stage stage, bool is_distinct) {
    const auto rely = [&](const char* because) {
      return dependencies_.reasons_.push_back(Str("{} {}", block_.Label(), because)), true;
    };
    if (stage == Stage::kOutput) {
      if (is_distinct && AreKnown(block_.items)) return rely("is distinct");
      const auto is_known = [&](const Node& key) { return IsKnown(block_.Resolve(key)); };
      if (!block_.distinct_on.empty() && std::ranges::all_of(block_.distinct_on, is_known)) {
        return rely("has one row for each value of its DISTINCT ON");
      }
      if (block_.has_unnest) return false;
      if (std::ranges::any_of(values_, [&](const Node& value) {
            return value.Calls("row_number") && AreKnown(value.All(Part::kPartitions));
          })) {
        return rely("keeps one row of each partition");
      }
    }
    if (stage != Stage::kJoined && block_.is_grouped && AreKnown(block_.groups)) {
      return rely(block_.groups.empty() ? "is one row" : "is grouped by those columns");
    }
    return !block_.from || IsSame(*block_.from);
  }

  FunctionalDependencies& dependencies_;
  const Model& model_;
  const Relation& block_;
  const Premise& premise_;
  std::map<const Relation*, Columns> columns_;
  bool has_further_keys_ =
      std::ranges::any_of(block_.parts, [](const Relation* part) { return HasFurtherKeys(*part); });
  std::vector<Node> values_;
  std::vector<Node> strict_values_;  // Expressions in which they agree, and that are not NULL.
  std::vector<Node> filters_;  // Each holds wherever the one table that it is about has a row.
  std::set<const Relation*> same_;
  std::set<const Relation*> decided_;
  std::set<std::tuple<const Relation*, Evidence, std::size_t>> tried_;
  bool changed_ = false;
};

bool FunctionalDependencies::IsOneRow(const Premise& premise, const Place& place) {
  if (place.stage == Stage::kOutput) return Block::DeterminesRow(*this, *place.block, premise, {});
  return Block(*this, *place.block, premise).Reaches(place.stage, false);
}

bool FunctionalDependencies::Determines(const Premise& premise, const Relation& block,
                                        const Relation& relation) {
  const Relation* part = block.PartWith(relation);
  if (part == nullptr) return false;
  if (part != &relation && !premise.present.empty() && part->Contains(*premise.present[0])) {
    return Determines(premise, *part, relation);
  }
  return block.kind == Kind::kSelect &&
         Block(*this, block, premise).Reaches(Stage::kJoined, false, part);
}

bool FunctionalDependencies::IsDistinctAnyway(const Relation& block) {
  const Premise none;
  Block rows(*this, block, none);
  for (const Node& item : block.items) rows.Learn(item, {});
  return !prober_.model().has_collation && rows.Reaches(Stage::kOutput, false);
}

bool FunctionalDependencies::MatchesOnce(const Relation& source,
                                         const std::vector<Node>& conditions) {
  const Premise none;
  return Block(*this, *source.parent, none).Matches(source, conditions);
}

}  // namespace lakekey::query
