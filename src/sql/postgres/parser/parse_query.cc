#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/numbers.h"
#include "sql/postgres/error.h"
#include "sql/postgres/parser/parser.h"

namespace lakekey::sql::postgres {
namespace {

constexpr const char* kReadOnly = "25006";

// For lists whose items may each build on the last, which is nesting too.
void RequireShortChain(std::size_t count, const char* items) {
  constexpr std::size_t kMaxItems = 500;
  if (count <= kMaxItems) return;
  throw PgError(PgError::kTooComplex, Str("the query has more than {} {}", kMaxItems, items),
                "split it up");
}

}  // namespace

Query Parser::WholeQuery() {
  const Nesting nesting(*this, kQueryHeight);
  const int tallest = std::exchange(tallest_, 0);
  const bool has_with = Take("with");
  const bool is_recursive = has_with && Take("recursive");
  std::vector<CommonTableSyntax> with;
  if (has_with) with = CommonTables();
  Query query = SetOperation(false);
  if (has_with) {
    if (!query.with.empty()) Fail(PgError::kSyntax, "multiple WITH clauses not allowed");
    query.with = std::move(with);
    query.is_recursive = is_recursive;
  }
  Tail(query);
  query.height = Checked(tallest_ + kQueryHeight);
  tallest_ = std::max(tallest_, tallest);
  return query;
}

std::shared_ptr<const Query> Parser::BracketedQuery() {
  Expect("(");
  auto query = std::make_shared<const Query>(WholeQuery());
  Expect(")");
  return query;
}

std::vector<CommonTableSyntax> Parser::CommonTables() {
  return CommaList([&] {
    RequireShortChain(++common_tables_, "WITH queries");
    CommonTableSyntax table{.offset = Offset(), .name = Name()};
    if (Sees("(")) table.columns = NameList();
    Expect("as");
    TakeAny({"materialized", "not materialized"});
    const auto earlier = std::ssize(table_names_);
    table.query = BracketedQuery();
    table.names_itself =
        std::count(table_names_.begin() + earlier, table_names_.end(), table.name) > 0;
    if (SeesAny({"search", "cycle"})) Unsupported("SEARCH or CYCLE in a recursive query");
    return table;
  });
}

// INTERSECT binds more tightly than UNION and EXCEPT.
Query Parser::SetOperation(bool is_tight) {
  const auto operand = [&] { return is_tight ? SimpleQuery() : SetOperation(true); };
  Query left = operand();
  for (bool is_own = false; is_tight ? Sees("intersect") : SeesAny({"union", "except"});
       is_own = true) {
    const std::size_t offset = Offset();
    const bool is_union = Advance().Is("union");
    const Query::Body body = is_tight   ? Query::Body::kIntersect
                             : is_union ? Query::Body::kUnion
                                        : Query::Body::kExcept;
    const bool keeps_duplicates = TakeOneOf({"all", "distinct"}) == "all";
    if (!is_own || !is_union || left.body != body || left.keeps_duplicates != keeps_duplicates) {
      Query both{.body = body, .offset = offset, .keeps_duplicates = keeps_duplicates};
      both.branches.push_back(std::move(left));
      left = std::move(both);
      Checked(tallest_ + 2);
    }
    left.branches.push_back(operand());
    RequireShortChain(left.branches.size(), "branches in a UNION");
  }
  return left;
}

Query Parser::SimpleQuery() {
  Query query{.offset = Offset()};
  if (Take("(")) {
    query = WholeQuery();
    Expect(")");
  } else if (Take("values")) {
    query.body = Query::Body::kValues;
    query.rows = CommaList([&] {
      Expect("(");
      std::vector<Expr> row = Expressions();
      Expect(")");
      return row;
    });
  } else if (Take("table")) {
    query.items.push_back({Node(Form::kStar, query.offset)});
    TableName(query.from.emplace_back());
  } else if (SeesAny({"insert", "update", "delete", "merge"})) {
    Fail(kReadOnly, Str("cannot execute {} in a read-only transaction", Peek().text));
  } else {
    Expect("select");
    Select(query);
  }
  return query;
}

void Parser::Select(Query& query) {
  if (Take("distinct on (")) {
    query.distinct_on = Expressions();
    Expect(")");
  } else {
    query.is_distinct = TakeOneOf({"distinct", "all"}) == "distinct";
  }
  const bool has_none = AtEnd() || SeesAny({";", ")", "from", "where", "group", "having", "union",
                                            "intersect", "except", "order", "limit", "offset"});
  if (!has_none || query.is_distinct) query.items = CommaList([&] { return Item(); });
  if (Sees("into")) Fail(kReadOnly, "cannot execute SELECT INTO in a read-only transaction");
  if (Take("from")) {
    query.from = CommaList([&] { return Joined(); });
    Checked(static_cast<int>(query.from.size()));
  }
  if (Take("where")) query.where = Expression();
  if (Take("group by")) {
    query.has_distinct_sets = TakeOneOf({"distinct", "all"}) == "distinct";
    query.groups = CommaList([&] { return Group(); });
  }
  if (Take("having")) query.having = Expression();
  if (!Take("window")) return;
  query.windows = CommaList([&] {
    std::string name = Name();
    Expect("as");
    WindowSyntax window = Window();
    window.name = std::move(name);
    return window;
  });
  RequireShortChain(query.windows.size(), "named windows");
}

SelectItem Parser::Item() {
  if (Sees("*")) return {Node(Form::kStar, Advance().position.offset)};
  SelectItem item{Expression()};
  if (Take("as") || Peek().kind == TokenKind::kQuotedName ||
      (Peek().kind == TokenKind::kWord && !NeedsAs(Peek().value))) {
    item.alias = Label();
  }
  return item;
}

GroupSyntax Parser::Group() {
  using enum GroupSyntax::Shape;
  const Nesting nesting(*this, 1);
  if (Take("( )")) return {};
  const std::string_view word = TakeOneOf({"rollup (", "cube (", "grouping sets ("});
  if (word.empty()) {
    Expr key = Expression();
    return {.keys = key.is_bare_row ? std::move(key.args) : Operands(std::move(key))};
  }
  GroupSyntax group{word[0] == 'r' ? kRollup : word[0] == 'c' ? kCube : kSets};
  group.parts = CommaList([&] {
    GroupSyntax part = Group();
    if (group.shape != kSets && part.keys.empty()) Unexpected();
    return part;
  });
  Expect(")");
  return group;
}

void Parser::Tail(Query& query) {
  const auto once = [&](bool is_taken, const char* clause) {
    if (is_taken) Fail(PgError::kSyntax, Str("multiple {} clauses not allowed", clause));
  };
  if (Take("order by")) {
    once(!query.order.empty(), "ORDER BY");
    query.order = SortKeys();
  }
  while (SeesAny({"limit", "offset", "fetch"})) {
    const std::size_t offset = Offset();
    if (Take("offset")) {
      once(query.skip.has_value(), "OFFSET");
      query.skip = Expression();
      TakeAny({"row", "rows"});
      continue;
    }
    once(query.limit.has_value(), "LIMIT");
    if (Take("limit")) {
      query.limit = Take("all") ? Node(Form::kNull, offset) : Expression();
      continue;
    }
    if (!TakeAny({"fetch first", "fetch next"})) Unexpected();
    query.limit = SeesAny({"row", "rows"}) ? Node(Form::kNumber, offset, "1") : Prefix();
    if (!TakeAny({"row", "rows"})) Unexpected();
    query.has_ties = Take("with ties");
    if (!query.has_ties) Expect("only");
    if (query.has_ties && query.order.empty()) {
      Fail(PgError::kSyntax, "WITH TIES cannot be specified without ORDER BY clause", offset);
    }
  }
  if (!Take("for read only") && Sees("for")) {
    Fail(kReadOnly, "cannot lock rows in a read-only transaction");
  }
}

FromItem Parser::Joined() {
  const Nesting nesting(*this, 1);
  FromItem item = Source();
  while (Join(item)) {
  }
  return item;
}

bool Parser::Join(FromItem& left) {
  using enum FromItem::JoinKind;
  if (!SeesAny({"join", "inner", "left", "right", "full", "cross", "natural"})) return false;
  FromItem join{.source = FromItem::Source::kJoin, .offset = Offset()};
  if (!Take("cross")) {
    join.is_natural = Take("natural");
    const std::string_view word = TakeOneOf({"left", "right", "full", "inner"});
    join.join = word == "left" ? kLeft : word == "right" ? kRight : word == "full" ? kFull : kInner;
    if (join.join != kInner) Take("outer");
  }
  Expect("join");
  const bool has_condition = join.join != kCross && !join.is_natural;
  join.sides.push_back(std::move(left));
  // In `a JOIN b JOIN c ON x ON y`, the right side is a join too.
  join.sides.push_back(has_condition ? Joined() : Source());
  if (has_condition && Take("using")) {
    join.using_columns = NameList();
    if (Take("as")) join.using_alias = Name();
  } else if (has_condition) {
    Expect("on");
    join.on = Expression();
  }
  join.height = Checked(
      1 + std::max({join.sides[0].height, join.sides[1].height, join.on ? join.on->height : 0}));
  left = std::move(join);
  return true;
}

FromItem Parser::Source() {
  FromItem item{.offset = Offset(), .is_lateral = Take("lateral")};
  std::size_t after_name = 1;
  while (Peek(after_name).Is(".")) after_name += 2;
  if (Sees("(") && SeesQuery(1)) {
    item.source = FromItem::Source::kQuery;
    item.query = BracketedQuery();
    item.height = item.query->height;
  } else if (Take("(")) {
    item = Joined();
    if (item.source != FromItem::Source::kJoin || !item.alias.empty()) Unexpected();
    Expect(")");
  } else if (Sees("rows from (") || (Peek(after_name).Is("(") && !Sees("only")) ||
             (!SeesName() && !Sees("only"))) {
    item.source = FromItem::Source::kFunctions;
    const bool has_list = Take("rows from (");
    item.functions = has_list ? Expressions() : Operands(Primary());
    if (has_list) Expect(")");
    for (const Expr& function : item.functions) {
      if (function.form < Form::kCall) Fail(PgError::kSyntax, "syntax error in FROM", item.offset);
      item.height = std::max(item.height, function.height + 1);
    }
    item.has_ordinality = Take("with ordinality");
  } else {
    TableName(item);
  }
  Alias(item);
  // DuckDB has it after the alias.
  if (item.source == FromItem::Source::kTable && Take("at (")) {
    Expect("version =>");
    item.version = ParseInteger(Peek().value);
    if (Peek().kind != TokenKind::kNumber || !item.version) Unexpected();
    Advance();
    Expect(")");
    if (item.alias.empty()) Alias(item);
  }
  if (Sees("tablesample")) Unsupported("TABLESAMPLE");
  return item;
}

void Parser::TableName(FromItem& item) {
  item.offset = Offset();
  const bool has_brackets = Take("only") && Take("(");
  item.name.push_back(Name());
  while (Take(".")) item.name.push_back(Label());
  if (item.name.size() > 3) Fail(PgError::kSyntax, "too many dotted names", item.offset);
  if (item.name.size() == 1) table_names_.push_back(item.name[0]);
  has_brackets ? Expect(")") : void(Take("*"));
}

void Parser::Alias(FromItem& item) {
  if (Sees("at ( version =>") || !(Take("as") || SeesName())) return;
  if (!Sees("(")) item.alias = Name();
  if (!Sees("(")) return;
  if (item.source == FromItem::Source::kFunctions && Peek(2).IsName()) {
    Advance();
    item.column_types = CommaList([&] {
      item.column_aliases.push_back(Name());
      return TypeName().type;
    });
    return Expect(")");
  }
  if (item.alias.empty()) Unexpected();
  item.column_aliases = NameList();
}

}  // namespace lakekey::sql::postgres
