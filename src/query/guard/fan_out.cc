#include <algorithm>
#include <set>
#include <tuple>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "query/guard/findings.h"
#include "query/guard/functional_dependencies.h"
#include "query/guard/grain.h"
#include "query/guard/joins.h"

namespace lakekey::query {
namespace {

using Kind = Relation::Kind;
using Level = Finding::Level;

// The rows that FILTER or CASE leaves out add nothing, however often they are repeated.
Node FilterOf(const Node& call) {
  std::vector<Node> tests = call.All(Part::kCondition);
  const Node value = call.operands.empty() ? Node() : call[0];
  if (value && call.Calls(sql::Trait::kCountsCondition)) tests.push_back(value);
  const auto chooses = [](const Node& part) { return part.kind == NodeKind::kCase; };
  if (sql::AnyExpression(value, chooses) && !call.Calls(sql::Trait::kCollectsNulls)) {
    tests.push_back(call.Calls("sum")
                        ? sql::MakeNode(NodeKind::kNotEqual, {value, sql::MakeInteger(0)})
                        : sql::MakeNode(NodeKind::kIsNotNull, {value}));
  }
  return tests.empty() ? Node() : sql::MakeAnd(std::move(tests));
}

std::int64_t SizeOf(const Relation* relation) {
  return relation->ref == nullptr ? 0 : relation->ref->subset->row_count();
}

bool HasJoinNode(const Node& node) {
  return sql::AnyNode(node, [](const Node& part) { return part.kind == NodeKind::kJoin; });
}

class FanOutFinder {
 public:
  explicit FanOutFinder(Prober& prober) : prober_(prober), model_(prober.model()) {}

  std::vector<Finding> Run() {
    for (const Relation& block : model_.relations()) {
      if (!block.is_live) continue;
      if (block.is_recursive && HasJoinNode(block.node) &&
          sql::AnyNode(block.node, sql::IsRepeatSensitive)) {
        AddUncertain(block, "aggregates a join within a recursive query");
      }
      if (block.kind != Kind::kSelect || !block.HasJoin()) continue;
      for (const Node* part : block.ExpressionNodes()) {
        if (sql::IsRepeatSensitive(*part)) CheckAggregate(block, *part);
      }
    }
    const Relation& result = model_.root();
    if (result.PassesRows() && result.HasJoin() && !result.columns.empty() && findings_.empty()) {
      TryCheck({&result, Stage::kOutput, Leaves(result), true});
    }
    return std::move(findings_);
  }

 private:
  void CheckAggregate(const Relation& block, const Node& call) {
    UniquenessRequirement requirement{.block = &block, .call = call};
    if (call.kind == NodeKind::kWindow && block.is_grouped) {
      requirement.stage = Stage::kGroups;
      requirement.measured = MeasuredInGroups(model_, block, call);
      if (requirement.measured.empty() || Contains(requirement.measured, &block)) return;
    } else {
      requirement.measured = Measured(model_, call);
      requirement.filter = FilterOf(call);
      if (!call.operands.empty()) requirement.value = call[0];
    }
    TryCheck(std::move(requirement));
  }

  // A count that fails must not take with it what has been found of other aggregates.
  void TryCheck(UniquenessRequirement requirement) {
    try {
      Check(std::move(requirement));
    } catch (const sql::SqlError& error) {
      findings_.push_back(CannotAnalyse(WhyFailed(error)));
    }
  }

  void Check(UniquenessRequirement requirement) {
    const Relation& block = *requirement.block;
    std::erase_if(requirement.measured, [&](const Relation* one) { return !block.Contains(*one); });
    if (requirement.measured.empty()) {
      requirement.measured = JoinedLeaves(block);
      requirement.counts_rows = true;
    }
    std::ranges::stable_sort(requirement.measured, std::greater(), SizeOf);
    const bool may_lack = std::ranges::all_of(
        requirement.measured, [&](const Relation* one) { return one->IsOptionalIn(block); });
    const Node& decides =
        requirement.measured.size() > 1 && may_lack ? requirement.value : requirement.filter;
    const std::tuple question(&block, requirement.stage, requirement.measured, requirement.filter,
                              decides);
    if (Contains(checked_, question)) return;
    checked_.push_back(question);
    // A relation that is not repeated clears the rows that have it. The other rows remain.
    Relations remaining = requirement.measured;
    Relations absent;
    while (!remaining.empty()) {
      const auto [unrepeated, surplus] = FindLeastRepeated(requirement, remaining, absent);
      if (surplus > 0) return Report(requirement, *unrepeated, remaining, absent);
      std::erase(remaining, unrepeated);
      CheckUnrepeated(requirement, *unrepeated, remaining, absent);
      if (!unrepeated->IsOptionalIn(block)) return;
      absent.push_back(unrepeated);
    }
  }

