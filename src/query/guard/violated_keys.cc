#include <algorithm>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "query/guard/findings.h"
#include "query/guard/outer_filters.h"

namespace lakekey::query {
namespace {

using Kind = Relation::Kind;
using Level = Finding::Level;
using Role = Relation::Role;

// The first thing that a table's duplicates could change, on their way to the result.
struct Consumer {
  std::string what;                 // Empty if the rows are only listed, or grouped by their key.
  const Relation* block = nullptr;  // The last whose joined rows show which of them get there.
  bool counts_copies = true;        // If not, only duplicates that differ matter.
  bool may_deduplicate = false;     // The query may have dropped duplicates by itself.
  const Relation* filtered = nullptr;  // The block whose rows a semi join to the table chooses.
};

// The outermost SELECT whose joined rows are those of `block`, with more joins and filters.
const Relation& LastToPassRows(const Relation& block) {
  const Relation* last = &block;
  while (last->PassesRows() && !last->has_window && !last->limit && last->distinct_on.empty() &&
         last->role == Role::kSource && !last->IsOptional()) {
    last = last->parent;
  }
  return *last;
}

// Whether a relation only chooses among the rows of its parent, as by SEMI JOIN, EXISTS or IN.
bool IsSemiJoined(const Relation& relation) {
  const auto tests_it = [&](const Node& part) {
    return part.Is(NodeKind::kExists, NodeKind::kAnySubquery) && part.relation == relation.id;
  };
  return !relation.limit && (relation.role == Role::kFilter ||
                             std::ranges::any_of(relation.parent->where, [&](const Node& test) {
                               return sql::AnyExpression(test, tests_it);
                             }));
}

class ViolationTracer {
 public:
  ViolationTracer(Prober& prober, const Relation& table)
      : prober_(prober),
        table_(table),
        subset_(*table.ref->subset),
        key_(subset_.table().KeyPositions()) {}

  Finding Run() {
    const Consumer consumer = FindConsumer();
    const auto describe = [&](Level level, const std::string& effect) {
      return DescribeViolatedKey(prober_.workspace(), subset_, level, effect);
    };
    if (consumer.what.empty()) return describe(Level::kNote, "");
    if ((!consumer.counts_copies && subset_.DuplicatesAgree(table_.needed)) ||
        !ReachesConsumer(consumer)) {
      return describe(Level::kNote, "; its duplicates do not change this answer");
    }
    return describe(Level::kRefusal, Str(", and its duplicates change {}{}", consumer.what,
                                         consumer.counts_copies ? Growth(consumer) : ""));
  }

 private:
  bool CoversKey(const std::vector<Node>& expressions) const {
    return key_ && std::ranges::all_of(*key_, [&](int column) {
             return std::ranges::any_of(expressions, [&](const Node& expression) {
               return prober_.model().Origin(expression) == ColumnUse{&table_, column};
             });
           });
  }

  static const Node* FindCall(const Relation& block, const std::function<bool(const Node&)>& test) {
    for (const Node* part : block.ExpressionNodes()) {
      if (test(*part)) return part;
    }
    return nullptr;
  }

  Consumer FindConsumer() const {
    Consumer consumer;
    bool is_merged = false;
    const auto reach = [&](std::string what, bool counts_copies) {
      consumer.what = std::move(what);
      consumer.counts_copies = counts_copies || is_merged;
      return consumer;
    };
    for (const Relation* at = &table_; at->parent != nullptr; at = at->parent) {
      const Relation& block = *at->parent;
      if (at->role == Role::kFilter || at->role == Role::kSubquery) {
        if (IsSemiJoined(*at)) consumer.filtered = &block;
        return reach("the outcome of a subquery", static_cast<bool>(at->limit));
      }
      if (block.is_recursive) {
        consumer.block = nullptr;
        return reach("a recursive query", !block.is_distinct);
      }
      if (block.kind == Kind::kComparison)
        return reach("an INTERSECT or EXCEPT", !block.is_distinct);
      if (block.kind == Kind::kSelect && !is_merged) consumer.block = &block;
      if (block.kind == Kind::kSelect && block.Sources().size() > 1) {
        if (!is_merged) consumer.block = &LastToPassRows(block);
        return reach("the join " + Describe(prober_, StepsFrom(prober_.model(), *at)[0]), true);
      }
      if (block.is_grouped && block.group_sets.size() == 1 && CoversKey(block.groups)) {
        // Sums by key are still too large for whatever takes them next.
        const auto sums = [](const Node& part) {
          return sql::IsRepeatSensitive(part) && !part.name.starts_with("count");
        };
        if (FindCall(block, sums) == nullptr) return {};
        // Beside no count, a total by key does not show that it has duplicates in it.
        const Node* total = FindCall(block, [](auto& one) { return one.Calls(sql::Trait::kAdds); });
        if (total && !FindCall(block, [](auto& one) { return one.Calls(sql::Trait::kCounts); }))
          return reach(prober_.Print(*total), true);
        is_merged = true;
        continue;
      }
      const auto counts = [&](const Node& part) {
        return sql::IsRepeatSensitive(part) &&
               (part.kind != NodeKind::kWindow || !CoversKey(part.All(Part::kPartitions)));
      };
      if (const Node* call = FindCall(block, counts)) return reach(prober_.Print(*call), true);
      if (const Node* call = FindCall(block, sql::IsAggregate))
        return reach(prober_.Print(*call), false);
      consumer.may_deduplicate |=
          block.has_window || block.is_distinct || block.is_grouped || !block.distinct_on.empty();
    }
    return {};
  }

