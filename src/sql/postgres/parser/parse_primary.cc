#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "sql/postgres/error.h"
#include "sql/postgres/parser/parser.h"

namespace lakekey::sql::postgres {

Expr Parser::Primary() {
  const std::size_t offset = Offset();
  const TokenKind kind = Peek().kind;
  if (kind == TokenKind::kNumber) return Node(Form::kNumber, offset, Advance().value);
  if (kind == TokenKind::kString) return Node(Form::kString, offset, Advance().value);
  if (kind == TokenKind::kParameter) {
    return Indirection(Node(Form::kParameter, offset, Advance().text.substr(1)));
  }
  if (Sees("(")) return Bracketed();
  if (Take("null")) return Node(Form::kNull, offset);
  if (SeesAny({"true", "false"})) return Node(Form::kBool, offset, Advance().value.substr(0, 1));
  if (Sees("case")) return Case();
  if (Take("array")) {
    return Sees("[") ? ArrayElements() : WithQuery(Node(Form::kArrayOfQuery, offset));
  }
  if (std::optional<Expr> literal = TypedLiteral()) return std::move(*literal);
  if (std::optional<Expr> call = KeywordCall()) return std::move(*call);
  return NameOrCall();
}

Expr Parser::Indirection(Expr base) {
  while (SeesAny({".", "["})) {
    const std::size_t offset = Offset();
    if (Take(". *")) return Node(Form::kAllFields, offset, "", Operands(std::move(base)));
    if (Take(".")) {
      base = Node(Form::kField, offset, Label(), Operands(std::move(base)));
      continue;
    }
    Advance();
    const auto bound = [&](std::string_view end, std::int32_t otherwise) {
      return Sees(end) ? Node(Form::kNumber, offset, std::to_string(otherwise)) : Expression();
    };
    using Limits = std::numeric_limits<std::int32_t>;
    std::vector<Expr> args = Operands(std::move(base), bound(":", Limits::min()));
    const bool is_slice = Take(":");
    if (is_slice) args.push_back(bound("]", Limits::max()));
    Expect("]");
    if (Sees("[") && (is_slice || args[0].form == Form::kSlice)) {
      Unsupported("an array of more than one dimension");
    }
    base = Node(is_slice ? Form::kSlice : Form::kSubscript, offset, "", std::move(args));
  }
  return base;
}

Expr Parser::Bracketed() {
  const std::size_t offset = Offset();
  if (SeesQuery(1)) return Indirection(WithQuery(Node(Form::kSubquery, offset)));
  Advance();
  std::vector<Expr> items = Expressions();
  Expect(")");
  if (items.size() == 1) return Indirection(std::move(items[0]));
  Expr row = Node(Form::kRow, offset, "", std::move(items));
  row.is_bare_row = true;
  return Overlaps(std::move(row));
}

Expr Parser::Overlaps(Expr row) {
  const std::size_t offset = Offset();
  if (!Take("overlaps")) return row;
  Take("row");
  Expect("(");
  std::vector<Expr> other = Expressions();
  Expect(")");
  if (row.args.size() != 2 || other.size() != 2) {
    Fail(PgError::kSyntax, "wrong number of parameters in OVERLAPS expression", offset);
  }
  std::ranges::move(other, std::back_inserter(row.args));
  return Node(Form::kCall, offset, "overlaps", std::move(row.args));
}

Expr Parser::WithQuery(Expr node) {
  // The time that DuckDB takes to bind these doubles with each level.
  constexpr int kCost = 14;
  const Nesting nesting(*this, kCost);
  const std::size_t first = at();
  Expect("(");
  Query query = WholeQuery();
  Expect(")");
  std::string spelling;
  for (std::size_t i = first; i < at(); ++i) {
    spelling += Str("{}{}", static_cast<int>(tokens_[i].kind), QuoteText(tokens_[i].value));
  }
  query.fingerprint = std::hash<std::string>()(spelling);
  node.height = Checked(std::max(node.height, query.height + 1));
  node.query = std::make_shared<const Query>(std::move(query));
  return node;
}

Expr Parser::Case() {
  const std::size_t offset = Advance().position.offset;
  std::vector<Expr> args;
  const bool is_simple = !Sees("when");
  if (is_simple) args.push_back(Expression());
  do {
    Expect("when");
    args.push_back(Expression());
    Expect("then");
    args.push_back(Expression());
  } while (Sees("when"));
  args.push_back(Take("else") ? Expression() : Node(Form::kNull, offset));
  Expect("end");
  return Node(is_simple ? Form::kSimpleCase : Form::kCase, offset, "", std::move(args));
}

Expr Parser::ArrayElements() {
  const std::size_t offset = Advance().position.offset;
  if (Sees("[")) Unsupported("an array of more than one dimension");
  Expr array = Node(Form::kArray, offset, "", Sees("]") ? std::vector<Expr>() : Expressions());
  Expect("]");
  return array;
}

// What looks like a call, and has a syntax of its own.
std::optional<Expr> Parser::KeywordCall() {
  const std::size_t offset = Offset();
  const std::string name = Peek().value;
  if (Peek().kind != TokenKind::kWord || KeywordOf(name) == Keyword::kNone) return std::nullopt;
  if (TakeAny({"current_time", "current_timestamp", "localtime", "localtimestamp"})) {
    if (!Take("(")) return Node(Form::kCall, offset, name);
    Expr precision = Node(Form::kNumber, offset, std::to_string(Integer()));
    Expect(")");
    return Node(Form::kCall, offset, name, Operands(std::move(precision)));
  }
  if (TakeAny({"current_date", "current_user", "current_role", "session_user", "system_user",
               "user", "current_catalog", "current_schema ( )", "current_schema"})) {
    return Node(Form::kCall, offset, name);
  }
  if (Sees("collation for")) Unsupported("COLLATION FOR");
  if (!Peek(1).Is("(")) return std::nullopt;
  if (Take("exists")) return WithQuery(Node(Form::kExists, offset));
  if (name.starts_with("xml") || name == "treat" ||
      (name.starts_with("json") && name != "json_object")) {
    Unsupported(Str("{}()", name));
  }
  if (!SeesAny({"cast", "coalesce", "extract", "greatest", "grouping", "least", "normalize",
                "nullif", "overlay", "position", "row", "substring", "trim"})) {
    return std::nullopt;
  }
  Seek(at() + 2);
  Expr call;
  if (name == "cast") {
    Expr operand = Expression();
    Expect("as");
    const Expr type = TypeName();
    call = Node(Form::kCast, offset, type.text, Operands(std::move(operand)));
    call.type = type.type;
  } else if (name == "extract") {
    if (!Peek().IsName() && Peek().kind != TokenKind::kString) Unexpected();
    Expr field = Node(Form::kString, offset, Advance().value);
    Expect("from");
    call = Node(Form::kCall, offset, name, Operands(std::move(field), Expression()));
  } else if (name == "position") {
    Expr part = Expression(Precedence::kOperator);
    Expect("in");
    call = Node(Form::kCall, offset, name,
                Operands(Expression(Precedence::kOperator), std::move(part)));
  } else if (name == "normalize") {
    std::vector<Expr> args = Operands(Expression());
    if (Take(",")) {
      const std::string_view form = TakeOneOf({"NFC", "NFD", "NFKC", "NFKD"});
      if (form.empty()) Unexpected();
      args.push_back(Node(Form::kString, offset, std::string(form)));
    }
    call = Node(Form::kCall, offset, name, std::move(args));
  } else if (name == "substring" || name == "overlay") {
    call = Substring(name, offset);
  } else if (name == "trim") {
    call = Trimming(offset);
  } else if (name == "row") {
    call = Node(Form::kRow, offset, "", Sees(")") ? std::vector<Expr>() : Expressions());
  } else if (name == "nullif") {
    Expr first = Expression();
    Expect(",");
    call = Node(Form::kNullIf, offset, name, Operands(std::move(first), Expression()));
  } else {
    const Form form = name == "coalesce"   ? Form::kCoalesce
                      : name == "grouping" ? Form::kGrouping
                                           : Form::kExtreme;
    call = Node(form, offset, name, Expressions());
  }
  Expect(")");
  return call.form == Form::kRow ? Overlaps(std::move(call)) : std::move(call);
}

Expr Parser::Substring(const std::string& name, std::size_t offset) {
  std::vector<Expr> args = Expressions();
  if (args.size() > 1) return Node(Form::kCall, offset, name, std::move(args));
  if (name == "overlay") {
    Expect("placing");
    args.push_back(Expression());
    if (!Sees("from")) Unexpected();
  }
  if (Take("similar")) {
    args.push_back(Expression());
    Expect("escape");
    args.push_back(Expression());
  } else if (Take("from")) {
    args.push_back(Expression());
    if (Take("for")) args.push_back(Expression());
  } else if (Take("for")) {
    Expr count = Expression();
    if (Take("from")) {
      args.push_back(Expression());
    } else {
      args.push_back(Node(Form::kNumber, offset, "1"));
      count = Node(Form::kCast, offset, "int4", Operands(std::move(count)));
      count.type = Kind::kInt4;
    }
    args.push_back(std::move(count));
  }
  return Node(Form::kCall, offset, name, std::move(args));
}

Expr Parser::Trimming(std::size_t offset) {
  const std::string_view side = TakeOneOf({"both", "leading", "trailing"});
  std::vector<Expr> args = Sees("from") ? std::vector<Expr>() : Expressions();
  if (args.size() <= 1 && Take("from")) {
    std::vector<Expr> characters = std::exchange(args, Expressions());
    std::ranges::move(characters, std::back_inserter(args));
  }
  const char* name = side == "leading" ? "ltrim" : side == "trailing" ? "rtrim" : "btrim";
  return Node(Form::kCall, offset, name, std::move(args));
}

Expr Parser::NameOrCall() {
  const Token& first = Peek();
  const Keyword keyword = first.kind == TokenKind::kWord ? KeywordOf(first.value) : Keyword::kNone;
  const bool names_function =
      keyword == Keyword::kNone || keyword == Keyword::kFunctionOrType || first.Is("json_object");
  if (!first.IsName() || !(Peek(1).Is("(") ? names_function : SeesName())) Unexpected();
  Expr name = Node(Form::kName, Offset());
  const Token* last = &Advance();
  name.names.push_back(last->value);
  while (Sees(".") && Peek(1).IsName()) {
    Advance();
    last = &Advance();
    name.names.push_back(last->value);
  }
  if (Take(". *")) {
    name.form = Form::kStar;
    return name;
  }
  if (!Take("(")) return Indirection(std::move(name));
  const std::size_t count = name.names.size();
  if (count > 1 && name.names[count - 2] != "pg_catalog" &&
      name.names[count - 2] != "information_schema") {
    Fail(PgError::kUndefinedFunction,
         Str("function {} does not exist", lakekey::Join(name.names, ".")), name.offset);
  }
  return CallOf(last->value, name.offset, last->grain);
}

Expr Parser::CallOf(std::string name, std::size_t offset, std::vector<std::string> grain) {
  const int tallest = std::exchange(tallest_, 0);
  CallSyntax call{.grain = std::move(grain)};
  std::vector<Expr> args;
  call.is_star = Take("*");
  if (!call.is_star && !Sees(")")) {
    call.is_distinct = TakeOneOf({"distinct", "all"}) == "distinct";
    args = CommaList([&] {
      if (call.is_variadic) Unexpected();
      call.is_variadic = Take("variadic");
      const bool is_named = Peek().IsName() && Peek(1).Is("=>");
      call.arg_names.push_back(is_named ? Label() : "");
      if (is_named) Advance();
      return Expression();
    });
    if (Take("order by")) call.order = SortKeys();
  }
  if (std::ranges::all_of(call.arg_names, &std::string::empty)) call.arg_names.clear();
  Expect(")");
  if (Take("within group (")) {
    if (!call.order.empty() || call.is_distinct || call.is_variadic) {
      Fail(PgError::kSyntax, "cannot use ORDER BY, DISTINCT or VARIADIC with WITHIN GROUP", offset);
    }
    Expect("order by");
    call.order = SortKeys();
    call.is_within_group = true;
    Expect(")");
  }
  if (Take("filter (")) {
    Expect("where");
    call.filter = Expression();
    Expect(")");
  }
  if (Take("over")) {
    call.over = Sees("(") ? Window()
                          : WindowSyntax{.offset = Offset(), .base = Name(), .is_reference = true};
  }
  Expr node = Node(Form::kCall, offset, std::move(name), std::move(args));
  // That covers the expressions of all clauses.
  node.height = Checked(std::max(node.height, call.IsOfAggregate() ? tallest_ + 1 : 1));
  tallest_ = std::max(tallest_, tallest);
  node.call = std::make_shared<const CallSyntax>(std::move(call));
  return node;
}

WindowSyntax Parser::Window() {
  using enum FrameBound::Side;
  WindowSyntax window{.offset = Offset()};
  Expect("(");
  if (SeesName() && !SeesAny({"partition", "rows", "range", "groups"})) window.base = Name();
  if (Take("partition by")) window.partition = Expressions();
  if (Take("order by")) window.order = SortKeys();
  window.unit = TakeOneOf({"ROWS", "RANGE", "GROUPS"});
  if (!window.unit.empty()) {
    const bool has_both = Take("between");
    window.start = Bound();
    if (has_both) {
      Expect("and");
      window.end = Bound();
    }
    if (window.start.side == kLast || window.end.side == kFirst ||
        window.start.side > window.end.side) {
      Fail("42P20", "the frame cannot end before it starts", window.offset);
    }
    if (Take("exclude") && !Take("no others")) {
      window.exclusion = TakeOneOf({"CURRENT ROW", "GROUP", "TIES"});
      if (window.exclusion.empty()) Unexpected();
    }
  }
  Expect(")");
  return window;
}

FrameBound Parser::Bound() {
  using enum FrameBound::Side;
  if (Take("unbounded preceding")) return {kFirst};
  if (Take("unbounded following")) return {kLast};
  if (Take("current row")) return {kCurrent};
  Expr distance = Expression();
  if (Take("preceding")) return {kPreceding, std::move(distance)};
  Expect("following");
  return {kFollowing, std::move(distance)};
}

}  // namespace lakekey::sql::postgres