  // The candidate that is least repeated, and how many of the rows repeat one of its own.
  std::pair<const Relation*, std::int64_t> FindLeastRepeated(UniquenessRequirement& requirement,
                                                             Relations candidates,
                                                             const Relations& absent) {
    for (const Evidence evidence : {Evidence::kProvenKeys, Evidence::kAnyUnique}) {
      for (const Relation* candidate : candidates) {
        if (FunctionalDependencies(prober_, evidence)
                .NeverRepeats(*candidate, *requirement.block, requirement.stage, absent)) {
          return {candidate, 0};
        }
      }
    }
    // Of equals, the first in the query is most likely the fact table.
    std::ranges::sort(candidates, {}, &Relation::id);
    // A many-to-many listing may be endless, and mostly shows itself in its first rows.
    constexpr std::int64_t kFirstRows = 1'000'000;
    if (!requirement.call) {
      requirement.max_rows = kFirstRows;
      const auto least = CountRepeats(requirement, candidates, absent);
      const BlockRows first = requirement.Select(candidates).first;
      const bool is_all = prober_.Count(first, {"count(*)"})[0] < kFirstRows;
      if (is_all || least.second == 0) requirement.max_rows = 0;
      if (is_all || least.second > 0) return least;
    }
    return CountRepeats(requirement, candidates, absent);
  }

  std::pair<const Relation*, std::int64_t> CountRepeats(const UniquenessRequirement& requirement,
                                                        const Relations& candidates,
                                                        const Relations& absent) {
    auto [rows, where] = requirement.Select(absent);
    std::vector<std::string> surpluses;
    for (const Relation* candidate : candidates) {
      const std::string number = rows.Number(*candidate);
      surpluses.push_back(Str("count({0}) - count(DISTINCT {1}) FILTER ({0} IS NOT NULL)", number,
                              prober_.Identify(rows, {candidate})));
    }
    const std::vector<std::int64_t> counts = prober_.Count(rows, surpluses, where);
    const auto least = std::ranges::min_element(counts);
    return {candidates[least - counts.begin()], *least};
  }

  void Report(const UniquenessRequirement& requirement, const Relation& least,
              const Relations& repeated, const Relations& absent) {
    Finding finding = ExplainFanOut(prober_, requirement, least, absent);
    const bool is_sure = std::ranges::all_of(absent, [&](const Relation* other) {
      return std::ranges::any_of(repeated,
                                 [&](const Relation* one) { return AreExclusive(*one, *other); });
    });
    if (!is_sure) {
      finding.message =
          Str("the grain is unclear. Where {} has no row, {}", absent[0]->Label(), finding.message);
    }
    finding.level = is_sure && requirement.call ? Level::kRefusal : Level::kUncertain;
    findings_.push_back(std::move(finding));
  }

  // The joins do not repeat this relation, but its own rows may be repeats already.
  void CheckUnrepeated(const UniquenessRequirement& requirement, const Relation& unrepeated,
                       Relations others, const Relations& absent) {
    if (unrepeated.kind == Kind::kTable) {
      std::erase_if(others, [&](const Relation* other) {
        return AreExclusive(*other, unrepeated) || (other->is_grouped && other->groups.empty());
      });
      if (!others.empty()) CheckCopies(requirement, unrepeated, others, absent);
    }
    if (!requirement.call) return;
    if (unrepeated.is_recursive && HasJoinNode(unrepeated.node)) {
      AddUncertain(unrepeated, "is recursive, and its joins may repeat rows");
    }
    if (unrepeated.kind == Kind::kComparison && unrepeated.parts[0]->HasJoin() &&
        !(requirement.counts_rows && unrepeated.is_distinct)) {
      AddUncertain(unrepeated, "has a join, which may repeat rows, within INTERSECT or EXCEPT");
    }
    if (unrepeated.has_unnest && !unrepeated.is_grouped && unrepeated.HasJoin()) {
      for (const Node& item : unrepeated.items) {
        if (!sql::AnyExpression(item, sql::IsUnnest)) continue;
        TryCheck(
            {.block = &unrepeated, .measured = Measured(model_, item), .call = requirement.call});
      }
    }
  }

