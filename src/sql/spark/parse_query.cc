#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "sql/spark/parser.h"

namespace lakekey::sql::spark {
namespace {

constexpr std::size_t kMaxJoins = 256;

Query Around(Query inner) {
  Query outer{.position = inner.position};
  outer.operands.push_back(std::make_shared<const Query>(std::move(inner)));
  return outer;
}

}  // namespace

Query Parser::ReadQuery() {
  Level level(*this);
  const std::size_t outer_names = defined_.size();
  std::vector<NamedQuery> with;
  if (Take("WITH")) {
    if (Sees("RECURSIVE") && !SeesAny({"AS", "("}, 1)) {
      Unsupported("WITH RECURSIVE", "write out the levels as joins, or use the DuckDB dialect");
    }
    do {
      const auto same = [name = Lower(Peek().value)](const auto& known) { return known == name; };
      if (std::any_of(defined_.begin() + outer_names, defined_.end(), same)) {
        Expected("a name that this WITH has not defined yet");
      }
      NamedQuery named{.name = ReadName()};
      if (Sees("(") && !AtQuery(1)) named.columns = ReadNameList();
      Take("AS");
      named.query = ReadSubquery();
      defined_.push_back(Lower(named.name));
      with.push_back(std::move(named));
      if (with.size() > kMaxJoins) CheckDepth(kMaxDepth + 1);
    } while (Take(","));
  }
  Query query = ReadCombination(false);
  const bool has_clauses =
      !query.with.empty() || !query.order_by.empty() || query.limit || query.offset;
  if (has_clauses && (!with.empty() || SeesAny({"ORDER", "LIMIT", "OFFSET"}))) {
    query = Around(std::move(query));
  }
  if (!with.empty()) query.with = std::move(with);
  if (Take("ORDER BY")) query.order_by = List(&Parser::ReadSortKey);
  if (SeesAny({"SORT", "CLUSTER", "DISTRIBUTE"})) {
    Unsupported(Str("{} BY", Peek().text), "remove it, or use ORDER BY");
  }
  if (Take("LIMIT") && !Take("ALL")) query.limit = ReadExpression();
  if (Take("OFFSET")) query.offset = ReadExpression();
  defined_.resize(outer_names);
  return query;
}

// INTERSECT binds tighter than UNION and EXCEPT. A chain of one operator is one node.
Query Parser::ReadCombination(bool intersections) {
  const auto read = [&] { return intersections ? ReadQueryPrimary() : ReadCombination(true); };
  Level level(*this);
  Query left = read();
  std::string chain;
  while (intersections ? Sees("INTERSECT") : SeesAny({"UNION", "EXCEPT", "MINUS"})) {
    std::string word = Advance().Is("UNION") ? "UNION" : (intersections ? "INTERSECT" : "EXCEPT");
    if (!Take("DISTINCT") && Take("ALL")) word += " ALL";
    if (word != chain) {
      level.Deepen();
      left = Around(std::move(left));
      left.combination = chain = word;
    }
    left.operands.push_back(std::make_shared<const Query>(read()));
  }
  return left;
}

Query Parser::ReadQueryPrimary() {
  const Position position = Peek().position;
  if (Take("SELECT")) return {.position = position, .select = ReadSelect()};
  if (Take("(")) {
    Query query = ReadQuery();
    Expect(")");
    return query;
  }
  Source source{.position = position};
  if (Take("TABLE")) {
    ReadTable(source);
  } else if (Sees("VALUES")) {
    source = ReadSource();
    if (source.alias.empty()) return *source.query;
  } else {
    Expected("a query");
  }
  const Expression star{.form = Expression::Form::kStar, .position = source.position};
  return {.position = star.position, .select = {.items = {{star}}, .from = {std::move(source)}}};
}

Select Parser::ReadSelect() {
  Select select{.distinct = TakeOneOf({"DISTINCT", "ALL"}) == "DISTINCT"};
  select.items = List(&Parser::ReadSelectItem);
  if (Take("FROM")) select.from = ReadJoins();
  if (Take("WHERE")) select.where = ReadExpression();
  select.group_by_all = Take("GROUP BY ALL");
  if (!select.group_by_all && Take("GROUP BY")) ReadGroupBy(select);
  if (Take("HAVING")) select.having = ReadExpression();
  const auto read_windows = [&] {
    if (!Take("WINDOW")) return;
    do {
      std::string name = ReadName();
      Expect("AS");
      select.windows.emplace_back(std::move(name), ReadWindow());
    } while (Take(","));
  };
  read_windows();
  if (Take("QUALIFY")) select.qualify = ReadExpression();
  read_windows();
  return select;
}

SelectItem Parser::ReadSelectItem() {
  SelectItem item{.value = ReadExpression()};
  if (Take("AS")) {
    item.aliases = Sees("(") ? ReadNameList() : std::vector{ReadName()};
  } else if (AtFreeName()) {
    item.aliases = {ReadName()};
  }
  return item;
}

void Parser::ReadGroupBy(Select& select) {
  if (Sees("ROLLUP (") || Sees("CUBE (") || Sees("GROUPING SETS (")) {
    select.grouping = TakeOneOf({"ROLLUP", "CUBE", "GROUPING SETS"});
    Advance();
    select.group_by =
        CommaList([&] { return Take("( )") ? std::vector<Expression>() : ReadRow(); });
    Expect(")");
  } else {
    select.group_by = CommaList([&] { return std::vector{ReadExpression()}; });
    if (SeesAny({"ROLLUP", "CUBE"}, 1) && Take("WITH"))
      select.grouping = TakeOneOf({"ROLLUP", "CUBE"});
  }
  if (SeesAny({",", "GROUPING"})) {
    Unsupported("a mixture of grouping sets and other keys", "list all sets in GROUPING SETS");
  }
}

// Expressions in parentheses, or one without.
std::vector<Expression> Parser::ReadRow() {
  Expression row = ReadExpression();
  if (row.IsCall("struct")) return std::move(row.operands);
  return {std::move(row)};
}

// In Spark a comma binds as tightly as JOIN does.
std::vector<Source> Parser::ReadJoins() {
  const Level level(*this);
  std::vector<Source> sources;
  sources.push_back(ReadSource());
  while (sources.size() <= kMaxJoins) {
    if (const std::string_view taken = TakeOneOf({",", "LATERAL VIEW"}); !taken.empty()) {
      sources.push_back(taken == "," ? ReadSource() : ReadLateralView());
      continue;
    }
    const bool natural = Take("NATURAL");
    if (Sees("LEFT SEMI") || Sees("LEFT ANTI")) Advance();
    const std::string_view join = TakeOneOf({"LEFT", "RIGHT", "FULL", "SEMI", "ANTI"});
    if (IsAny(join, {"LEFT", "RIGHT", "FULL"})) Take("OUTER");
    if (join.empty() && !TakeAny({"INNER", "CROSS"}) && !natural && !Sees("JOIN")) return sources;
    Expect("JOIN");
    Source& source = sources.emplace_back(ReadSource());
    source.join = join;
    source.natural = natural;
    if (natural) continue;
    if (Take("ON")) {
      source.on = ReadExpression();
    } else if (Take("USING")) {
      source.using_columns = ReadNameList();
    }
  }
  throw DialectError(ErrorKind::kLimit, Peek().position,
                     Str("one FROM clause has more than {} joins", kMaxJoins),
                     "split the query into views");
}

Source Parser::ReadLateralView() {
  Source source{.position = Peek().position, .lateral = true};
  const bool outer = Take("OUTER");
  if (!Peek(1).Is("(")) Expected("a function such as explode(...)");
  source.function = ReadCall();
  if (outer && !source.function->text.ends_with("_outer")) source.function->text += "_outer";
  if (AtFreeName()) source.alias = ReadName();
  if (Take("AS") || AtFreeName()) source.columns = List(&Parser::ReadName);
  return source;
}

Source Parser::ReadSource() {
  Source source;
  source.lateral = Take("LATERAL");
  source.position = Peek().position;
  if (Take("VALUES")) {
    source.query = std::make_shared<const Query>(
        Query{.position = source.position, .rows = List(&Parser::ReadRow)});
  } else if (Sees("(") && AtQuery(1)) {
    source.query = ReadSubquery();
  } else if (Take("(")) {
    source.joins = ReadJoins();
    Expect(")");
  } else if (Sees("STREAM (")) {
    Unsupported("STREAM outside a streaming table or flow", "name the table alone");
  } else if (Sees("table_changes (") || SeesFileReader(*this)) {
    Unsupported(Str("{} in this place", Peek().text), "name a table or a data file of the lake");
  } else if (Peek().IsName() && Peek(1).Is("(")) {
    source.function = ReadCall();
  } else {
    ReadTable(source);
  }
  const auto refuse_others = [&] {
    if (SeesAny({"PIVOT", "UNPIVOT", "TABLESAMPLE"}) && SeesAny({"(", "INCLUDE", "EXCLUDE"}, 1)) {
      Unsupported(Peek().text, "write it with CASE, UNION ALL or LIMIT");
    }
  };
  refuse_others();
  if (Take("AS") || AtFreeName()) {
    source.alias = ReadName();
    if (Sees("(")) source.columns = ReadNameList();
  }
  refuse_others();
  return source;
}

void Parser::ReadTable(Source& source) {
  source.position = Peek().position;
  if (!Peek(1).Is(".") && !AtFreeName() && !SeesAny({"LEFT", "RIGHT", "FULL"})) Expected("a table");
  source.table = ReadQualifiedName();
  if (Sees("@") || (SeesAny({"VERSION", "TIMESTAMP"}) && Peek(1).Is("AS"))) {
    Unsupported("time travel", Msg("copy that version with `lakekey cat --version`"));
  }
  if (source.table.size() > 1 || std::ranges::count(defined_, Lower(source.table[0])) == 0) {
    tables_.push_back({.name = source.table, .position = source.position});
  }
}

}  // namespace lakekey::sql::spark
