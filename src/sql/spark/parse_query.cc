#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "sql/spark/parser.h"

namespace lakekey::sql::spark {
namespace {

constexpr std::size_t kMaxJoins = 256;

Query Around(Query inner) {
  Query outer{.form = Query::Form::kCombination, .position = inner.position};
  outer.operands.push_back(std::make_shared<const Query>(std::move(inner)));
  return outer;
}

Query SelectAll(Source source) {
  Query query{.position = source.position};
  query.select.items.push_back({{.form = Expression::Form::kStar, .position = source.position}});
  query.select.from.push_back(std::move(source));
  return query;
}

bool HasOwnClauses(const Query& query) {
  return !query.with.empty() || !query.order_by.empty() || query.limit || query.offset;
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
  if (HasOwnClauses(query) && (!with.empty() || SeesAny({"ORDER", "LIMIT", "OFFSET"}))) {
    query = Around(std::move(query));
  }
  if (!with.empty()) query.with = std::move(with);
  if (Take("ORDER BY")) query.order_by = ReadSortKeys();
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
  if (Sees("SELECT")) return {.position = position, .select = ReadSelect()};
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
  return SelectAll(std::move(source));
}

Query Parser::ReadValues() {
  Query query{.form = Query::Form::kValues, .position = Advance().position};
  for (Expression& row : ReadExpressions()) {
    query.rows.emplace_back();
    if (row.IsCall("struct")) {
      query.rows.back() = std::move(row.operands);
    } else {
      query.rows.back().push_back(std::move(row));
    }
  }
  return query;
}

Select Parser::ReadSelect() {
  Advance();
  Select select;
  select.distinct = Take("DISTINCT");
  if (!select.distinct) Take("ALL");
  do {
    select.items.push_back(ReadSelectItem());
  } while (Take(","));
  if (Take("FROM")) select.from = ReadJoins();
  if (Take("WHERE")) select.where = ReadExpression();
  if (Take("GROUP BY")) ReadGroupBy(select);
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
  if (Take("ALL")) {
    select.group_by_all = true;
    return;
  }
  if (Take("ROLLUP (")) {
    select.grouping = "ROLLUP";
  } else if (Take("CUBE (")) {
    select.grouping = "CUBE";
  } else if (Take("GROUPING SETS (")) {
    select.grouping = "GROUPING SETS";
  }
  do {
    select.group_by.push_back(select.grouping.empty() ? std::vector{ReadExpression()}
                                                      : ReadGroupingSet());
  } while (Take(","));
  if (!select.grouping.empty()) {
    Expect(")");
  } else if (Take("WITH ROLLUP")) {
    select.grouping = "ROLLUP";
  } else if (Take("WITH CUBE")) {
    select.grouping = "CUBE";
  }
  if (SeesAny({",", "GROUPING"})) {
    Unsupported("a mixture of grouping sets and other keys", "list all sets in GROUPING SETS");
  }
}

std::vector<Expression> Parser::ReadGroupingSet() {
  if (Take("( )")) return {};
  Expression set = ReadExpression();
  if (set.IsCall("struct")) return std::move(set.operands);
  return {std::move(set)};
}

// In Spark a comma binds as tightly as JOIN does.
std::vector<Source> Parser::ReadJoins() {
  const Level level(*this);
  std::vector<Source> sources;
  sources.push_back(ReadSource());
  while (sources.size() <= kMaxJoins) {
    if (Take("LATERAL VIEW")) {
      sources.push_back(ReadLateralView());
      continue;
    }
    if (Take(",")) {
      sources.push_back(ReadSource());
      continue;
    }
    const bool natural = Take("NATURAL");
    const std::optional<Source::Join> join = ReadJoinWords();
    if (!join && natural) Expected("JOIN");
    if (!join) return sources;
    Source& source = sources.emplace_back(ReadSource());
    source.join = *join;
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

std::optional<Source::Join> Parser::ReadJoinWords() {
  using enum Source::Join;
  Source::Join join = kInner;
  if (Take("LEFT SEMI") || Take("SEMI")) {
    join = kSemi;
  } else if (Take("LEFT ANTI") || Take("ANTI")) {
    join = kAnti;
  } else if (SeesAny({"LEFT", "RIGHT", "FULL"})) {
    join = Sees("LEFT") ? kLeft : (Sees("RIGHT") ? kRight : kFull);
    Advance();
    Take("OUTER");
  } else if (!Take("INNER") && !Take("CROSS") && !Sees("JOIN")) {
    return std::nullopt;
  }
  Expect("JOIN");
  return join;
}

Source Parser::ReadLateralView() {
  Source source{.form = Source::Form::kFunction, .position = Peek().position, .lateral = true};
  const bool outer = Take("OUTER");
  if (!Peek(1).Is("(")) Expected("a function such as explode(...)");
  source.function = ReadCall();
  if (outer && !source.function.text.ends_with("_outer")) source.function.text += "_outer";
  if (AtFreeName()) source.alias = ReadName();
  if (Take("AS") || AtFreeName()) {
    do {
      source.columns.push_back(ReadName());
    } while (Take(","));
  }
  return source;
}

Source Parser::ReadSource() {
  Source source;
  source.lateral = Take("LATERAL");
  source.position = Peek().position;
  if (Sees("VALUES")) {
    source.form = Source::Form::kQuery;
    source.query = std::make_shared<const Query>(ReadValues());
  } else if (Sees("(") && AtQuery(1)) {
    source.form = Source::Form::kQuery;
    source.query = ReadSubquery();
  } else if (Take("(")) {
    source.form = Source::Form::kJoins;
    source.joins = ReadJoins();
    Expect(")");
  } else if (Sees("STREAM (")) {
    Unsupported("STREAM outside a streaming table or flow", "name the table alone");
  } else if (Sees("table_changes (") || SeesFileReader(*this)) {
    Unsupported(Str("{} in this place", Peek().text), "name a table or a data file of the lake");
  } else if (Peek().IsName() && Peek(1).Is("(")) {
    source.form = Source::Form::kFunction;
    source.function = ReadCall();
  } else {
    ReadTable(source);
  }
  ReadAlias(source);
  return source;
}

void Parser::ReadTable(Source& source) {
  source.position = Peek().position;
  if (Peek(1).Is(".") || AtFreeName() || SeesAny({"LEFT", "RIGHT", "FULL"})) {
    source.table = ReadQualifiedName();
  } else {
    Expected("a table");
  }
  if (Sees("@") || (SeesAny({"VERSION", "TIMESTAMP"}) && Peek(1).Is("AS"))) {
    Unsupported("time travel", "copy that version with lakekey cat --version");
  }
  if (source.table.size() > 1 || std::ranges::count(defined_, Lower(source.table[0])) == 0) {
    tables_.push_back({.name = source.table, .position = source.position});
  }
}

void Parser::ReadAlias(Source& source) {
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
}

}  // namespace lakekey::sql::spark