  BlockRows RowsOf(const Consumer& consumer) const {
    return {{consumer.block, Stage::kJoined}, OuterFilters(prober_.model(), *consumer.block)};
  }

  // Whether it matters to a semi join which of the duplicates is the true one.
  bool ChangesChoice(const Relation& block) {
    const TableSubset::KeyViolation& violation = *subset_.FindKeyViolation();
    BlockRows rows{{&block, Stage::kJoined}, OuterFilters(prober_.model(), block)};
    const auto count_without = [&](const RowSet& dropped) {
      const std::shared_ptr<TableSubset> rest = subset_.Without(dropped);
      rows.subsets[&table_] = rest.get();
      return prober_.Count(rows, {{"count(*)"}})[0];
    };
    const std::int64_t all = prober_.Count(rows, {{"count(*)"}})[0];
    return count_without(violation.losers) != all ||
           (!violation.has_rule &&
            count_without(violation.repeated->Without(violation.losers)) != all);
  }

  bool ReachesConsumer(const Consumer& consumer) {
    if (consumer.filtered != nullptr) return ChangesChoice(*consumer.filtered);
    if (consumer.block == nullptr) return true;
    const TableSubset::KeyViolation& violation = *subset_.FindKeyViolation();
    BlockRows rows = RowsOf(consumer);
    const std::string id = rows.Number(table_);
    std::string met = "count(*)";
    std::shared_ptr<const RowSet> suspects = violation.repeated;
    if (consumer.may_deduplicate && key_ && table_.role == Role::kSource) {
      const auto names =
          Map(*key_, [&](int column) { return rows.Add({{&table_}, MakeColumn(table_, column)}); });
      met = Str("count(DISTINCT {}) - count(DISTINCT ({}))", id, Join(names));
    } else if (violation.has_rule) {
      suspects = std::make_shared<RowSet>(violation.losers.Copy());
    }
    const sql::Registration registration =
        prober_.workspace().connection.registry().Register(suspects);
    return prober_.Count(rows, {{met}, Str("lakekey_has({}, {})", registration.sql(), id)})[0] > 0;
  }

  std::string Growth(const Consumer& consumer) {
    if (consumer.block == nullptr) return "";
    BlockRows rows = RowsOf(consumer);
    rows.Number(table_);
    const std::int64_t with = prober_.Count(rows, {{"count(*)"}})[0];
    const std::shared_ptr<TableSubset> clean = subset_.Without(subset_.FindKeyViolation()->losers);
    rows.subsets[&table_] = clean.get();
    const std::int64_t without = prober_.Count(rows, {{"count(*)"}})[0];
    return with == without ? "" : Str(": {} become {}", Counted(without, "row"), Grouped(with));
  }

  Prober& prober_;
  const Relation& table_;
  TableSubset& subset_;
  std::optional<std::vector<int>> key_;  // Nothing if a column of it is hidden.
};

}  // namespace

Finding DescribeViolatedKey(Workspace& workspace, TableSubset& subset, Level level,
                            const std::string& effect) {
  const LakeTable& table = subset.table();
  Finding finding{level, "false_key",
                  Str("the declared key of {} is false{}", table.name(), effect),
                  Msg("the table's owner can fix it with `lakekey dedup`")};
  if (const auto columns = table.KeyPositions()) {
    finding.message += "\n    " + DescribeRepeats(workspace, subset, *columns,
                                                  subset.FindKeyViolation()->repeated);
  }
  if (table.hides_columns()) return finding;
  finding.hint = RepairDeclaredKey(table);
  if (subset.FindKeyViolation()->has_rule)
    finding.hint += Msg(". Or read it by its rule, with `--on-fanout fix`");
  return finding;
}

std::vector<Finding> FindViolatedKeys(Prober& prober) {
  std::vector<Finding> findings;
  for (const Relation& table : prober.model().relations()) {
    if (table.is_live && table.ref != nullptr && table.ref->subset->FindKeyViolation() != nullptr &&
        !IsDiscarded(table)) {
      findings.push_back(ViolationTracer(prober, table).Run());
    }
  }
  return findings;
}

}  // namespace lakekey::query
