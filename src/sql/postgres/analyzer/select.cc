// The select list, DISTINCT, ORDER BY and LIMIT.

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/postgres/analyzer/analyzer.h"
#include "sql/postgres/common_type.h"

namespace lakekey::sql::postgres {
namespace {

bool HasSql(const Block& block, std::size_t count, const std::string& sql) {
  return std::ranges::any_of(std::span(block.items).first(count), [&](const OutputColumn& item) {
    return Contains(item.value.sql, sql);
  });
}

// Sorts and makes distinct outside a SELECT whose items must be evaluated only once.
void FinishOutside(Block& block) {
  const bool is_distinct = std::exchange(block.is_distinct, false);
  std::vector<std::size_t> distinct_on = std::exchange(block.distinct_on, {});
  block.Wrap();
  block.is_distinct = is_distinct;
  block.distinct_on = std::move(distinct_on);
}

}  // namespace

Block Analyzer::AnalyzeSelect(const Query& query) {
  Level& level = *level_;
  level.windows = &query.windows;
  const int uses = RecursiveUses(level_);
  std::string from = AnalyzeFrom(query);
  const bool is_recursive_term = RecursiveUses(level_) > uses;
  std::vector<Target> targets = Targets(query);
  std::string where;
  if (query.where) {
    const Override clause(level.clause, Clause::kWhere);
    where = " WHERE " + Condition(*query.where, "WHERE", true).sql;
  }
  std::vector<std::size_t> common_keys;
  std::string groups = AnalyzeGroups(query, targets, common_keys);
  if (!level.grouped_sets.empty()) {
    from +=
        Str("{} (SELECT {}) AS \"#sets\"", from.empty() ? " FROM" : ",", Join(level.grouped_sets));
  }

  Block block{.width = targets.size()};
  for (const Target& target : targets) {
    const GroupKey* key = target.key ? &level.keys[*target.key] : FindGroupKey(target.expr);
    Value value = key != nullptr ? key->value : Analyze(target.expr);
    block.items.push_back({target.alias ? *target.alias : NameOf(target.expr), std::move(value)});
  }
  std::string having;
  if (query.having) {
    const Override clause(level.clause, Clause::kHaving);
    having = " HAVING " + Condition(*query.having, "HAVING", true).sql;
  }
  AnalyzeOrder(query, block);
  for (const WindowSyntax& window : query.windows) CompleteWindow(window);

  if (is_recursive_term && !level.aggregates.empty()) {
    throw PgError("42P19",
                  "aggregate functions are not allowed in a recursive query's recursive term");
  }
  if (!query.groups.empty() || query.having || !level.aggregates.empty()) {
    groups += DependentColumns(common_keys);
    // A translation may have dropped an operand, as that of pg_typeof.
    const auto is_shown = [&](const std::string& sql) { return HasSql(block, block.width, sql); };
    if (groups.empty() && std::ranges::none_of(level.aggregates, is_shown)) groups = "()";
  }
  block.body = Str("{}{}{}{}{}", from, where, groups.empty() ? "" : " GROUP BY ", groups, having);

  bool needs_outer =
      !level.sets.empty() && (block.items.size() > block.width || !block.order.empty() ||
                              block.is_distinct || !block.distinct_on.empty());
  for (const std::string& set : level.sets) {
    if (HasSql(block, block.items.size(), set)) continue;
    if (block.is_distinct) Refuse("DISTINCT with a set-returning function whose value is not used");
    block.items.push_back({"#set", {set}});
    needs_outer = true;
  }
  for (std::size_t i = 0; i < block.items.size(); ++i) {
    const Value& value = block.items[i].value;
    const bool is_compared = block.is_distinct || Contains(block.distinct_on, i) ||
                             Contains(block.order, i, &Ordering::item);
    needs_outer |= is_compared && (value.IsVolatile() || value.HasSubquery()) && !IsOwnKey(value);
  }
  if (needs_outer) FinishOutside(block);
  return block;
}

std::vector<Analyzer::Target> Analyzer::Targets(const Query& query) {
  std::vector<Target> targets;
  for (const SelectItem& item : query.items) {
    if (item.value.form == Form::kStar || item.value.form == Form::kAllFields) {
      ExpandStar(item.value, targets);
    } else {
      targets.push_back({item.value, item.alias});
    }
    RequireFewColumns(targets.size());
  }
  return targets;
}

void Analyzer::ExpandStar(const Expr& star, std::vector<Target>& targets) {
  const auto add = [&](const Range& range) {
    for (const auto& column : range.columns) {
      if (column->is_hidden) continue;
      targets.push_back(
          {{.form = Form::kResolved, .offset = star.offset, .column = column}, column->name});
    }
  };
  if (star.form == Form::kAllFields) {
    // Only the type is needed here. Each field translates the record again.
    const Override ungrouped(level_->ungrouped, {});
    const Override sets(level_->sets, {});
    const Type type = Analyze(star.args[0]).type;
    for (const Field& field : FieldsOf(type)) {
      targets.push_back({{Form::kField, star.offset, field.name, star.args}, field.name});
    }
  } else if (!star.names.empty()) {
    add(*Lookup(star).row);
  } else if (level_->ranges.empty()) {
    ThrowAt(star.offset, PgError::kSyntax, "SELECT * with no tables specified is not valid");
  } else {
    for (const Range& range : level_->ranges) {
      if (!range.needs_name) add(range);
    }
  }
}

// A cast and a CASE take their operand's name, unless that is only such a makeshift too.
std::string Analyzer::NameOf(const Expr& expr, bool* is_makeshift) {
  bool unused = false;
  if (is_makeshift == nullptr) is_makeshift = &unused;
  switch (expr.form) {
    case Form::kName:
    case Form::kStar:
      return expr.names.back();
    case Form::kField:
    case Form::kCall:
    case Form::kCoalesce:
    case Form::kNullIf:
    case Form::kExtreme:
    case Form::kGrouping:
      return expr.text;
    case Form::kSubscript:
    case Form::kSlice:
    case Form::kCollate:
      return NameOf(expr.args[0], is_makeshift);
    case Form::kCast:
    case Form::kCase:
    case Form::kSimpleCase: {
      std::string name = NameOf(expr.args.back(), is_makeshift);
      return !*is_makeshift ? name : expr.form == Form::kCast ? expr.text : "case";
    }
    case Form::kSubquery:
      return subquery_names_[expr.query->fingerprint];
    case Form::kExists:
      return "exists";
    case Form::kArray:
    case Form::kArrayOfQuery:
      return "array";
    case Form::kRow:
      return "row";
    default:
      *is_makeshift = true;
      return "?column?";
  }
}

// The item that a key of ORDER BY or DISTINCT ON stands for. A bare name is first of all a column
// of the result.
std::size_t Analyzer::SortItem(const Expr& key, Block& block, const char* clause, bool may_add) {
  std::optional<std::size_t> found;
  for (std::size_t i = 0; key.form == Form::kName && key.names.size() == 1 && i < block.width;
       ++i) {
    if (block.items[i].name != key.names[0]) continue;
    if (found && block.items[*found].value.sql != block.items[i].value.sql) {
      ThrowAt(key.offset, "42702", Str("{} \"{}\" is ambiguous", clause, key.names[0]));
    }
    found = found.value_or(i);
  }
  if (!found) found = PositionIn(key, block.width, clause);
  if (!found) {
    if (!may_add && key.form != Form::kName) {
      ThrowAt(key.offset, PgError::kUnsupported, "invalid UNION/INTERSECT/EXCEPT ORDER BY clause",
              "only the names of result columns can be used, not expressions");
    }
    Value value = Analyze(key);
    const auto same = std::ranges::find_if(block.items, [&](const OutputColumn& item) {
      return item.value.sql == value.sql && item.value.type.SameAs(value.type);
    });
    found = same - block.items.begin();
    if (same == block.items.end()) block.items.push_back({"#key", std::move(value)});
    RequireFewColumns(block.items.size());
  }
  try {
    block.items[*found].value = Sortable(block.items[*found].value);
  } catch (PgError& error) {
    error.At(key.offset);
    throw;
  }
  return *found;
}

void Analyzer::AnalyzeOrder(const Query& query, Block& block) {
  const bool may_add = query.body <= Query::Body::kValues;
  for (const SortSyntax& sort : query.order) {
    const std::size_t item = SortItem(sort.key, block, "ORDER BY", may_add);
    if (query.is_distinct && item >= block.width) {
      ThrowAt(sort.key.offset, "42P10",
              "for SELECT DISTINCT, ORDER BY expressions must appear in select list");
    }
    if (Contains(block.order, item, &Ordering::item)) continue;
    block.order.push_back({item, sort.is_descending, sort.nulls_first});
  }
  if (query.is_distinct) {
    block.is_distinct = true;
    for (OutputColumn& item : block.items) item.value = Sortable(item.value);
  }
  for (const Expr& key : query.distinct_on) {
    const std::size_t item = SortItem(key, block, "DISTINCT ON", true);
    if (!Contains(block.distinct_on, item)) block.distinct_on.push_back(item);
  }
  if (block.distinct_on.empty()) return;
  for (std::size_t i = 0; i < std::min(block.order.size(), block.distinct_on.size()); ++i) {
    if (Contains(block.distinct_on, block.order[i].item)) continue;
    ThrowAt(query.distinct_on[0].offset, "42P10",
            "SELECT DISTINCT ON expressions must match initial ORDER BY expressions");
  }
}

// Nothing for NULL.
std::optional<Value> Analyzer::RowCount(const std::optional<Expr>& expr, const char* clause,
                                        const char* code) {
  if (!expr) return std::nullopt;
  const Override in_limit(level_->clause, Clause::kLimit);
  const std::size_t references = level_->references;
  Value count = Coerce(Analyze(*expr), Kind::kInt8, CastContext::kAssignment, clause);
  if (level_->references > references) {
    ThrowAt(expr->offset, "42P10", Str("argument of {} must not contain variables", clause));
  }
  if (count.is_null) return std::nullopt;
  if (!count.literal) return count;
  // DuckDB takes no greater one, and no table has as many rows.
  constexpr std::int64_t kMost = std::int64_t{1} << 60;
  const std::int64_t number = ParseInteger(*count.literal).value_or(-1);
  if (number < 0) throw PgError(code, Str("{} must not be negative", clause));
  return Verbatim(std::to_string(std::min(number, kMost)));
}

void Analyzer::AnalyzeLimit(const Query& query, Block& block) {
  const std::optional<Value> skip = RowCount(query.skip, "OFFSET", "2201X");
  std::optional<Value> limit = RowCount(query.limit, "LIMIT", "2201W");
  if (query.has_ties && query.limit->form == Form::kNull) {
    throw PgError("2201W", "row count cannot be null in FETCH FIRST ... WITH TIES clause");
  }
  if (query.has_ties && limit) {
    block.Wrap();
    const std::vector<SortKey> keys = Map(block.order, [&](const Ordering& key) {
      return SortKey{block.items[key.item].value, key.is_descending, key.nulls_first};
    });
    block.body +=
        Str(" QUALIFY {0} > 0 AND rank() OVER (ORDER BY {1}) <= {0} + CAST({2} AS BIGINT)",
            limit->sql, SortSql(keys), skip ? skip->sql : "0");
    limit.reset();
  }
  if (limit) block.limit = " LIMIT " + limit->sql;
  if (skip) block.limit += " OFFSET " + skip->sql;
}

void RequireFewColumns(std::size_t count) {
  constexpr std::size_t kMaxColumns = 1664;
  if (count <= kMaxColumns) return;
  throw PgError("54011", Str("target lists can have at most {} entries", kMaxColumns));
}

std::optional<std::size_t> PositionIn(const Expr& key, std::size_t columns, const char* clause) {
  if (key.form > Form::kString) return std::nullopt;
  const auto number = key.form == Form::kNumber ? ParseWhole<int>(key.text) : std::nullopt;
  if (!number) ThrowAt(key.offset, PgError::kSyntax, Str("non-integer constant in {}", clause));
  if (*number < 1 || std::cmp_greater(*number, columns)) {
    ThrowAt(key.offset, "42P10", Str("{} position {} is not in select list", clause, *number));
  }
  return *number - 1;
}

}  // namespace lakekey::sql::postgres
