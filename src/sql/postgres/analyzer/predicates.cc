// Operators, and the tests that are built from comparisons.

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

void RequireSameLength(const Values& left, const Values& right) {
  if (left.size() != right.size()) {
    throw PgError(PgError::kSyntax, "unequal number of entries in row expressions");
  }
  if (left.empty()) Refuse("a comparison of rows of zero length");
}

Value Negation(const Value& test) { return Splice(Kind::kBool, "(NOT $1)", {test}); }

}  // namespace

bool IsComparison(std::string_view name) { return IsAny(name, {"=", "<>", "<", "<=", ">", ">="}); }

Value Analyzer::AnalyzeOperator(const Expr& expr) {
  if (expr.args.size() == 2 && expr.args[0].form == Form::kRow) {
    if (expr.args[1].form == Form::kSubquery) return CompareWithRowQuery(expr);
    if (expr.args[1].form == Form::kRow) {
      const Values left = AnalyzeAll(expr.args[0].args);
      return CompareRows(expr.text, left, AnalyzeAll(expr.args[1].args));
    }
  }
  return Lenient(Arguments(expr.args),
                 [&](const Values& args) { return Apply(expr.text, args, environment_); });
}

// The operands as the operator that Postgres chooses takes them.
Values Analyzer::Comparable(const std::string& name, Value left, Value right) {
  Call call{environment_, name};
  call.args.push_back(std::move(left));
  call.args.push_back(std::move(right));
  Resolve(call);
  return std::move(call.args);
}

Value Analyzer::Compare(const std::string& name, const Value& left, const Value& right) {
  Value test = Apply(name, {left, right}, environment_);
  if (!test.type.Is(Kind::kBool)) {
    throw PgError(PgError::kWrongObject, Str("the operator {} must yield boolean here", name));
  }
  return test;
}

Value Analyzer::CompareRows(const std::string& name, const Values& left, const Values& right) {
  RequireSameLength(left, right);
  if (!IsComparison(name)) Refuse(Str("the operator {} between rows", name));
  const auto compare = [&](const std::string& by, std::size_t i) {
    return Compare(by, left[i], right[i]);
  };
  Values tests;
  if (name == "=" || name == "<>") {
    for (std::size_t i = 0; i < left.size(); ++i) tests.push_back(compare(name, i));
    return Junction(tests, name == "<>");
  }
  // The first pair that is not equal decides, and gives NULL if it has one.
  const std::size_t last = left.size() - 1;
  if (last == 0) return compare(name, 0);
  for (std::size_t i = 0; i < last; ++i) {
    if (left[i].IsVolatile() || right[i].IsVolatile()) Refuse("ordering rows with volatile fields");
    tests.push_back(Splice({}, "WHEN $1 IS NOT TRUE THEN $2", {compare("=", i), compare(name, i)}));
  }
  return {Str("CASE {} ELSE {} END", JoinSql(tests, " "), compare(name, last).sql), Kind::kBool};
}

// A row is NULL if all of its fields are, and NOT NULL if none is.
Value Analyzer::AnalyzeIsNull(const Expr& expr) {
  const auto test = [&](const Value& value) {
    return Value{Str("({} IS {}NULL)", value.bare.empty() ? value.sql : value.bare,
                     expr.is_negated ? "NOT " : ""),
                 Kind::kBool};
  };
  const Value value = Analyze(expr.args[0]);
  if (!value.type.Is(Kind::kRecord) || !value.type.fields) return test(value);
  const std::size_t count = value.type.fields->size();
  return Let({value}, value.parts ? 1 : count, [&](const Values& held) {
    Values tests;
    for (std::size_t i = 0; i < count; ++i) tests.push_back(test(FieldOf(held[0], i)));
    return Junction(tests, false);
  });
}

Value Analyzer::AnalyzeIsDistinct(const Expr& expr) {
  const bool are_rows = expr.args[0].form == Form::kRow && expr.args[1].form == Form::kRow;
  const auto fields = [&](const Expr& side) {
    return are_rows ? AnalyzeAll(side.args) : Values{Analyze(side)};
  };
  const Values left = fields(expr.args[0]);
  const Values right = fields(expr.args[1]);
  RequireSameLength(left, right);
  // A bare NULL needs no equality.
  const bool has_null = expr.args[0].form == Form::kNull || expr.args[1].form == Form::kNull;
  Values tests;
  for (std::size_t i = 0; i < left.size(); ++i) {
    const std::vector<std::string> keys =
        has_null ? std::vector{left[i].sql, right[i].sql}
                 : Keys(Comparable("=", left[i], right[i]), environment_);
    tests.push_back(
        {Str("({} IS {}DISTINCT FROM {})", keys[0], expr.is_negated ? "NOT " : "", keys[1])});
  }
  return Junction(tests, !expr.is_negated);
}

Value Analyzer::AnalyzeBetween(const Expr& expr) {
  const bool are_rows = std::ranges::count(expr.args, Form::kRow, &Expr::form) == 3;
  const std::vector<Values> args = Map(expr.args, [&](const Expr& arg) {
    return are_rows ? AnalyzeAll(arg.args) : Values{Analyze(arg)};
  });
  const auto between = [&](const Values& low, const Values& high) -> Value {
    if (are_rows) {
      return Junction({CompareRows(">=", args[0], low), CompareRows("<=", args[0], high)}, false);
    }
    const Values lower = Comparable(">=", args[0][0], low[0]);
    // The first comparison has given a parameter its type.
    const Value& operand = args[0][0].parameter > 0 ? lower[0] : args[0][0];
    const Values upper = Comparable("<=", operand, high[0]);
    if (lower[0].sql == upper[0].sql && lower[1].type.SameAs(upper[1].type) &&
        !operand.IsVolatile() && !Contains(operand.sql, " BETWEEN ")) {
      const auto keys = Keys({lower[0], lower[1], upper[1]}, environment_);
      return {Str("({} BETWEEN {} AND {})", keys[0], keys[1], keys[2]), Kind::kBool};
    }
    return Junction({Compare(">=", lower[0], lower[1]), Compare("<=", upper[0], upper[1])}, false);
  };
  Value test = between(args[1], args[2]);
  if (!expr.text.empty()) test = Junction({test, between(args[2], args[1])}, true);
  return expr.is_negated ? Negation(test) : test;
}

