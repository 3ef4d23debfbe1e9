#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/lexer.h"
#include "sql/postgres/analyzer/analyzer.h"

namespace lakekey::sql::postgres {
namespace {

using JoinKind = FromItem::JoinKind;

void RequireAliasesFit(const FromItem& item, std::size_t columns) {
  if (item.column_aliases.size() <= columns) return;
  ThrowAt(item.offset, "42P10",
          Str("table \"{}\" has {} columns available but {} columns specified", item.alias, columns,
              item.column_aliases.size()));
}

// Two tables of one name may meet if their schemas differ.
void AppendRanges(Ranges& ranges, const Ranges& more, std::size_t offset) {
  for (const Range& range : more) {
    for (const Range& other : ranges) {
      const bool differ =
          !range.schema.empty() && !other.schema.empty() && range.schema != other.schema;
      if (range.name.empty() || range.name != other.name || differ) continue;
      ThrowAt(offset, "42712", Str("table name \"{}\" specified more than once", range.name));
    }
  }
  ranges.insert(ranges.end(), more.begin(), more.end());
}

void MakeNullable(const Ranges& ranges) {
  for (const Range& range : ranges) {
    if (range.source) range.source->is_nullable = true;
    for (const auto& column : range.columns) {
      if (column->source) column->source->is_nullable = true;
    }
  }
}

std::shared_ptr<const RangeColumn> JoinColumn(const Range& range, const std::string& name,
                                              const char* side, std::size_t offset) {
  const auto is_it = [&](const auto& column) { return column->name == name && !column->is_hidden; };
  const auto count = std::ranges::count_if(range.columns, is_it);
  if (count == 1) return *std::ranges::find_if(range.columns, is_it);
  if (count > 1) {
    ThrowAt(offset, "42702",
            Str("common column name \"{}\" appears more than once in {} table", name, side));
  }
  ThrowAt(offset, PgError::kUndefinedColumn,
          Str("column \"{}\" specified in USING clause does not exist in {} table", name, side));
}

std::vector<std::string> CommonNames(const Range& left, const Range& right) {
  std::vector<std::string> names;
  for (const auto& column : left.columns) {
    const auto is_it = [&](const auto& one) {
      return one->name == column->name && !one->is_hidden;
    };
    if (!column->is_hidden && std::ranges::any_of(right.columns, is_it))
      names.push_back(column->name);
  }
  return names;
}

}  // namespace

void RenameColumns(const FromItem& item, RangeColumns& columns) {
  RequireAliasesFit(item, columns.size());
  for (std::size_t i = 0; i < item.column_aliases.size(); ++i) {
    auto renamed = std::make_shared<RangeColumn>(*columns[i]);
    renamed->name = item.column_aliases[i];
    columns[i] = std::move(renamed);
  }
}

int RecursiveUses(const Level* level) {
  int uses = 0;
  for (; level != nullptr; level = level->outer) {
    for (const CommonTable& table : level->common_tables) uses += table.uses;
  }
  return uses;
}

std::string Analyzer::AnalyzeFrom(const Query& query) {
  const Override clause(level_->clause, Clause::kJoin);
  std::string sql;
  for (const FromItem& item : query.from) {
    const Joinable one = AnalyzeItem(item);
    AppendRanges(level_->ranges, one.ranges, item.offset);
    sql += (sql.empty() ? " FROM " : ", ") + one.sql;
    CheckSize(sql.size());
  }
  return sql;
}

Analyzer::Joinable Analyzer::AnalyzeItem(const FromItem& item) try {
  if (item.source == FromItem::Source::kJoin) return AnalyzeJoin(item);
  Joinable one;
  if (item.source == FromItem::Source::kTable) {
    one = AnalyzeTable(item);
  } else if (item.source == FromItem::Source::kFunctions) {
    one = AnalyzeFunctions(item);
  } else {
    const Block block = [&] {
      if (item.is_lateral) return InnerQuery(*item.query);
      const Override hidden(level_->ranges, {});
      return InnerQuery(*item.query);
    }();
    one = Derived(item, NewRange(item, ""), Str("({})", block.Render()), block.Columns());
  }
  level_->sources.push_back(one.ranges[0]);
  if (known_.extended.contains(item.offset)) one.sql = WithExtraColumns(one.sql, one.ranges[0]);
  return one;
} catch (PgError& error) {
  error.At(item.offset);
  throw;
}

// Adds a column that tells a row from one that an outer join makes up, and each interval as text.
std::string Analyzer::WithExtraColumns(const std::string& sql, const Range& range) {
  std::string items = "*, true AS \"#present\"";
  for (const auto& column : range.columns) {
    if (column->value.type.kind != Kind::kInterval) continue;
    items += Str(", {} AS {}", Output(ValueOf(*column), environment_).sql, TextColumnName(*column));
  }
  return Str("(SELECT {} FROM {}) AS {}", items, sql, QuoteName(range.source->alias));
}

Range Analyzer::NewRange(const FromItem& item, const std::string& name) {
  Range range{.name = item.alias.empty() ? name : item.alias};
  const std::string wanted = range.name.empty() ? "unnamed_subquery" : range.name;
  std::string alias = level_->aliases.Add(
      known_.hidden.contains(item.offset) ? Str("{}#{}", wanted, item.offset) : wanted);
  range.source = std::make_shared<FromSource>(item.offset, wanted, std::move(alias));
  return range;
}

Analyzer::Joinable Analyzer::Derived(const FromItem& item, Range range, const std::string& sql,
                                     std::vector<OutputColumn> columns) {
  RequireAliasesFit(item, columns.size());
  for (std::size_t i = 0; i < item.column_aliases.size(); ++i) {
    columns[i].name = item.column_aliases[i];
  }
  const std::string alias = QuoteName(range.source->alias);
  Exposure exposure = Expose(alias, columns);
  for (OutputColumn& column : exposure.columns) {
    range.columns.push_back(std::make_shared<const RangeColumn>(
        std::move(column.name), std::move(column.value), nullptr, range.source));
  }
  return {Str("{} AS {}{}", sql, alias, exposure.name_list), {std::move(range)}};
}

Analyzer::Joinable Analyzer::AnalyzeTable(const FromItem& item) {
  const CommonTable* common = item.version ? nullptr : FindCommonTable(item);
  if (common == nullptr) return AnalyzeLakeTable(item);
  return Derived(item, NewRange(item, common->name), QuoteName(common->in_duckdb),
                 *common->columns);
}

Analyzer::Joinable Analyzer::AnalyzeLakeTable(const FromItem& item) {
  Table table = environment_.find_table(item.name, item.version);
  const bool is_known = std::ranges::any_of(tables_, [&](const TableUse& use) {
    return use.schema == table.schema && use.name == table.name && use.version == item.version;
  });
  if (!is_known) tables_.push_back({table.schema, table.name, item.version, table.is_of_catalog});
  // The table's SQL may use any name.
  for (const Level* level = level_; level != nullptr; level = level->outer) {
    needed_.renames |= (table.is_of_catalog || item.version) && !level->common_tables.empty();
  }

  Range range = NewRange(item, item.name.back());
  if (item.alias.empty()) range.schema = table.schema;
  const std::string alias = QuoteName(range.source->alias);
  for (TableColumn& column : table.columns) {
    const std::string& stored = column.in_duckdb.empty() ? column.name : column.in_duckdb;
    Value value{Str("{}.{}", alias, QuoteName(stored)), std::move(column.type)};
    range.columns.push_back(std::make_shared<const RangeColumn>(
        std::move(column.name), std::move(value), std::move(column.read), range.source,
        column.is_hidden));
  }
  if (table.primary_key) {
    range.source->primary_key = [positions = std::move(table.primary_key),
                                 stored =
                                     Map(range.columns, [](auto& one) { return one->value.sql; })] {
      return Map(positions(), [&](int position) { return stored[position]; });
    };
  }
  RenameColumns(item, range.columns);
  const std::string at = item.version ? Str(" AT (VERSION => {})", *item.version) : "";
  return {Str("{} AS {}{}", table.sql, alias, at), {std::move(range)}};
}

Analyzer::Joinable Analyzer::AnalyzeJoin(const FromItem& item) {
  const bool pads_left = item.join == JoinKind::kRight || item.join == JoinKind::kFull;
  const bool pads_right = item.join == JoinKind::kLeft || item.join == JoinKind::kFull;
  const auto side = [&](std::size_t index, bool is_padded) {
    const int uses = RecursiveUses(level_);
    Joinable one = AnalyzeItem(item.sides[index]);
    if (is_padded && RecursiveUses(level_) > uses) {
      ThrowAt(item.offset, "42P19", "a recursive reference must not appear within an outer join");
    }
    return one;
  };
  Joinable left = side(0, pads_left);
  // A lateral item sees the left side, unless that may be missing.
  const std::size_t earlier = level_->ranges.size();
  if (!pads_left)
    level_->ranges.insert(level_->ranges.end(), left.ranges.begin(), left.ranges.end());
  const std::size_t references = References();
  Joinable right = side(1, pads_right);
  const bool is_correlated = References() > references;
  level_->ranges.resize(earlier);

  Range joined;
  std::size_t merged = 0;
  std::string condition =
      MergeColumns(item, left.ranges.back(), right.ranges.back(), joined, merged);
  Ranges ranges = left.ranges;
  AppendRanges(ranges, right.ranges, item.offset);
  bool is_entangled = is_correlated;
  if (item.on) {
    const Override visible(level_->ranges, ranges);
    condition = JoinCondition(*item.on, left.ranges, is_entangled);
  }
  // DuckDB refuses such a condition of an outer join, and takes it as a lateral filter.
  if (item.join == JoinKind::kLeft && is_entangled && !right.is_join && condition != "true") {
    AvoidCapture(left.ranges, condition, right.ranges);
    right.sql = Str("(SELECT * FROM {} WHERE {}) AS {}", right.sql,
                    std::exchange(condition, "true"), QuoteName(right.ranges[0].source->alias));
  }
  if (pads_left) MakeNullable(left.ranges);
  if (pads_right) MakeNullable(right.ranges);

  std::erase_if(ranges, [](const Range& range) { return range.name.empty(); });
  for (Range& range : ranges) range.needs_name = true;
  if (!item.using_alias.empty()) {
    const auto end = joined.columns.begin() + static_cast<std::ptrdiff_t>(merged);
    AppendRanges(
        ranges,
        {{.name = item.using_alias, .columns = {joined.columns.begin(), end}, .needs_name = true}},
        item.offset);
  }
  if (!item.alias.empty()) ranges.clear();
  joined.name = item.alias;
  RenameColumns(item, joined.columns);
  ranges.push_back(std::move(joined));

  constexpr std::array kWords = {"CROSS ", "", "LEFT ", "RIGHT ", "FULL "};
  std::string sql = Str("{} {}JOIN {}", left.sql, kWords[static_cast<std::size_t>(item.join)],
                        right.is_join ? Str("({})", right.sql) : right.sql);
  if (item.join != JoinKind::kCross) sql += " ON " + condition;
  CheckSize(sql.size());
  return {std::move(sql), std::move(ranges), true};
}

// Sets `is_entangled` if the condition uses an outer query, or a subquery together with the left
// side.
std::string Analyzer::JoinCondition(const Expr& on, const Ranges& left, bool& is_entangled) {
  const std::size_t outer_references = References() - level_->references;
  Values tests;
  for (const Expr& part : on.form == Form::kAnd ? std::span(on.args) : std::span(&on, 1)) {
    const Value& test = tests.emplace_back(Condition(part, "JOIN/ON", true));
    is_entangled |=
        test.HasSubquery() && std::ranges::any_of(left, [&](const Range& range) {
          return range.source && Contains(test.sql, QuoteName(range.source->alias) + ".");
        });
  }
  is_entangled |= References() - level_->references > outer_references;
  return Junction(tests, false).sql;
}

// Gives a join its columns, the first `merged` of them from USING. Returns the condition for those.
std::string Analyzer::MergeColumns(const FromItem& item, const Range& left, const Range& right,
                                   Range& joined, std::size_t& merged) {
  const std::vector<std::string> names =
      item.is_natural ? CommonNames(left, right) : item.using_columns;
  RangeColumns used;
  Values tests;
  for (const std::string& name : names) {
    const auto ours = JoinColumn(left, name, "left", item.offset);
    const auto theirs = JoinColumn(right, name, "right", item.offset);
    if (Contains(used, ours)) {
      ThrowAt(item.offset, "42701",
              Str("column name \"{}\" appears more than once in USING", name));
    }
    used.insert(used.end(), {ours, theirs});
    Values both = {ValueOf(*ours), ValueOf(*theirs)};
    Type type = CommonType(both, "JOIN/USING");
    if (both[0].type.SameAs(both[1].type) && both[0].type.modifier == both[1].type.modifier) {
      type = both[0].type;
    }
    tests.push_back(Compare("=", both[0], both[1]));
    const auto fits = [&](const Value& one) {
      return one.type.SameAs(type) && one.type.modifier == type.modifier;
    };
    const bool takes_right = item.join == JoinKind::kRight ||
                             (item.join == JoinKind::kInner && !fits(both[0]) && fits(both[1]));
    const auto& taken = takes_right ? theirs : ours;
    if (item.join == JoinKind::kFull) {
      joined.columns.push_back(
          std::make_shared<const RangeColumn>(name, Coalesce(std::move(both), environment_)));
    } else if (const Value& value = both[takes_right ? 1 : 0]; fits(value)) {
      joined.columns.push_back(taken);
    } else {
      joined.columns.push_back(std::make_shared<const RangeColumn>(
          name, Cast(value, type, environment_), nullptr, taken->source));
    }
  }
  merged = names.size();
  for (const Range* range : {&left, &right}) {
    for (const auto& column : range->columns) {
      if (!column->is_hidden && !Contains(used, column)) joined.columns.push_back(column);
    }
  }
  constexpr std::size_t kMaxColumns = 32'767;
  if (joined.columns.size() > kMaxColumns)
    throw PgError(PgError::kLimit, Str("joins can have at most {} columns", kMaxColumns));
  return Junction(tests, false).sql;
}

}  // namespace lakekey::sql::postgres
