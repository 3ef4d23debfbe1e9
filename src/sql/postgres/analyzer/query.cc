// WITH, VALUES and set operations.

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/lexer.h"
#include "sql/postgres/analyzer/analyzer.h"
#include "sql/postgres/common_type.h"

namespace lakekey::sql::postgres {
namespace {

using Body = Query::Body;

// If one of the values has a display scale, all get one, so that their rows have one layout.
void ShareDisplayScale(Values& values) {
  if (std::ranges::all_of(values, &std::string::empty, &Value::display_scale)) return;
  for (Value& value : values) value.display_scale = DisplayScale(value);
}

std::vector<OutputColumn> NamedColumns(const CommonTableSyntax& table, const Block& block) {
  std::vector<OutputColumn> columns = block.Columns();
  if (table.columns.size() > columns.size()) {
    ThrowAt(table.offset, "42P10",
            Str("WITH query \"{}\" has {} columns available but {} columns specified", table.name,
                columns.size(), table.columns.size()));
  }
  for (std::size_t i = 0; i < table.columns.size(); ++i) columns[i].name = table.columns[i];
  return columns;
}

std::string JoinBranches(const std::vector<Block>& branches, std::string_view operation) {
  return JoinSql(Map(branches, [](const Block& one) { return Value{Str("({})", one.Render())}; }),
                 Str(" {} ", operation));
}

// INTERSECT or EXCEPT by keys. With ALL, the n-th copy on the left is paired with that on the
// right.
Block CompareByKeys(const Query& query, std::vector<Block> sides) {
  const std::size_t width = sides[0].width;
  for (Block& side : sides) {
    side.Wrap();
    side.order.clear();
    side.items.resize(width);
    if (!query.keeps_duplicates) continue;
    const auto keys = Map(side.items, [](const OutputColumn& item) { return Key(item.value); });
    side.items.push_back(
        {"#copy", {Str("row_number() OVER (PARTITION BY {})", Join(keys)), Kind::kInt8}});
    ++side.width;
  }
  Block kept = Block::Over(sides[0].Render(), sides[0].items);
  const Exposure other = Expose("\"#other\"", sides[1].items);
  Values tests;
  for (std::size_t i = 0; i < kept.width; ++i) {
    tests.push_back({Str("({} IS NOT DISTINCT FROM {})", Key(kept.items[i].value),
                         Key(other.columns[i].value))});
  }
  kept.body += Str(" WHERE {}EXISTS (SELECT 1 FROM ({}) AS \"#other\"{} WHERE {})",
                   query.body == Body::kExcept ? "NOT " : "", sides[1].Render(), other.name_list,
                   Junction(tests, false).sql);
  kept.items.resize(kept.width = width);
  kept.is_distinct = !query.keeps_duplicates;
  return kept;
}

}  // namespace

Block Analyzer::AnalyzeQuery(const Query& query) try {
  Level level{.outer = level_};
  const Override current(level_, &level);
  std::string with = AnalyzeWith(query);
  Block block;
  if (query.body == Body::kSelect) {
    block = AnalyzeSelect(query);
  } else {
    block = query.body == Body::kValues ? AnalyzeValues(query) : AnalyzeSetOperation(query);
    AnalyzeOrder(query, block);
    level.ranges.clear();
  }
  AnalyzeLimit(query, block);
  block.with = std::move(with);
  return block;
} catch (PgError& error) {
  error.At(query.offset);
  throw;
}

std::string Analyzer::AnalyzeWith(const Query& query) {
  if (query.with.empty()) return "";
  const Override clause(level_->clause, Clause::kJoin);
  std::list<CommonTable> later;
  std::set<std::string> names;
  for (const CommonTableSyntax& syntax : query.with) {
    if (!names.insert(syntax.name).second) {
      ThrowAt(syntax.offset, "42712",
              Str("WITH query name \"{}\" specified more than once", syntax.name));
    }
    // DuckDB ignores case, so no two may be alike.
    needed_.renames |= common_names_.Add(syntax.name) != syntax.name;
    later.push_back(
        {syntax.name, known_.renames ? Str("{}#{}", syntax.name, syntax.offset) : syntax.name});
  }
  std::list<CommonTable>& visible = level_->common_tables;
  auto next = later.begin();
  if (query.is_recursive) visible.splice(visible.end(), later);
  Values definitions;
  bool is_recursive = false;
  for (const CommonTableSyntax& syntax : query.with) {
    const auto table = next++;
    std::string sql;
    if (query.is_recursive && syntax.names_itself) {
      sql = AnalyzeRecursive(syntax, *table);
      is_recursive = true;
    } else {
      Block block = AnalyzeQuery(*syntax.query);
      block.ResolveUnknowns(environment_);
      table->columns = NamedColumns(syntax, block);
      sql = block.Render();
      // Under RECURSIVE, DuckDB would take a table of the same name for the query itself.
      needed_.renames |= query.is_recursive && Contains(Lower(sql), Lower(QuoteName(table->name)));
    }
    if (!query.is_recursive) visible.splice(visible.end(), later, table);
    definitions.push_back({Str("{}{} AS ({})", QuoteName(table->in_duckdb),
                               Expose("", *table->columns).name_list, sql)});
  }
  return Str("WITH {}{} ", is_recursive ? "RECURSIVE " : "", JoinSql(definitions));
}

std::string Analyzer::AnalyzeRecursive(const CommonTableSyntax& syntax, CommonTable& table) {
  const Query& query = *syntax.query;
  if (query.body != Body::kUnion) {
    ThrowAt(syntax.offset, "42P19",
            Str("recursive query \"{}\" does not have the form non-recursive-term UNION [ALL] "
                "recursive-term",
                table.name));
  }
  if (query.HasTail() || !query.with.empty())
    Refuse("WITH, ORDER BY or LIMIT in a recursive query");
  const Override recursing(table.is_recursing, true);
  const char* operation = query.keeps_duplicates ? "UNION ALL" : "UNION";
  std::vector<Block> terms;
  for (std::size_t i = 0; i + 1 < query.branches.size(); ++i) {
    terms.push_back(AnalyzeQuery(query.branches[i]));
  }
  if (terms.size() > 1) {
    UnifyBranches(terms, "UNION");
    terms = {Block::Over(JoinBranches(terms, operation), terms[0].Columns())};
  }
  // DuckDB gives all rounds the types of the first, and only text holds every NUMERIC.
  const auto settle = [&](Value& value) {
    const bool is_bounded = value.type.modifier >= 0 && value.display_scale.empty();
    if (!is_bounded) value = AsNumericText(value, environment_);
    if (!query.keeps_duplicates && !IsOwnKey(value)) {
      Refuse(Str("a recursive UNION of {}", Spelling(value.type)), "write UNION ALL");
    }
  };
  terms[0].Loosen();
  terms[0].ResolveUnknowns(environment_);
  for (std::size_t i = 0; i < terms[0].width; ++i) settle(terms[0].items[i].value);
  table.columns = NamedColumns(syntax, terms[0]);

  Block& step = terms.emplace_back(AnalyzeQuery(query.branches.back()));
  if (step.width != terms[0].width) {
    ThrowAt(query.offset, PgError::kSyntax,
            "each UNION query must have the same number of columns");
  }
  step.Loosen();
  for (std::size_t i = 0; i < step.width; ++i) {
    const Type& type = terms[0].items[i].value.type;
    Value& value = step.items[i].value;
    const Type common = CommonType({terms[0].items[i].value, value}, "UNION");
    if (!common.SameAs(type) || (type.modifier >= 0 && (!value.type.SameAs(type) ||
                                                        value.type.modifier != type.modifier))) {
      ThrowAt(
          syntax.offset, PgError::kTypeMismatch,
          Str("recursive query \"{}\" column {} has another type in its non-recursive term than "
              "overall",
              table.name, i + 1),
          Str("cast the non-recursive term's to {}", Spelling(common)));
    }
    value = Cast(value, type, environment_);
    if (type.precision == 0) value = AsNumericText(value, environment_);
    if (!value.display_scale.empty() || DuckDbName(value.type) != DuckDbName(type)) {
      Refuse(Str("a recursive query whose column {} changes its form", i + 1));
    }
  }
  return JoinBranches(terms, operation);
}

Block Analyzer::AnalyzeValues(const Query& query) {
  std::vector<Values> columns;
  for (const std::vector<Expr>& row : query.rows) {
    const Override clause(level_->clause, Clause::kValues);
    Values values = AnalyzeAll(row);
    if (columns.empty()) columns.resize(values.size());
    if (values.size() != columns.size()) {
      ThrowAt(row[0].offset, PgError::kSyntax, "VALUES lists must all be the same length");
    }
    for (std::size_t i = 0; i < values.size(); ++i) columns[i].push_back(std::move(values[i]));
  }
  std::vector<OutputColumn> first;
  for (Values& column : columns) {
    Unify(column, "VALUES", environment_);
    ShareDisplayScale(column);
    first.push_back({Str("column{}", first.size() + 1), column[0]});
  }
  Values rows;
  for (std::size_t row = 0; row < query.rows.size(); ++row) {
    std::vector<std::string> items = Map(columns, [&](const Values& one) { return one[row].sql; });
    for (const Values& column : columns) {
      if (!column[row].display_scale.empty()) items.push_back(column[row].display_scale);
    }
    rows.push_back({Str("({})", Join(items))});
  }
  Block block = Block::Over("VALUES " + JoinSql(rows), first);
  Range& range = level_->ranges.emplace_back("*VALUES*");
  for (const OutputColumn& item : block.items) {
    range.columns.push_back(std::make_shared<const RangeColumn>(item.name, item.value));
  }
  return block;
}

// Postgres finds a common type for each pair of branches in turn.
void Analyzer::UnifyBranches(std::vector<Block>& branches, std::string_view construct) {
  for (Block& branch : branches) {
    if (branch.width != branches[0].width) {
      throw PgError(PgError::kSyntax,
                    Str("each {} query must have the same number of columns", construct));
    }
    branch.Loosen();
  }
  for (std::size_t i = 0; i < branches[0].width; ++i) {
    Values column = {branches[0].items[i].value};
    for (std::size_t next = 1; next < branches.size(); ++next) {
      const Value& value = column.emplace_back(branches[next].items[i].value);
      const Type type = CommonType({column[0], value}, construct);
      if (column[0].type.SameAs(type)) continue;
      for (std::size_t k = 0; k < next; ++k) column[k] = Cast(column[k], type, environment_);
    }
    Unify(column, construct, environment_);
    ShareDisplayScale(column);
    for (std::size_t k = 0; k < branches.size(); ++k)
      branches[k].items[i].value = std::move(column[k]);
  }
}

Block Analyzer::AnalyzeSetOperation(const Query& query) {
  const bool is_union = query.body == Body::kUnion;
  const char* word = is_union ? "UNION" : query.body == Body::kExcept ? "EXCEPT" : "INTERSECT";
  std::vector<Block> branches;
  for (const Query& branch : query.branches) {
    const Override clause(level_->clause, Clause::kJoin);
    branches.push_back(AnalyzeQuery(branch));
  }
  UnifyBranches(branches, word);
  const std::vector<OutputColumn> columns = branches[0].Columns();
  const bool is_native =
      (is_union && query.keeps_duplicates) ||
      std::ranges::all_of(columns, [](const OutputColumn& column) {
        return IsOwnKey({"x", column.value.type}) && column.value.display_scale.empty();
      });
  if (is_native) {
    return Block::Over(
        JoinBranches(branches, Str("{}{}", word, query.keeps_duplicates ? " ALL" : "")), columns);
  }
  if (!is_union) return CompareByKeys(query, std::move(branches));
  Block all = Block::Over(JoinBranches(branches, "UNION ALL"), columns);
  all.is_distinct = true;
  return all;
}

}  // namespace lakekey::sql::postgres
