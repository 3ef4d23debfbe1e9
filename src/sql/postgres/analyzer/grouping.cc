#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/postgres/analyzer/analyzer.h"

namespace lakekey::sql::postgres {
namespace {

using KeySet = std::vector<std::size_t>;

constexpr std::size_t kMaxGroupingSets = 4096;

void RequireFewSets(std::size_t count) {
  if (count <= kMaxGroupingSets) return;
  throw PgError(PgError::kTooComplex,
                Str("too many grouping sets present (maximum {})", kMaxGroupingSets));
}

KeySet Merged(KeySet set, const KeySet& more) {
  for (const std::size_t key : more) {
    if (!Contains(set, key)) set.push_back(key);
  }
  std::ranges::sort(set);
  return set;
}

std::vector<KeySet> Product(const std::vector<KeySet>& lefts, const std::vector<KeySet>& rights) {
  RequireFewSets(lefts.size() * rights.size());
  std::vector<KeySet> sets;
  for (const KeySet& left : lefts) {
    for (const KeySet& right : rights) sets.push_back(Merged(left, right));
  }
  return sets;
}

// What a group shows for its key: that of any of its rows, or NULL in a total over the key.
Value GroupedValue(const GroupKey& key, bool is_in_all_sets) {
  const auto any = [&](const std::string& sql) {
    return is_in_all_sets ? Str("any_value({})", sql)
                          : Str("CASE WHEN grouping({}) = 0 THEN any_value({}) END", key.key, sql);
  };
  const Value& source = key.source;
  if (source.IsConstant() && is_in_all_sets) return source;
  const bool is_own = Key(source) == source.sql;
  return {.sql = is_own ? key.key : any(source.sql),
          .type = source.type,
          .display_scale = source.display_scale.empty() ? "" : any(source.display_scale)};
}

bool NamesColumn(const Expr& expr) {
  return expr.form >= Form::kName && expr.form <= Form::kResolved;
}

}  // namespace

// Returns what follows GROUP BY. `common` gets the keys that all grouping sets have.
std::string Analyzer::AnalyzeGroups(const Query& query, std::vector<Target>& targets,
                                    KeySet& common) {
  const Override clause(level_->clause, Clause::kGroupBy);
  std::vector<KeySet> sets(1);
  for (const GroupSyntax& group : query.groups) sets = Product(sets, GroupingSets(group, targets));
  if (query.has_distinct_sets) {
    std::ranges::sort(sets);
    sets.erase(std::unique(sets.begin(), sets.end()), sets.end());
  }
  std::vector<GroupKey>& keys = level_->keys;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const bool is_common =
        std::ranges::all_of(sets, [&](const KeySet& set) { return Contains(set, i); });
    if (is_common) common.push_back(i);
    keys[i].value = GroupedValue(keys[i], is_common);
  }
  const auto list = [&](const KeySet& set) {
    return JoinSql(Map(set, [&](std::size_t i) { return Value{keys[i].key}; }));
  };
  if (sets.size() == 1) return list(sets[0]);
  return Str("GROUPING SETS ({})",
             JoinSql(Map(sets, [&](const KeySet& set) { return Value{Str("({})", list(set))}; })));
}

std::vector<KeySet> Analyzer::GroupingSets(const GroupSyntax& group, std::vector<Target>& targets) {
  using enum GroupSyntax::Shape;
  std::vector<KeySet> sets(group.shape == kSets ? 0 : 1);
  for (const Expr& key : group.keys) sets[0] = Merged(sets[0], {AddGroupKey(key, targets)});
  for (const GroupSyntax& part : group.parts) {
    const std::vector<KeySet> own = GroupingSets(part, targets);
    if (group.shape == kRollup) {
      sets.insert(sets.begin(), Merged(sets[0], own[0]));
    } else if (group.shape == kCube) {
      sets = Product(sets, {own[0], {}});
    } else {
      sets.insert(sets.end(), own.begin(), own.end());
    }
    RequireFewSets(sets.size());
  }
  return sets;
}

