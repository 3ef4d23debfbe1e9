#include <algorithm>
#include <utility>

#include "base/error.h"
#include "sql/postgres/error.h"
#include "sql/postgres/parser/parser.h"

namespace lakekey::sql::postgres {

Expr Parser::Expression(Precedence least) {
  const Nesting nesting(*this, 1);
  Expr left = Prefix();
  for (Precedence next = NextPrecedence(); next >= least; next = NextPrecedence())
    Infix(left, next);
  return left;
}

std::vector<Expr> Parser::Expressions() {
  return CommaList([&] { return Expression(); });
}

Parser::Precedence Parser::NextPrecedence() const {
  using enum Precedence;
  if (IsOperator(Peek())) {
    if (SeesAny({"=", "<", ">", "<=", ">=", "<>", "!="})) return kComparison;
    if (SeesAny({"+", "-"})) return kSum;
    if (SeesAny({"*", "/", "%"})) return kProduct;
    if (Sees("=>")) return kNone;
    return Sees("^") ? kPower : kOperator;
  }
  if (Sees("::")) return kCast;
  if (Peek().kind != TokenKind::kWord) return kNone;
  if (Sees("or")) return kOr;
  if (Sees("and")) return kAnd;
  if (SeesAny({"is", "isnull", "notnull"})) return kIs;
  const std::size_t ahead = Sees("not") ? 1 : 0;
  if (SeesAny({"between", "in", "like", "ilike"}, ahead) ||
      (Peek(ahead).Is("similar") && Peek(ahead + 1).Is("to"))) {
    return kLike;
  }
  if (Sees("operator (")) return kOperator;
  if (Sees("at time zone") || Sees("at local")) return kAt;
  return Sees("collate") ? kCollate : kNone;
}

Expr Parser::Prefix() {
  const std::size_t offset = Offset();
  if (Take("not")) return Node(Form::kNot, offset, "", Operands(Expression(Precedence::kNot)));
  const bool is_sign = SeesAny({"+", "-"});
  if (!is_sign && NextPrecedence() != Precedence::kOperator) return Primary();
  std::string name = OperatorName();
  Expr operand = Expression(is_sign ? Precedence::kSign : Precedence::kSum);
  if (!is_sign || name != "-" || operand.form != Form::kNumber) {
    return Node(Form::kOperator, offset, std::move(name), Operands(std::move(operand)));
  }
  operand.text = operand.text.starts_with('-') ? operand.text.substr(1) : "-" + operand.text;
  operand.offset = offset;
  return operand;
}

void Parser::Infix(Expr& left, Precedence precedence) {
  const std::size_t offset = Offset();
  if (precedence <= Precedence::kAnd) {
    const Form form = Advance().Is("or") ? Form::kOr : Form::kAnd;
    Expr right = Expression(form == Form::kOr ? Precedence::kAnd : Precedence::kNot);
    if (left.form != form) left = Node(form, offset, "", Operands(std::move(left)));
    left.height = Checked(std::max(left.height, right.height + 1));
    left.args.push_back(std::move(right));
  } else if (precedence == Precedence::kIs) {
    left = Test(std::move(left));
  } else if (precedence == Precedence::kLike) {
    left = Membership(std::move(left));
  } else if (Take("::")) {
    const Expr name = TypeName();
    left = Node(Form::kCast, offset, name.text, Operands(std::move(left)));
    left.type = name.type;
  } else if (Take("collate")) {
    std::string name = Name();
    while (Take(".")) name = Label();
    left = Node(Form::kCollate, offset, std::move(name), Operands(std::move(left)));
  } else if (Take("at local")) {
    left = Node(Form::kCall, offset, "timezone", Operands(std::move(left)));
  } else if (Take("at time zone")) {
    Expr zone = Expression(Precedence::kCollate);
    left = Node(Form::kCall, offset, "timezone", Operands(std::move(zone), std::move(left)));
  } else {
    left = Operation(std::move(left), offset, OperatorName(), precedence);
  }
}

std::string Parser::OperatorName() {
  if (!Take("operator (")) return Advance().value;
  if (SeesName()) {
    if (const std::string schema = Name(); schema != "pg_catalog") {
      Fail("3F000", Str("schema \"{}\" has no operators", schema));
    }
    Expect(".");
  }
  if (!IsOperator(Peek())) Unexpected();
  std::string name = Advance().value;
  Expect(")");
  return name;
}

Expr Parser::Operation(Expr left, std::size_t offset, std::string name, Precedence precedence) {
  if (const std::string_view word = TakeOneOf({"any", "some", "all"}); !word.empty()) {
    const Form form = word == "all" ? Form::kAll : Form::kAny;
    if (Sees("(") && SeesQuery(1)) {
      return WithQuery(Node(form, offset, std::move(name), Operands(std::move(left))));
    }
    Expect("(");
    Expr array = Expression();
    Expect(")");
    return Node(form, offset, std::move(name), Operands(std::move(left), std::move(array)));
  }
  Expr right = Expression(static_cast<Precedence>(static_cast<int>(precedence) + 1));
  if (precedence == Precedence::kLike && Take("escape")) {
    Expr escape = Expression(Precedence::kOperator);
    right = Node(Form::kCall, offset, "like_escape", Operands(std::move(right), std::move(escape)));
  }
  // Comparisons do not associate.
  if (precedence <= Precedence::kLike && NextPrecedence() == precedence) Unexpected();
  return Node(Form::kOperator, offset, std::move(name),
              Operands(std::move(left), std::move(right)));
}

Expr Parser::Test(Expr left) {
  const std::size_t offset = Offset();
  const Token& word = Advance();
  const bool is_negated = word.Is("notnull") || (word.Is("is") && Take("not"));
  Expr test;
  if (!word.Is("is") || Take("null")) {
    test = Node(Form::kIsNull, offset, "", Operands(std::move(left)));
  } else if (SeesAny({"true", "false", "unknown"})) {
    test = Node(Form::kIs, offset, Advance().value, Operands(std::move(left)));
  } else if (Take("distinct from")) {
    Expr right = Expression(Precedence::kComparison);
    if (NextPrecedence() == Precedence::kIs) Unexpected();
    test = Node(Form::kIsDistinct, offset, "", Operands(std::move(left), std::move(right)));
  } else if (SeesAny({"json", "document"})) {
    Unsupported(Str("IS {}", Peek().text));
  } else {
    std::vector<Expr> args = Operands(std::move(left));
    if (const std::string_view form = TakeOneOf({"NFC", "NFD", "NFKC", "NFKD"}); !form.empty()) {
      args.push_back(Node(Form::kString, offset, std::string(form)));
    }
    Expect("normalized");
    test = Node(Form::kCall, offset, "is_normalized", std::move(args));
    return is_negated ? Node(Form::kNot, offset, "", Operands(std::move(test))) : test;
  }
  test.is_negated = is_negated;
  return test;
}

Expr Parser::Membership(Expr left) {
  const std::size_t offset = Offset();
  const bool is_negated = Take("not");
  std::vector<Expr> args = Operands(std::move(left));
  Expr test;
  if (Take("between")) {
    const bool is_symmetric = TakeOneOf({"symmetric", "asymmetric"}) == "symmetric";
    args.push_back(Expression(Precedence::kOperator));
    Expect("and");
    args.push_back(Expression(Precedence::kOperator));
    if (NextPrecedence() == Precedence::kLike) Unexpected();
    test = Node(Form::kBetween, offset, is_symmetric ? "symmetric" : "", std::move(args));
  } else if (!Take("in")) {
    return Match(std::move(args[0]), offset, is_negated);
  } else if (Sees("(") && SeesQuery(1)) {
    test = WithQuery(Node(Form::kAny, offset, "=", std::move(args)));
    return is_negated ? Node(Form::kNot, offset, "", Operands(std::move(test))) : test;
  } else {
    Expect("(");
    std::ranges::move(Expressions(), std::back_inserter(args));
    Expect(")");
    test = Node(Form::kIn, offset, "", std::move(args));
  }
  test.is_negated = is_negated;
  return test;
}

Expr Parser::Match(Expr left, std::size_t offset, bool is_negated) {
  const std::string sign = is_negated ? "!" : "";
  if (!Take("similar to")) {
    const char* name = Advance().Is("ilike") ? "~~*" : "~~";
    return Operation(std::move(left), offset, sign + name, Precedence::kLike);
  }
  std::vector<Expr> args = Operands(Expression(Precedence::kOperator));
  if (Take("escape")) args.push_back(Expression(Precedence::kOperator));
  Expr pattern = Node(Form::kCall, offset, "similar_to_escape", std::move(args));
  return Node(Form::kOperator, offset, sign + "~", Operands(std::move(left), std::move(pattern)));
}

std::vector<SortSyntax> Parser::SortKeys() {
  return CommaList([&] {
    SortSyntax sort{Expression()};
    if (Take("using")) {
      if (!SeesAny({"<", ">"})) Unsupported("ORDER BY with this operator");
      sort.is_descending = Advance().Is(">");
    } else {
      sort.is_descending = TakeOneOf({"asc", "desc"}) == "desc";
    }
    sort.nulls_first = Take("nulls first") || (!Take("nulls last") && sort.is_descending);
    return sort;
  });
}

}  // namespace lakekey::sql::postgres
