// AND, OR, CASE and their kin.

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/postgres/analyzer/analyzer.h"
#include "sql/postgres/common_type.h"

namespace lakekey::sql::postgres {
namespace {

bool HasDisplayScale(const Values& values) {
  return !std::ranges::all_of(values, &std::string::empty, &Value::display_scale);
}

bool CanRepeat(const Value& value) {
  constexpr std::size_t kMaxBytes = 1000;
  return value.sql.size() <= kMaxBytes && !value.IsVolatile() && !value.HasSubquery();
}

// A display scale repeats the tests that choose a value, which a volatile one does not allow.
void UnifyChoices(Values& values, bool is_volatile, std::string_view construct,
                  Environment& environment) {
  is_volatile |= std::ranges::any_of(values, &Value::IsVolatile);
  (is_volatile ? UnifySelfContained : Unify)(values, construct, environment);
}

// The first result whose test holds, or else the last result.
Value FirstThatHolds(const Values& tests, const Values& results) {
  const auto choice = [&](const auto& sql_of) {
    std::string sql = "CASE";
    for (std::size_t i = 0; i < tests.size(); ++i) {
      sql += Str(" WHEN {} THEN {}", tests[i].sql, sql_of(results[i]));
      CheckSize(sql.size());
    }
    return Str("{} ELSE {} END", sql, sql_of(results.back()));
  };
  return {.sql = choice([](const Value& value) { return value.sql; }),
          .type = results[0].type,
          .display_scale = HasDisplayScale(results) ? choice(DisplayScale) : ""};
}

}  // namespace

bool MayFail(const Value& value) {
  return !value.literal && Contains(value.sql, "\".\"") &&
         (Contains(value.sql, "pg_") || Contains(value.sql, "error("));
}

Value Junction(const Values& tests, bool is_or) {
  if (tests.empty()) return BoolValue(!is_or);
  if (tests.size() == 1) return Relabel(tests[0], Kind::kBool);
  return {Str("({})", JoinSql(tests, is_or ? " OR " : " AND ")), Kind::kBool};
}

Value Analyzer::AnalyzeLogic(const Expr& expr, bool is_filter) {
  const Expr& first = expr.args[0];
  if (expr.form == Form::kNot) {
    const bool is_quantified =
        (first.form == Form::kAny || first.form == Form::kAll) && first.query;
    const Value test = is_filter && is_quantified && first.args[0].form == Form::kRow
                           ? AnalyzeQuantified(first, false)
                           : Condition(first, "NOT");
    return Splice(Kind::kBool, "(NOT $1)", {test});
  }
  if (expr.form == Form::kIs) {
    const Value test = Condition(first, "IS");
    return {Str("({} IS {}{})", test.sql, expr.is_negated ? "NOT " : "",
                expr.text == "unknown" ? "NULL" : expr.text),
            Kind::kBool};
  }
  const bool is_or = expr.form == Form::kOr;
  const Override lenient(is_lenient_, is_lenient_);
  Values tests;
  for (const Expr& arg : expr.args) {
    const std::size_t references = References();
    tests.push_back(Condition(arg, is_or ? "OR" : "AND", is_filter));
    is_lenient_ |= References() == references;
  }
  Value all = Junction(tests, is_or);
  // Outside a filter DuckDB evaluates every operand, also one that an earlier one is to protect.
  const auto risky = std::find_if(tests.begin() + 1, tests.end(), MayFail);
  if (is_filter || risky == tests.end()) return all;
  const Value safe = Junction({tests.begin(), risky}, is_or);
  if (!CanRepeat(safe)) return all;
  return Splice(Kind::kBool, "CASE WHEN $1 IS $2 THEN $2 ELSE $3 END",
                {safe, BoolValue(is_or), all});
}

Value Analyzer::AnalyzeCase(const Expr& expr) {
  const Override no_sets(level_->forbids_sets, "CASE");
  const bool is_simple = expr.form == Form::kSimpleCase;
  const std::size_t before = References();
  Value operand = is_simple ? Analyze(expr.args[0]) : Value();
  if (is_simple && operand.type.Is(Kind::kUnknown))
    operand = Cast(operand, Kind::kText, environment_);
  const bool has_constant_operand = References() == before;
  // Postgres does not evaluate what a constant condition rules out.
  const Override lenient(is_lenient_, is_lenient_);
  Values tests;
  Values results;
  for (std::size_t i = is_simple ? 1 : 0; i + 1 < expr.args.size(); i += 2) {
    const std::size_t references = References();
    tests.push_back(is_simple ? Analyze(expr.args[i]) : Condition(expr.args[i], "CASE/WHEN", true));
    is_lenient_ |= has_constant_operand && References() == references;
    results.push_back(Analyze(expr.args[i + 1]));
  }
  // ELSE counts first for the type.
  results.insert(results.begin(), Analyze(expr.args.back()));
  const bool is_volatile = operand.IsVolatile() || std::ranges::any_of(tests, &Value::IsVolatile);
  UnifyChoices(results, is_volatile, "CASE", environment_);
  std::ranges::rotate(results, results.begin() + 1);
  if (!is_simple) return FirstThatHolds(tests, results);

  Values all = tests;
  all.insert(all.end(), results.begin(), results.end());
  all.push_back(operand);
  const auto choose = [&](const Values& held) {
    const auto middle = held.begin() + std::ssize(tests);
    const auto equals = [&](const Value& value) { return Compare("=", held.back(), value); };
    return FirstThatHolds(Map(std::span(held.begin(), middle), equals), {middle, held.end() - 1});
  };
  return operand.IsVolatile() ? Let(all, tests.size(), choose) : choose(all);
}

Value Coalesce(Values values, Environment& environment) {
  UnifyChoices(values, false, "COALESCE", environment);
  if (values.size() == 1) return values[0];
  // DuckDB computes an operand ahead of time if it also occurs elsewhere, unless it is in a CASE.
  Values operands = values;
  for (auto at = values.begin() + 1; at != values.end(); ++at) {
    if (!MayFail(*at)) continue;
    const Value earlier{JoinSql({values.begin(), at})};
    if (!CanRepeat(earlier)) break;
    operands[at - values.begin()] =
        Splice({}, "CASE WHEN coalesce($1) IS NULL THEN $2 END", {earlier, *at});
  }
  Value first{Str("coalesce({})", JoinSql(operands)), values[0].type};
  if (!HasDisplayScale(values)) return first;
  const Values tests = Map(std::span(values).first(values.size() - 1), [](const Value& value) {
    return Value{Str("{} IS NOT NULL", value.bare.empty() ? value.sql : value.bare)};
  });
  first.display_scale = FirstThatHolds(tests, values).display_scale;
  return first;
}

Value Analyzer::AnalyzeCoalesce(const Expr& expr) {
  const Override no_sets(level_->forbids_sets, "COALESCE");
  const Override lenient(is_lenient_, is_lenient_);
  Values values;
  for (const Expr& arg : expr.args) {
    const std::size_t references = References();
    values.push_back(Analyze(arg));
    is_lenient_ |= References() == references;
  }
  return Coalesce(std::move(values), environment_);
}

Value Analyzer::AnalyzeNullIf(const Expr& expr) {
  const Values args = Arguments(expr.args);
  Values both = Comparable("=", args[0], args[1]);
  if (both[0].IsVolatile()) both[0] = SelfContained(both[0], environment_);
  const auto is_plain = [](const Value& value, const std::string& key) {
    return key == value.sql || key == value.bare;
  };
  const std::vector<std::string> keys = Keys(both, environment_);
  // DuckDB's is a macro, which repeats its first argument.
  const bool is_native =
      is_plain(both[0], keys[0]) && !both[0].IsVolatile() && !Contains(both[0].sql, "nullif(");
  Value result = is_native ? Splice(both[0].type, "nullif($1, $2)", {both[0], {keys[1]}})
                           : Let(both, 2, [&](const Values& held) {
                               return Splice(held[0].type, "CASE WHEN $1 THEN NULL ELSE $2 END",
                                             {Compare("=", held[0], held[1]), held[0]});
                             });
  result.display_scale = both[0].display_scale;
  return result;
}

Value Analyzer::AnalyzeExtreme(const Expr& expr) {
  Values values = Arguments(expr.args);
  UnifyChoices(values, false, expr.text == "least" ? "LEAST" : "GREATEST", environment_);
  const bool are_own_keys = IsOwnKey({"x", values[0].type});
  if (values.size() == 1) return values[0];
  const auto extreme = [&](const Values& held) {
    const Values keys = Map(held, [](const Value& value) { return Value{Key(value)}; });
    Value best{Str("{}({})", expr.text, JoinSql(keys)), held[0].type};
    if (are_own_keys && !HasDisplayScale(held)) return best;
    // Of equal values Postgres gives the first.
    const auto pick = [&](const Values& choices) {
      return Str("list_extract([{}], list_position([{}], {}))", JoinSql(choices), JoinSql(keys),
                 best.sql);
    };
    if (!are_own_keys) return Value{pick(held), best.type};
    best.display_scale =
        pick(Map(held, [](const Value& value) { return Value{DisplayScale(value)}; }));
    return best;
  };
  return are_own_keys ? extreme(values) : Let(values, 3, extreme);
}

}  // namespace lakekey::sql::postgres