// A bare name is first of all a column of FROM, and only then one of the result.
std::size_t Analyzer::AddGroupKey(const Expr& written, std::vector<Target>& targets) {
  std::optional<std::size_t> target = PositionIn(written, targets.size(), "GROUP BY");
  if (written.form == Form::kName && written.names.size() == 1 &&
      FindColumn(written.names[0], written.offset).level != level_) {
    for (std::size_t i = 0; i < targets.size(); ++i) {
      const Target& one = targets[i];
      if ((one.alias ? *one.alias : NameOf(one.expr)) != written.names[0]) continue;
      if (target && !IsSame(targets[*target].expr, one.expr)) {
        ThrowAt(written.offset, "42702", Str("GROUP BY \"{}\" is ambiguous", written.names[0]));
      }
      target = target.value_or(i);
    }
  }
  const Expr& expr = target ? targets[*target].expr : written;
  std::vector<GroupKey>& keys = level_->keys;
  const auto same = std::ranges::find_if(keys, [&](auto& key) { return IsSame(*key.expr, expr); });
  const std::size_t index = same - keys.begin();
  if (target) targets[*target].key = index;
  if (same != keys.end()) return index;

  Value source = Sortable(Analyze(expr));
  std::string key = Key(source);
  if (source.IsVolatile() && (key != source.sql || !source.display_scale.empty())) {
    // Only the key is evaluated once for each row.
    Refuse(Str("GROUP BY a volatile {}", Spelling(source.type)), "compute it in a subquery first");
  }
  // DuckDB takes a bare constant for a position, and two keys with the same text for one.
  if (source.IsConstant() && key == source.sql)
    key = Str("CAST({} AS {})", key, DuckDbName(source.type));
  while (Contains(keys, key, &GroupKey::key)) key = Str("coalesce({}, NULL)", key);
  keys.push_back({&expr, std::move(source), std::move(key)});
  RequireFewColumns(keys.size());
  return index;
}

// A column may be selected if its table's primary key is grouped by. Returns those, each after a
// comma, for DuckDB to group by too.
std::string Analyzer::DependentColumns(const KeySet& common) {
  const auto is_grouped = [&](const std::string& stored) {
    return std::ranges::any_of(common, [&](std::size_t i) {
      const Expr& expr = *level_->keys[i].expr;
      const auto column = NamesColumn(expr) ? Lookup(expr).column : nullptr;
      return column && column->value.sql == stored;
    });
  };
  std::set<const FromSource*> determined;
  std::set<std::string> added;
  std::string sql;
  for (const auto& [column, offset] : level_->ungrouped) {
    const FromSource* source = column->source.get();
    if (!determined.contains(source)) {
      const bool may_have_key = source != nullptr && source->primary_key && !common.empty();
      const std::vector<std::string> key =
          may_have_key ? source->primary_key() : std::vector<std::string>();
      if (key.empty() || !std::ranges::all_of(key, is_grouped)) {
        ThrowAt(offset, PgError::kGrouping,
                Str("column \"{}{}\" must appear in the GROUP BY clause or be used in an aggregate "
                    "function",
                    source != nullptr ? source->name + "." : "", column->name));
      }
      determined.insert(source);
    }
    if (added.insert(column->value.sql).second) sql += ", " + column->value.sql;
  }
  return sql;
}

const GroupKey* Analyzer::FindGroupKey(const Expr& expr) {
  for (const GroupKey& key : level_->keys) {
    if (IsSame(*key.expr, expr)) return &key;
  }
  return nullptr;
}

bool Analyzer::IsSame(const Expr& a, const Expr& b) {
  if (a.column && b.column) return a.column->value.sql == b.column->value.sql;
  if (NamesColumn(a) && NamesColumn(b)) {
    const Resolved ours = Lookup(a);
    const Resolved theirs = Lookup(b);
    if (!ours.column || !theirs.column) return ours.row == theirs.row;
    return ours.level == theirs.level && ours.column->value.sql == theirs.column->value.sql;
  }
  if (a.form != b.form || a.text != b.text || a.is_negated != b.is_negated ||
      !a.type.SameAs(b.type) || a.type.modifier != b.type.modifier || !a.query != !b.query ||
      (a.query && a.query->fingerprint != b.query->fingerprint)) {
    return false;
  }
  const CallSyntax plain;
  const CallSyntax& ours = a.call ? *a.call : plain;
  const CallSyntax& theirs = b.call ? *b.call : plain;
  return !ours.IsOfAggregate() && !theirs.IsOfAggregate() && ours.arg_names == theirs.arg_names &&
         ours.is_variadic == theirs.is_variadic &&
         std::ranges::equal(a.args, b.args, std::bind_front(&Analyzer::IsSame, this));
}

Value Analyzer::AnalyzeGrouping(const Expr& expr) {
  constexpr std::size_t kMaxArguments = 31;
  if (!level_->SeesGroups()) {
    throw PgError(PgError::kGrouping,
                  Str("grouping operations are not allowed in {}",
                      level_->in_aggregate ? "aggregates" : ClauseName(level_->clause)));
  }
  if (expr.args.size() > kMaxArguments)
    throw PgError("54023", "GROUPING must have fewer than 32 arguments");
  Values keys;
  for (const Expr& arg : expr.args) {
    const GroupKey* key = FindGroupKey(arg);
    if (key == nullptr) {
      ThrowAt(arg.offset, PgError::kGrouping,
              "arguments to GROUPING must be grouping expressions of the associated query level");
    }
    keys.push_back({key->key});
  }
  return {Str("CAST(grouping({}) AS INTEGER)", JoinSql(keys)), Kind::kInt4};
}

}  // namespace lakekey::sql::postgres
