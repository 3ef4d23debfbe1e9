// From names to columns, whole rows and WITH clauses.

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/lexer.h"
#include "sql/postgres/analyzer/analyzer.h"

namespace lakekey::sql::postgres {
namespace {

// The one column of the range that has the name, or null.
std::shared_ptr<const RangeColumn> ColumnIn(const Range& range, const std::string& name,
                                            std::size_t offset) {
  std::shared_ptr<const RangeColumn> found;
  for (const auto& column : range.columns) {
    if (column->name != name) continue;
    if (found) ThrowAt(offset, "42702", Str("column reference \"{}\" is ambiguous", name));
    found = column;
  }
  return found;
}

std::string ColumnHint(const Level* level, const std::string& name) {
  std::vector<std::string> names;
  for (; level != nullptr; level = level->outer) {
    for (const Range& range : level->ranges) {
      for (const auto& column : range.columns) {
        if (column->name != name && EqualsIgnoreCase(column->name, name)) {
          return Str("write {}: a name in quotes is exact, and one without is read in lower case",
                     QuoteIdentifier(column->name));
        }
        if (!range.needs_name) names.push_back(column->name);
      }
    }
  }
  const auto nearest = NearestName(names, name);
  return nearest && nearest != name ? Str("did you mean {}?", QuoteIdentifier(*nearest)) : "";
}

}  // namespace

Analyzer::Resolved Analyzer::FindRange(const std::vector<std::string>& names, std::size_t offset) {
  if (names.size() > 3) ThrowAt(offset, PgError::kSyntax, "too many dotted names");
  if (names.size() == 3 && names[0] != environment_.database) {
    ThrowAt(offset, PgError::kUnsupported, "cross-database references are not implemented");
  }
  for (Level* level = level_; level != nullptr; level = level->outer) {
    const Range* found = nullptr;
    for (const Range& range : level->ranges) {
      if (range.name != names.back()) continue;
      if (names.size() > 1 && range.schema != names[names.size() - 2]) continue;
      if (found != nullptr) {
        ThrowAt(offset, "42P09", Str("table reference \"{}\" is ambiguous", range.name));
      }
      found = &range;
    }
    if (found != nullptr) return {.level = level, .row = found};
  }
  return {};
}

Analyzer::Resolved Analyzer::FindColumn(const std::string& name, std::size_t offset) {
  for (Level* level = level_; level != nullptr; level = level->outer) {
    std::shared_ptr<const RangeColumn> found;
    for (const Range& range : level->ranges) {
      auto column = range.needs_name ? nullptr : ColumnIn(range, name, offset);
      if (!column) continue;
      if (found) ThrowAt(offset, "42702", Str("column reference \"{}\" is ambiguous", name));
      found = std::move(column);
    }
    if (found) return {level, std::move(found)};
  }
  return {};
}

Analyzer::Resolved Analyzer::Lookup(const Expr& name) {
  if (name.form == Form::kResolved) {
    Level* level = level_;
    const auto has_it = [&](const Range& range) { return Contains(range.columns, name.column); };
    while (std::ranges::none_of(level->ranges, has_it)) level = level->outer;
    return {level, name.column};
  }
  const std::vector<std::string>& names = name.names;
  if (name.form == Form::kName && names.size() == 1) {
    Resolved found = FindColumn(names[0], name.offset);
    if (found.level == nullptr) found = FindRange(names, name.offset);
    if (found.level == nullptr) {
      ThrowAt(name.offset, PgError::kUndefinedColumn, Str("column \"{}\" does not exist", names[0]),
              ColumnHint(level_, names[0]));
    }
    return found;
  }
  const std::vector<std::string> table(names.begin(),
                                       names.end() - (name.form == Form::kName ? 1 : 0));
  Resolved found = FindRange(table, name.offset);
  if (found.level == nullptr) {
    ThrowAt(name.offset, PgError::kUndefinedTable,
            Str("missing FROM-clause entry for table \"{}\"", table.back()));
  }
  if (name.form == Form::kStar) return found;
  auto column = ColumnIn(*found.row, names.back(), name.offset);
  if (!column) {
    ThrowAt(name.offset, PgError::kUndefinedColumn,
            Str("column {}.{} does not exist", table.back(), names.back()),
            ColumnHint(level_, names.back()));
  }
  return {found.level, std::move(column)};
}

Value Analyzer::ValueOf(const RangeColumn& column) {
  if (!column.read) return column.value;
  Value value = column.read(column.value.sql, environment_);
  value.type.modifier = column.value.type.modifier;
  return value;
}

Value Analyzer::UseColumn(Level& level, const std::shared_ptr<const RangeColumn>& column,
                          std::size_t offset) {
  ++level.references;
  for (const Level* inner = level_; inner != &level; inner = inner->outer) {
    AvoidCapture(level.sources, column->value.sql, inner->sources);
  }
  Value value = ValueOf(*column);
  // DuckDB runs a subquery once for all outer values that it takes for equal, as 30 days and 1 mon.
  const bool is_correlated = &level != level_ || level.clause == Clause::kFunction;
  if (is_correlated && value.type.kind == Kind::kInterval && column->source &&
      (!level.SeesGroups() || level.keys.empty())) {
    needed_.extended.insert(column->source->offset);
    const Value text{Str("{}.{}", QuoteName(column->source->alias), TextColumnName(*column)),
                     Kind::kText};
    value = Relabel(Cast(text, value.type.WithModifier(-1), environment_), value.type);
  }
  if (!level.SeesGroups()) return value;
  for (const GroupKey& key : level.keys) {
    if (key.source.sql == value.sql) return Relabel(key.value, value.type);
  }
  level.ungrouped.push_back({column, offset});
  return value;
}

// DuckDB ignores case, and reads a.b as a field if an inner query has a column a.
void Analyzer::AvoidCapture(const Ranges& owners, const std::string& sql, const Ranges& inner) {
  for (const Range& owner : owners) {
    if (!owner.source || !Contains(sql, QuoteName(owner.source->alias) + ".")) continue;
    const std::string alias = Lower(QuoteName(owner.source->alias));
    const auto uses_name = [&](const auto& column) {
      return Contains(Lower(column->value.sql), alias);
    };
    for (const Range& range : inner) {
      if (std::ranges::any_of(range.columns, uses_name))
        needed_.hidden.insert(owner.source->offset);
    }
  }
}

std::string TextColumnName(const RangeColumn& column) { return QuoteName("#" + column.value.sql); }

Value Analyzer::WholeRow(Level& level, const Range& range, std::size_t offset) {
  if (range.is_scalar) return UseColumn(level, range.columns[0], offset);
  Values fields;
  std::vector<std::string> names;
  bool is_nullable = true;
  for (const auto& column : range.columns) {
    if (column->is_hidden) continue;
    fields.push_back(SelfContained(UseColumn(level, column, offset), environment_));
    names.push_back(column->name);
    is_nullable &= !column->source || column->source->is_nullable;
  }
  Value row = RecordOf(std::move(fields), names);
  if (!is_nullable) return row;
  if (!range.source) Refuse("the whole row of an outer join");
  needed_.extended.insert(range.source->offset);
  const auto mark = std::make_shared<const RangeColumn>(
      "*", Value{Str("{}.\"#present\"", QuoteName(range.source->alias)), Kind::kBool}, nullptr,
      range.source);
  return Splice(row.type, "CASE WHEN $1 THEN $2 END", {UseColumn(level, mark, offset), row});
}

Value Analyzer::AnalyzeName(const Expr& name) {
  const Resolved found = Lookup(name);
  return found.column ? UseColumn(*found.level, found.column, name.offset)
                      : WholeRow(*found.level, *found.row, name.offset);
}

CommonTable* Analyzer::FindCommonTable(const FromItem& item) {
  bool is_in_expression = false;
  for (Level* level = level_; level != nullptr; level = level->outer) {
    for (CommonTable& table : level->common_tables) {
      if (item.name.size() > 1 || table.name != item.name[0]) {
        needed_.renames |= EqualsIgnoreCase(table.name, item.name.back());
        continue;
      }
      if (!table.columns) {
        ThrowAt(item.offset, table.is_recursing ? "42P19" : PgError::kUnsupported,
                Str("the query \"{}\" is used before it is defined", table.name),
                "put it earlier in WITH, or write it as a first term, UNION and a recursive term");
      }
      if (table.is_recursing && (++table.uses > 1 || is_in_expression)) {
        ThrowAt(item.offset, "42P19",
                Str("recursive reference to query \"{}\" must appear once, and not in a subquery",
                    table.name));
      }
      return &table;
    }
    is_in_expression |= level != level_ && level->clause != Clause::kJoin;
  }
  return nullptr;
}

}  // namespace lakekey::sql::postgres