  void CheckCopies(const UniquenessRequirement& requirement, const Relation& table,
                   const Relations& others, const Relations& absent) {
    TableRef& ref = *table.ref;
    if (ref.table->KeyHolds() && !ref.table->KeyHasNulls()) return;
    if (requirement.counts_rows && !MayBeDuplicatedDimension(table, *requirement.block)) return;
    const RowSet& copies = ref.subset->Copies();
    if (copies.Count() == 0) return;
    auto [rows, where] = requirement.Select(absent);
    where += Str(" AND {} AND {}", rows.HasAny({&table}), rows.HasAny(others));
    const std::int64_t with = prober_.Count(rows, {"count(*)"}, where)[0];
    const std::shared_ptr<TableSubset> clean = ref.subset->Without(copies);
    rows.subsets[&table] = clean.get();
    const std::int64_t without = prober_.Count(rows, {"count(*)"}, where)[0];
    if (with <= without) return;
    const std::string inflated = !requirement.call ? "the result" : prober_.Print(requirement.call);
    findings_.push_back(
        {requirement.counts_rows ? Level::kUncertain : Level::kRefusal,
         Str("{} {} inflated by identical copies of rows in {}, which repeat rows of {}: {} become "
             "{}{}",
             inflated, requirement.counts_rows ? "may be" : "is", table.Label(), others[0]->Label(),
             Counted(without, "joined row"), Grouped(with),
             ExplainCopies(prober_, table, *requirement.block)),
         FixCopies(prober_.workspace(), *ref.table),
         // Where rows are only counted, the copies may as well be facts.
         requirement.counts_rows ? std::vector<TableRef*>() : std::vector{&ref}});
  }

  // Whether a join of the table could be one-to-one but for its identical copies. This is quick to
  // deny for a fact table, whose copies are costly to find.
  bool MayBeDuplicatedDimension(const Relation& table, const Relation& block) const {
    std::vector<std::vector<int>> keys;
    for (const Relation* at = &table; at != &block; at = at->parent) {
      if (at->role != Relation::Role::kSource) continue;
      for (const JoinStep& step : StepsFrom(model_, *at)) {
        std::set<int> columns;
        for (const Node& key : step.partner_keys) {
          const auto origin = model_.Origin(key);
          if (origin && origin->relation == &table) columns.insert(origin->column);
        }
        if (!columns.empty()) keys.emplace_back(columns.begin(), columns.end());
      }
    }
    TableSubset& subset = *table.ref->subset;
    return std::ranges::none_of(keys,
                                [&](const auto& key) { return subset.StartsWithRepeats(key); }) &&
           std::ranges::any_of(keys, [&](const auto& key) { return !subset.IsUnique(key, false); });
  }

  void AddUncertain(const Relation& relation, const char* why) {
    findings_.push_back(CannotAnalyse(Str("{} {}", relation.Label(), why)));
  }

  Prober& prober_;
  const Model& model_;
  std::vector<std::tuple<const Relation*, Stage, Relations, Node, Node>> checked_;
  std::vector<Finding> findings_;
};

}  // namespace

Finding CannotAnalyse(const std::string& why) {
  return {Level::kUncertain, "the query cannot be analysed for repeated rows: " + why,
          "name the columns, and use plain joins, subqueries and aggregates"};
}

std::string WhyFailed(const sql::SqlError& error) {
  const std::string_view text = error.what();
  return Str("a count of its rows failed ({})", text.substr(0, text.find('\n')));
}

std::vector<Finding> FindFanOut(Prober& prober) { return FanOutFinder(prober).Run(); }

}  // namespace lakekey::query