Value Analyzer::AnalyzeIn(const Expr& expr) {
  const char* name = expr.is_negated ? "<>" : "=";
  const std::span<const Expr> list = std::span(expr.args).subspan(1);
  if (std::ranges::count(expr.args, Form::kRow, &Expr::form) == std::ssize(expr.args)) {
    const Values left = AnalyzeAll(expr.args[0].args);
    const auto compare = [&](const Expr& row) {
      return CompareRows(name, left, AnalyzeAll(row.args));
    };
    return Junction(Map(list, compare), !expr.is_negated);
  }
  Value left = Analyze(expr.args[0]);
  Values items;
  std::vector<std::size_t> constants;
  std::vector<Type> types = {left.type};
  for (const Expr& item : list) {
    const std::size_t references = level_->references;
    items.push_back(Analyze(item));
    if (level_->references > references) continue;
    constants.push_back(items.size() - 1);
    types.push_back(items.back().type);
  }
  // Several items without columns become an array of their common type with the left side.
  const std::optional<Type> common = constants.size() > 1 ? FindCommonType(types) : std::nullopt;
  if (common && common->kind != Kind::kRecord && !common->is_array) {
    for (const std::size_t i : constants) items[i] = Cast(items[i], *common, environment_);
  }
  return InList(left, items, expr.is_negated);
}

// One IN for the items of each type, since the type decides how the left side is compared.
Value Analyzer::InList(const Value& left, const Values& items, bool is_negated) {
  std::vector<Values> lists;
  std::vector<Type> types;
  for (const Value& item : items) {
    const auto known = std::ranges::find_if(types, [&](const Type& type) {
      return type.SameAs(item.type) && !type.is_array && type.kind != Kind::kRecord;
    });
    if (known == types.end()) {
      lists.push_back(Comparable("=", left, item));
      types.push_back(item.type);
    } else {
      Values& list = lists[known - types.begin()];
      list.push_back(Cast(item, list[1].type.WithModifier(-1), environment_));
    }
  }
  const auto test = [&](const Values& list) {
    const std::vector<std::string> keys = Keys(list, environment_);
    // DuckDB makes a join of a longer list, and evaluates its left side outside any CASE.
    constexpr std::size_t kLongestPlain = 5;
    constexpr std::size_t kLongestSearched = 100;
    if (list.size() > kLongestPlain && list.size() <= kLongestSearched && MayFail(list[0]) &&
        std::ranges::all_of(std::span(list).subspan(1),
                            [](const Value& one) { return one.literal.has_value(); })) {
      return Value{Str("({}list_contains([{}], {}))", is_negated ? "NOT " : "",
                       Join(std::span(keys).subspan(1)), keys[0])};
    }
    if (keys.size() == 2)
      return Value{Str("({} {} {})", keys[0], is_negated ? "<>" : "=", keys[1])};
    return Value{
        Str("({} {}IN ({}))", keys[0], is_negated ? "NOT " : "", Join(std::span(keys).subspan(1)))};
  };
  // DuckDB evaluates the left side for each item.
  const auto once = [&](const Values& list) {
    return list[0].IsVolatile() ? Let(list, 2, test) : test(list);
  };
  return Junction(Map(lists, once), !is_negated);
}

Value Analyzer::Quantified(const Expr& expr, Value left, Value array, bool is_filter) {
  const bool is_any = expr.form == Form::kAny;
  if (array.type.Is(Kind::kUnknown)) {
    const Values both = Comparable(expr.text, left, Null(Kind::kUnknown));
    array = Cast(array, both[1].type.WithModifier(-1).Array(), environment_);
  }
  if (!array.type.HasElements()) {
    throw PgError(PgError::kWrongObject, "op ANY/ALL (array) requires array on right side");
  }
  const Value element{"\"#element\"", array.type.Element()};
  if (left.type.Is(Kind::kUnknown)) left = Comparable(expr.text, left, element)[0];
  Compare(expr.text, left, element);  // Even an empty array needs the operator.

  if (array.parts && expr.text == (is_any ? "=" : "<>")) return InList(left, *array.parts, !is_any);
  if (array.parts) {
    Values all = *array.parts;
    all.push_back(left);
    return Let(all, array.parts->size(), [&](const Values& held) {
      const auto compare = [&](const Value& one) { return Compare(expr.text, held.back(), one); };
      return Junction(Map(std::span(held).first(held.size() - 1), compare), is_any);
    });
  }
  if (is_filter && is_any && expr.text == "=" &&
      DuckDbName(left.type) == DuckDbName(element.type) && left.type.SameAs(element.type) &&
      left.type.kind != Kind::kRecord && IsOwnKey(element)) {
    return Splice(Kind::kBool, "list_contains($1, $2)", {array, left});
  }
  const Value tests = Each(array, {left}, [&](const Value& one, const Values& others) {
    return Compare(expr.text, others[0], one);
  });
  return Splice(Kind::kBool, is_any ? "pg_any($1)" : "pg_all($1)", {tests});
}

}  // namespace lakekey::sql::postgres
