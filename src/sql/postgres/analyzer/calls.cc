// Calls of functions, aggregates and functions that return sets.

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/lexer.h"
#include "sql/postgres/analyzer/analyzer.h"

namespace lakekey::sql::postgres {
namespace {

constexpr std::size_t kMaxCallArguments = 100;

const CallSyntax& SyntaxOf(const Expr& expr) {
  static const CallSyntax kPlain;
  return expr.call ? *expr.call : kPlain;
}

Call NewCall(const Expr& expr, Values args, Environment& environment) {
  if (args.size() > kMaxCallArguments) {
    throw PgError("54023",
                  Str("cannot pass more than {} arguments to a function", kMaxCallArguments));
  }
  const CallSyntax& syntax = SyntaxOf(expr);
  if (!std::ranges::is_partitioned(syntax.arg_names, &std::string::empty)) {
    throw PgError(PgError::kSyntax, "positional argument cannot follow named argument");
  }
  return {environment, expr.text, std::move(args), syntax.arg_names, syntax.is_variadic};
}

// The type of a call such as int4(x), which is a cast.
std::optional<Type> CastByCall(const Expr& expr, const Values& args) {
  const std::optional<Type> type = args.size() == 1 ? Type::Named(expr.text) : std::nullopt;
  const bool is_cast = type && type->Is(Kind::kInt2, Kind::kInet) &&
                       !args[0].type.Is(Kind::kRecord) &&
                       CanCast(args[0].type, *type, CastContext::kExplicit);
  return is_cast ? type : std::nullopt;
}

std::string GrainOf(const CallSyntax& syntax, const Ranges& ranges) {
  if (syntax.grain.empty()) return "";
  return " " + GrainComment(Map(syntax.grain, [&](const std::string& name) {
           if (Contains(name, "*/") || Contains(name, "/*"))
             Refuse("a comment within a grain comment");
           const auto is_named = [&](const Range& one) {
             return one.source && EqualsIgnoreCase(one.name, name);
           };
           const auto range = std::ranges::find_if(ranges, is_named);
           return range == ranges.end() ? name : range->source->alias;
         }));
}

}  // namespace

Value Analyzer::AnalyzeCall(const Expr& expr) {
  const int flags = FlagsOf(expr.text, environment_);
  if (SyntaxOf(expr).IsOfAggregate() ||
      (flags > 0 && (flags & (kAggregate | kOrderedSet | kWindow)) != 0)) {
    return AnalyzeAggregate(expr);
  }
  const std::size_t sets = level_->sets.size() + level_->grouped_sets.size();
  Values args = Arguments(expr.args);
  if (const std::optional<Type> type = CastByCall(expr, args))
    return Cast(args[0], *type, environment_);
  return Lenient(std::move(args), [&](const Values& operands) {
    Call call = NewCall(expr, operands, environment_);
    const Function& function = Resolve(call);
    Value value = Build(function, call);
    if ((function.flags & kSet) == 0) return value;
    if (level_->sets.size() + level_->grouped_sets.size() > sets) {
      Refuse("a set-returning function within another", "call each in FROM");
    }
    return UseSet(value);
  });
}

Value Analyzer::UseSet(const Value& list) {
  Level& level = *level_;
  if (level.forbids_sets != nullptr ||
      (level.clause != Clause::kSelect && level.clause != Clause::kGroupBy)) {
    throw PgError(
        PgError::kUnsupported,
        Str("set-returning functions are not allowed in {}",
            level.forbids_sets != nullptr ? level.forbids_sets : ClauseName(level.clause)),
        "call it in FROM, with LATERAL");
  }
  ++level.references;
  const std::string sql = Str("unnest({})", list.sql);
  if (level.clause == Clause::kSelect) return {level.sets.emplace_back(sql), list.type};
  // DuckDB groups before it unnests, so this goes to FROM.
  const std::string name = Str("s{}", level.grouped_sets.size());
  level.grouped_sets.push_back(Str("{} AS {}", sql, name));
  return {"\"#sets\"." + name, list.type};
}

std::vector<FunctionRows> Analyzer::RowsOf(const Expr& expr) try {
  const int flags = expr.form == Form::kCall ? FlagsOf(expr.text, environment_) : -1;
  if (flags < 0 || (flags & (kAggregate | kOrderedSet | kWindow)) != 0 ||
      SyntaxOf(expr).IsOfAggregate()) {
    Value value = SelfContained(Analyze(expr), environment_);
    if (value.type.Is(Kind::kUnknown)) value = Cast(value, Kind::kText, environment_);
    return {{std::move(value)}};
  }
  const auto rows = [&](Values args) {
    Call call = NewCall(expr, std::move(args), environment_);
    const Function& function = Resolve(call);
    Value value = SelfContained(Build(function, call), environment_);
    return FunctionRows{std::move(value), (function.flags & kSet) != 0, call.table_function,
                        call.column_name};
  };
  Values args = Arguments(expr.args);
  if (expr.text != "unnest" || args.empty()) return {rows(std::move(args))};
  return Map(args, [&](const Value& array) { return rows({array}); });
} catch (PgError& error) {
  error.At(expr.offset);
  throw;
}

Value Analyzer::AnalyzeAggregate(const Expr& expr) {
  Level& level = *level_;
  const CallSyntax& syntax = SyntaxOf(expr);
  const std::size_t own_references = level.references;
  const std::size_t all_references = References();
  const bool is_nested = level.in_aggregate || (syntax.over && level.in_window);
  // Those before WITHIN GROUP are evaluated once for each group.
  Values direct = syntax.is_within_group ? Arguments(expr.args) : Values();
  Call call = [&] {
    const Override aggregate(level.in_aggregate, level.in_aggregate || !syntax.over);
    const Override window(level.in_window, level.in_window || syntax.over);
    const Override no_sets(level.forbids_sets, "the arguments of aggregates and window functions");
    Call made = NewCall(expr, syntax.is_within_group ? std::move(direct) : Arguments(expr.args),
                        environment_);
    AnalyzeClauses(expr, made);
    return made;
  }();
  const Function& function = Resolve(call);

  const auto wrong = [&](bool is_wrong, const char* code, const char* problem) {
    if (is_wrong) throw PgError(code, Str("{}: {}", expr.text, problem));
  };
  wrong((function.flags & (kAggregate | kOrderedSet | kWindow)) == 0, PgError::kWrongObject,
        "it is not an aggregate or a window function");
  wrong((function.flags & kWindow) != 0 && !syntax.over, PgError::kWrongObject,
        "a window function requires an OVER clause");
  wrong((function.flags & kAggregate) != 0 && expr.args.empty() && !syntax.is_star,
        PgError::kWrongObject, "an aggregate without arguments needs a *");
  if (syntax.over) {
    wrong(syntax.is_distinct || !syntax.order.empty(), PgError::kUnsupported,
          "DISTINCT, ORDER BY and WITHIN GROUP are not implemented for window functions");
    wrong(syntax.filter && (function.flags & kWindow) != 0, PgError::kUnsupported,
          "FILTER is not implemented for non-aggregate window functions");
    wrong(is_nested, level.in_aggregate ? PgError::kGrouping : "42P20",
          "a window function cannot be within an aggregate or another window function");
    if (level.clause != Clause::kSelect) {
      throw PgError("42P20",
                    Str("window functions are not allowed in {}", ClauseName(level.clause)));
    }
    ++level.references;
    return Build(function, call);
  }
  if (level.references == own_references && References() > all_references) {
    Refuse("an aggregate of an outer query's columns within a subquery",
           "compute it in a WITH clause");
  }
  if (is_nested) throw PgError(PgError::kGrouping, "aggregate function calls cannot be nested");
  if (level.clause > Clause::kHaving) {
    throw PgError(PgError::kGrouping,
                  Str("aggregate functions are not allowed in {}", ClauseName(level.clause)));
  }
  Value value = Build(function, call);
  // An aggregate that was folded to a constant still makes one group.
  level.aggregates.push_back(value.IsConstant() ? Str("{}()", expr.text) : value.sql);
  return value;
}

void Analyzer::AnalyzeClauses(const Expr& expr, Call& call) {
  const CallSyntax& syntax = SyntaxOf(expr);
  call.is_star = syntax.is_star;
  call.is_distinct = syntax.is_distinct;
  call.is_within_group = syntax.is_within_group;
  call.grain = GrainOf(syntax, level_->ranges);
  call.order = SortKeys(syntax.order);
  for (std::size_t i = 0; i < call.order.size(); ++i) {
    const Value& key = call.order[i].value;
    if (call.is_within_group) call.args.push_back(key);
    if (call.is_distinct && !Contains(call.args, key.sql, &Value::sql)) {
      ThrowAt(syntax.order[i].key.offset, "42P10",
              "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list");
    }
  }
  if (syntax.filter) {
    const Value filter = Condition(*syntax.filter, "FILTER", true);
    call.filter = filter.sql;
    // DuckDB evaluates the arguments for all rows.
    const auto protect = [&](Value& value) {
      if (!MayFail(value) || filter.IsVolatile()) return;
      const auto only_if = [&](const std::string& sql) {
        return sql.empty() ? sql : Str("CASE WHEN {} THEN {} END", filter.sql, sql);
      };
      value = {.sql = only_if(value.sql),
               .type = value.type,
               .display_scale = only_if(value.display_scale)};
    };
    std::ranges::for_each(call.args, protect);
    for (SortKey& key : call.order) protect(key.value);
  }
  if (syntax.over) AnalyzeWindow(*syntax.over, call);
}

std::vector<SortKey> Analyzer::SortKeys(const std::vector<SortSyntax>& keys) {
  return Map(keys, [&](const SortSyntax& key) {
    return SortKey{Sortable(Analyze(key.key)), key.is_descending, key.nulls_first};
  });
}

Value Analyzer::Sortable(const Value& value) {
  if (value.type.Is(Kind::kUnknown)) return Cast(value, Kind::kText, environment_);
  Key(value);  // Throws if the type has no order.
  return value;
}

}  // namespace lakekey::sql::postgres
