#include "query/guard/joins.h"

#include <algorithm>
#include <optional>
#include <set>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "query/guard/column_names.h"
#include "query/guard/functional_dependencies.h"
#include "query/guard/further_keys.h"
#include "query/guard/grain.h"

namespace lakekey::query {
namespace {

struct Link {
  const Node* test;
  Relations sources;
};

Relations SourcesIn(const Model& model, const Relation& block, const Node& expression) {
  Relations found;
  for (const ColumnUse& use : model.ColumnsOf(expression)) {
    if (use.relation->parent == &block && !Contains(found, use.relation))
      found.push_back(use.relation);
  }
  return found;
}

// The conditions that relate two or more sources.
std::vector<Link> LinksOf(const Model& model, const Relation& block) {
  std::vector<Link> links;
  block.ForEachJoin([&](const From& join) {
    for (const Node& test : join.on) {
      Relations sources = SourcesIn(model, block, test);
      const auto touches = [&](const From& side) {
        return std::ranges::any_of(sources, [&](const Relation* one) { return side.Holds(*one); });
      };
      if (!join.Filters() && touches(*join.left) && touches(*join.right)) {
        links.push_back({&test, std::move(sources)});
      }
    }
  });
  for (const Node& test : block.where) {
    Relations sources = SourcesIn(model, block, test);
    if (sources.size() > 1) links.push_back({&test, std::move(sources)});
  }
  return links;
}

JoinStep MakeStep(const Model& model, const std::vector<Link>& links, const Relations& joined,
                  const Relation& source) {
  JoinStep step{&source};
  const Relation& block = *source.parent;
  for (const auto& [test, sources] : links) {
    const auto is_there = [&](const Relation* one) {
      return one == &source || Contains(joined, one);
    };
    if (!Contains(sources, &source) || !std::ranges::all_of(sources, is_there)) continue;
    step.conditions.push_back(*test);
    for (const Relation* other : sources) {
      if (other != &source && !Contains(step.partners, other)) step.partners.push_back(other);
    }
    if (!test->IsEquality()) continue;
    for (const auto& [ours, theirs] : {std::pair(0, 1), std::pair(1, 0)}) {
      if (SourcesIn(model, block, (*test)[ours]) == Relations{&source} &&
          !Contains(SourcesIn(model, block, (*test)[theirs]), &source)) {
        step.keys.push_back((*test)[ours]);
        step.partner_keys.push_back((*test)[theirs]);
      }
    }
  }
  return step;
}

// A key without the casts and trimming that make it comparable.
Node Unconverted(const Node& key) {
  const bool converts =
      key.kind == NodeKind::kCast || key.Calls("lower") || key.Calls("upper") || key.Calls("trim");
  return converts && !key.operands.empty() ? Unconverted(key[0]) : key;
}

// The table's column that a key passes on, through whichever branch of a union has the table.
std::optional<int> ColumnOf(const Model& model, const Node& key, const Relation& table) {
  const auto use = model.AsColumn(key);
  if (!use || !use->relation->Contains(table)) return std::nullopt;
  if (use->relation == &table) return use->column;
  const Relation* block = use->relation;
  while (block != nullptr && block->kind != Relation::Kind::kSelect) block = block->PartWith(table);
  return block == nullptr ? std::nullopt : ColumnOf(model, block->items[use->column], table);
}

std::string Labels(const Relations& relations) { return Join(Map(relations, &Relation::Label)); }

// SQL that is true where a row has a row of any of these relations.
std::string HasAny(BlockRows& rows, const Relations& relations) {
  const auto names = Map(relations, [&](const Relation* one) { return rows.Number(*one); });
  return Str("coalesce({}) IS NOT NULL", Join(names));
}

JoinReport Explain(Prober& prober, const JoinStep& step) {
  const Relation& block = *step.source->parent;
  std::vector<Node> conditions = step.conditions;
  std::ranges::copy_if(block.where, std::back_inserter(conditions), [&](const Node& test) {
    return SourcesIn(prober.model(), block, test).size() == 1;
  });
  // These may be the filter of a key.
  block.ForEachJoin([&](const From& join) {
    if (join.right->source != step.source) return;
    std::ranges::copy_if(join.on, std::back_inserter(conditions), [&](const Node& test) {
      return HasFurtherKeys(*step.source) &&
             SourcesIn(prober.model(), block, test) == Relations{step.source};
    });
  });
  std::vector<std::string> proofs;
  const auto matches_once = [&](const Relation& source) {
    for (const Evidence evidence : {Evidence::kProvenKeys, Evidence::kAnyUnique}) {
      FunctionalDependencies dependencies(prober, evidence);
      if (!dependencies.MatchesOnce(source, conditions)) continue;
      std::ranges::copy(dependencies.reasons(), std::back_inserter(proofs));
      return true;
    }
    return false;
  };
  bool is_to_one = matches_once(*step.source);
  bool is_from_one = step.partners.size() == 1 && matches_once(*step.partners[0]);
  if (!is_to_one || !is_from_one) {
    BlockRows rows{{&block, Stage::kJoined}};
    Relations left;
    for (const Relation* partner : step.partners) {
      std::ranges::copy(Leaves(*partner), std::back_inserter(left));
    }
    const Relations right = Leaves(*step.source);
    const std::string ours = prober.Identify(rows, left);
    const std::string theirs = prober.Identify(rows, right);
    const std::string both = Str("{} AND {}", HasAny(rows, left), HasAny(rows, right));
    const std::vector<std::int64_t> counts =
        prober.Count(rows, {{Str("count(DISTINCT ({}, {}))", ours, theirs),
                             Str("count(DISTINCT {})", ours), Str("count(DISTINCT {})", theirs)},
                            both});
    is_to_one = counts[0] == counts[1];
    is_from_one = counts[0] == counts[2];
    proofs.push_back(Str("counted {} of {} of {} and {} of {}", Counted(counts[0], "pair"),
                         Counted(counts[1], "row"), Labels(step.partners), Grouped(counts[2]),
                         step.source->Label()));
  }
  return {Describe(prober, step),
          Str("{}-to-{}", is_from_one ? "one" : "many", is_to_one ? "one" : "many"),
          Join(proofs, "; ")};
}

}  // namespace

std::vector<JoinStep> StepsFrom(const Model& model, const Relation& start) {
  const std::vector<Link> links = LinksOf(model, *start.parent);
  Relations joined = {&start};
  Relations waiting = start.parent->Sources();
  std::erase(waiting, &start);
  std::vector<JoinStep> steps;
  while (!waiting.empty()) {
    JoinStep best;
    for (const Relation* source : waiting) {
      JoinStep step = MakeStep(model, links, joined, *source);
      if (best.source == nullptr || !step.keys.empty() ||
          (best.conditions.empty() && !step.conditions.empty())) {
        best = std::move(step);
      }
      if (!best.keys.empty()) break;
    }
    if (best.partners.empty()) best.partners = joined;
    joined.push_back(best.source);
    std::erase(waiting, best.source);
    steps.push_back(std::move(best));
  }
  return steps;
}

std::vector<JoinStep> StepsWithin(const Model& model, const Relation& start,
                                  const Relation& block) {
  std::vector<JoinStep> steps;
  for (const Relation* at = &start; at != &block; at = at->parent) {
    if (at->role == Relation::Role::kSource) {
      std::ranges::move(StepsFrom(model, *at), std::back_inserter(steps));
    }
  }
  return steps;
}

JoinStep StepTo(const Model& model, const Relation& start, const Relation& goal) {
  const Relation* from = &start;
  while (from->parent != nullptr && !from->parent->Contains(goal)) from = from->parent;
  if (from->role != Relation::Role::kSource) return {};
  for (JoinStep& step : StepsFrom(model, *from)) {
    if (step.source->Contains(goal)) return std::move(step);
  }
  return {};
}

std::vector<int> ColumnsAmong(const Model& model, const std::vector<Node>& keys,
                              const Relation& table) {
  std::set<int> columns;
  for (const Node& key : keys) {
    if (const auto column = ColumnOf(model, Unconverted(key), table)) columns.insert(*column);
  }
  return {columns.begin(), columns.end()};
}

bool HasOwnIdentifier(const Relation& table, const std::vector<int>& columns) {
  const LakeTable& data = *table.ref->table;
  return std::ranges::any_of(columns, [&](int column) {
    return index::MatchName(data.short_name(), data.columns()[column]) ==
           index::NameMatch::kCertain;
  });
}

bool HasIdentifierOfATable(const Model& model, const std::vector<Node>& keys) {
  return std::ranges::any_of(keys, [&](const Node& key) {
    const auto base = model.BaseColumn(Unconverted(key));
    return base && HasOwnIdentifier(*base->relation, {base->column});
  });
}

bool KeepsHistory(const Relation& table, const std::vector<int>& joined) {
  const LakeTable& data = *table.ref->table;
  // Rows that share only an attribute, and not what the first column identifies, are no versions.
  const auto is_identifier = [&](int at) { return index::LooksLikeIdentifier(data.columns()[at]); };
  if (is_identifier(0) && !HasOwnIdentifier(table, {0}) &&
      std::ranges::none_of(joined, is_identifier))
    return false;
  bool has_period = false;
  bool has_plain_period = false;  // A start_date may as well be a subscription's own.
  bool has_own_identifier = false;
  for (int i = 0; i < std::ssize(data.columns()); ++i) {
    const std::string& name = data.columns()[i];
    has_own_identifier |= index::MatchName(data.short_name(), name) != index::NameMatch::kNone;
    if (!index::IsHistoryColumn(name) && !IsCurrentFlagName(name)) continue;
    if (Contains(joined, i)) return false;
    has_period = true;
    has_plain_period |= name.starts_with("__") || !index::Mentions(name, {"start", "fromdate"});
  }
  return has_period &&
         (HasOwnIdentifier(table, joined) || (has_plain_period && !has_own_identifier) ||
          index::Mentions(data.short_name(), {"hist", "scd", "version"}));
}

bool IsJoinedAsChild(const Model& model, const Relation& table, const std::vector<Node>& keys,
                     const std::vector<Node>& partner_keys) {
  return !HasOwnIdentifier(table, ColumnsAmong(model, keys, table)) &&
         HasIdentifierOfATable(model, partner_keys);
}

std::string Describe(const Prober& prober, const JoinStep& step) {
  const std::string left = Labels(step.partners);
  if (step.conditions.empty()) return Str("{} CROSS JOIN {}", left, step.source->Label());
  const auto tests = Map(step.conditions, [&](const Node& test) { return prober.Print(test); });
  return Str("{} {}JOIN {} ON {}", left, step.source->IsOptional() ? "LEFT " : "",
             step.source->Label(), Join(tests, " AND "));
}

std::vector<JoinReport> ExplainJoins(Prober& prober) {
  std::vector<JoinReport> reports;
  std::set<std::string> seen;
  for (const Relation& block : prober.model().relations()) {
    if (!block.is_live || !block.from) continue;
    for (const JoinStep& step : StepsFrom(prober.model(), *block.Sources()[0])) {
      JoinReport report = Explain(prober, step);
      if (seen.insert(report.join + report.proof).second) reports.push_back(std::move(report));
    }
  }
  return reports;
}

}  // namespace lakekey::query
