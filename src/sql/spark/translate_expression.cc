#include <algorithm>
#include <utility>

#include "base/ranges.h"
#include "base/text.h"
#include "sql/spark/translator.h"

namespace lakekey::sql::spark {
namespace {

using Form = Expression::Form;
using Clause = Scope::Clause;

constexpr std::size_t kMaxSpentBytes = std::size_t{512} << 20;
constexpr std::size_t kMaxTypeParts = 10'000;

Value Bytes(std::string digits) {
  if (digits.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) {
    ThrowUsage("X'...' takes only hexadecimal digits", "write text as a string");
  }
  if (digits.size() % 2 == 1) digits.insert(0, "0");
  return {.sql = Str("unhex('{}')", digits), .type = Kind::kBinary, .name = Str("X'{}'", digits)};
}

Value CastOf(const Expression& cast, const Value& operand) {
  const bool tries = cast.text == "try_cast";
  const Value value = Cast(operand, *cast.type, tries ? OnFailure::kNull : OnFailure::kError);
  const std::string type = SparkName(*cast.type);
  return {.sql = value.sql,
          .type = value.type,
          .name = cast.text == "literal"
                      ? Str("{} '{}'", type, operand.name)
                      : Str("{}CAST({} AS {})", tries ? "TRY_" : "", operand.name, type)};
}

const Window& NamedWindow(const std::string& wanted, const Scope& scope) {
  if (scope.select != nullptr) {
    for (const auto& [name, defined] : scope.select->windows) {
      if (EqualsIgnoreCase(name, wanted) && defined.name.empty()) return defined;
    }
  }
  ThrowUsage(Str("there is no window {}", wanted), "define it in a WINDOW clause");
}

// The alias that the translation gives a table of the FROM clause. Any other name stays as it is.
std::string AliasOf(const std::string& table, const Scope& scope) {
  for (const Column& column : scope.columns) {
    if (column.table.empty() || !EqualsIgnoreCase(column.table.back(), table)) continue;
    const std::vector<Token> tokens = Tokenize(column.value.sql, Dialect::kDuckDb);
    if (tokens.size() > 2 && tokens[1].Is(".")) return tokens[0].value;
  }
  return table;
}

}  // namespace

void Translator::ChargeBudget(const Value& value) {
  const std::size_t parts = value.type.Parts();
  CheckSize(std::max(value.sql.size(), value.name.size()));
  spent_bytes_ += value.sql.size() + value.name.size() + parts * sizeof(Type);
  if (spent_bytes_ > kMaxSpentBytes || parts > kMaxTypeParts || value.type.Depth() > kMaxDepth) {
    throw Error(ErrorKind::kLimit, "the statement, or a type in it, is too large to translate",
                "split it into several views");
  }
}

Value Translator::Translate(const Expression& expression, Scope& scope) {
  return At(expression.position, [&] {
    if (++depth_ > 2 * kMaxDepth) {
      throw Error(ErrorKind::kLimit, Str("the SQL is nested more than {} levels deep", kMaxDepth),
                  "split it into views or WITH clauses");
    }
    const bool negated = scope.negated;
    const bool passes =
        expression.IsCall("and") || expression.IsCall("or") || expression.form == Form::kInQuery;
    scope.negated = expression.IsCall("not") ? !negated : passes && negated;
    Value value = TranslateForm(expression, scope);
    scope.negated = negated;
    ChargeBudget(value);
    --depth_;
    return value;
  });
}

Value Translator::TranslateForm(const Expression& expression, Scope& scope) {
  switch (expression.form) {
    case Form::kConstant:
      return expression.text == "null" ? NullValue() : FlagValue(expression.text == "true");
    case Form::kNumber:
      return NumberValue(expression.text);
    case Form::kString:
      return TextValue(expression.text);
    case Form::kBytes:
      return Bytes(expression.text);
    case Form::kInterval:
      return IntervalValue(Mapped(expression.operands, &Expression::text), expression.names);
    case Form::kName:
      return TranslateName(expression, scope);
    case Form::kField: {
      const Value whole = Translate(expression.operands[0], scope);
      Value member = Member(whole, expression.text);
      member.name = Str("{}.{}", whole.name, member.name);
      return member;
    }
    case Form::kCall:
      return TranslateCall(expression, scope);
    case Form::kCast:
      return CastOf(expression, Translate(expression.operands[0], scope));
    case Form::kSubquery: {
      const Relation rows = TranslateSubquery(*expression.query, scope);
      if (rows.columns.size() != 1) {
        ThrowUsage("a subquery that is used as a value must have one column",
                   "put them in a struct");
      }
      return {
          .sql = Str("({})", rows.sql), .type = rows.columns[0].type, .name = "scalarsubquery()"};
    }
    case Form::kExists:
      return {.sql = Str("(EXISTS ({}))", TranslateSubquery(*expression.query, scope).sql),
              .type = Kind::kBoolean,
              .name = "exists()"};
    case Form::kInQuery: {
      // In Spark neither IN nor NOT IN of a subquery is ever NULL: both are false instead.
      Value test = TranslateInQuery(expression, scope);
      test.sql = Str("coalesce({}, {})", test.sql, scope.negated);
      return test;
    }
    default:
      ThrowUsage("a value is needed here, not *, a lambda or an alias", "name a column");
  }
}

Value Translator::TranslateName(const Expression& name, Scope& scope) {
  if (std::optional<Value> value = scope.Find(name.names)) return *std::move(value);
  const std::string word = Lower(name.names[0]);
  if (name.names.size() == 1 && HasTrait(word, Trait::kNeedsNoBrackets, Dialect::kDatabricks)) {
    return Apply({.name = word});
  }
  if (word == "_metadata") Refuse("_metadata", "store the file's name in a column of the data");
  scope.ThrowUnknown(name.names);
}

std::vector<Value> Translator::TranslateArguments(const Expression& call, Scope& scope) {
  std::vector<Value> args;
  for (const Expression& operand : call.operands) {
    if (operand.form != Form::kStar) {
      args.push_back(Translate(operand, scope));
      continue;
    }
    for (Value& value : scope.Expand(operand)) {
      ChargeBudget(value);
      args.push_back(std::move(value));
    }
  }
  return args;
}

Value Translator::TranslateCall(const Expression& call, Scope& scope) {
  const std::string& name = call.text;
  if (Has(AggregateFunctions(), name) || Has(WindowFunctions(), name)) {
    return TranslateAggregate(call, scope);
  }
  const bool takes_lambda = HasTrait(name, Trait::kTakesLambda, Dialect::kDatabricks);
  if (name != "struct" && !takes_lambda) RequireKnown(name);
  if (call.distinct || call.ignore_nulls || call.filter || call.over) {
    ThrowUsage(Str("{} takes no DISTINCT, FILTER, IGNORE NULLS or OVER", name),
               "those belong to aggregates and window functions");
  }
  if ((name == "=" || name == "<>") &&
      std::ranges::count(call.operands, Form::kInQuery, &Expression::form) > 0) {
    Refuse("comparing the result of IN (subquery)", "write IN or NOT IN alone");
  }
  if (name == "struct") return TranslateStruct(call, scope);
  if (takes_lambda) return TranslateLambdaCall(call, scope);
  return Apply({.name = name, .args = TranslateArguments(call, scope)});
}

Value Translator::TranslateStruct(const Expression& call, Scope& scope) {
  std::vector<std::string> names;
  std::vector<Value> fields;
  for (const Expression& operand : call.operands) {
    if (operand.form == Form::kStar) {
      for (Value& value : scope.Expand(operand)) {
        ChargeBudget(value);
        names.push_back(value.name);
        fields.push_back(std::move(value));
      }
      continue;
    }
    const bool aliased = operand.form == Form::kAlias;
    fields.push_back(Translate(aliased ? operand.operands[0] : operand, scope));
    if (aliased || operand.form == Form::kField) {
      names.push_back(operand.text);
    } else {
      names.push_back(operand.form == Form::kName ? fields.back().name
                                                  : Str("col{}", fields.size()));
    }
  }
  if (fields.empty()) Refuse("a struct without fields", "give it one");
  Value record = StructOf(names, fields);
  record.name = Str("struct({})", Join(Mapped(fields, &Value::name)));
  return record;
}

Value Translator::TranslateLambdaCall(const Expression& call, Scope& scope) {
  const std::string& name = call.text;
  const bool indexed = name == "transform" || name == "filter";
  const Value array = call.operands.empty() ? Value() : Translate(call.operands[0], scope);
  if (call.operands.size() != 2 || array.type.kind != Kind::kArray ||
      call.operands[1].form != Form::kLambda || call.operands[1].names.size() > (indexed ? 2 : 1)) {
    ThrowUsage(Str("{} takes an array and a lambda", name), Str("write {}(items, x -> ...)", name));
  }
  const Expression& lambda = call.operands[1];
  const std::size_t outer = scope.variables.size();
  std::string parameters = QuoteName(Str("#{}", outer));
  scope.variables.push_back(
      {.sql = parameters, .type = array.type.children[0], .name = lambda.names[0]});
  if (lambda.names.size() == 2) {
    const std::string index = QuoteName(Str("#{}", outer + 1));
    scope.variables.push_back({.sql = Str("CAST({} - 1 AS INTEGER)", index),
                               .type = Kind::kInt,
                               .name = lambda.names[1]});
    parameters += ", " + index;
  }
  Value body = Translate(lambda.operands[0], scope);
  scope.variables.resize(outer);
  if (name != "transform") body = Implicit(body, Kind::kBoolean, name);
  Value result = Fill(
      name == "filter" ? array.type : Type::Array(body.type),
      name == "filter" ? "list_filter($1, lambda $2: $3)" : "list_transform($1, lambda $2: $3)",
      {array, Verbatim(parameters), body});
  if (!indexed) {
    const Value decisive = FlagValue(name == "exists");
    result = Fill(Kind::kBoolean,
                  "CASE WHEN list_contains($1, $2) THEN $2 "
                  "WHEN list_count($1) = len($1) THEN NOT $2 END",
                  {result, decisive});
  }
  result.name = Str("{}({}, lambdafunction)", name, array.name);
  return result;
}

Value Translator::TranslateAggregate(const Expression& call, Scope& scope) {
  const bool windowed = call.over != nullptr;
  if (!windowed && Has(WindowFunctions(), call.text)) {
    ThrowUsage(Str("{} needs a window", call.text), "add OVER (PARTITION BY ... ORDER BY ...)");
  }
  const bool bars_windows = scope.in_window || scope.clause == Clause::kHaving;
  const bool allowed =
      scope.clause >= Clause::kSelect && !scope.in_aggregate && (!windowed || !bars_windows);
  if (!allowed) {
    ThrowUsage(
        Str("the {} {} cannot be used here", windowed ? "window function" : "aggregate", call.text),
        "compute it in a subquery, or filter on it with HAVING or QUALIFY");
  }
  if (call.text == "approx_count_distinct") {
    warnings_.insert(
        "approx_count_distinct keeps to Spark's standard error, but its estimate is not the one "
        "that Spark gives; count(DISTINCT x) is exact in both");
  }
  bool& inside = windowed ? scope.in_window : scope.in_aggregate;
  inside = true;
  Call translated{.name = call.text,
                  .args = TranslateArguments(call, scope),
                  .distinct = call.distinct,
                  .ignore_nulls = call.ignore_nulls};
  if (!call.grain.empty()) {
    const auto aliases = Map(call.grain, [&](const auto& table) { return AliasOf(table, scope); });
    translated.grain = " " + GrainComment(aliases);
  }
  if (call.filter) translated.filter = TranslateCondition(*call.filter, scope).sql;
  if (windowed) {
    const Window& window =
        call.over->name.empty() ? *call.over : NamedWindow(call.over->name, scope);
    if (window.order.empty() && Has(WindowFunctions(), call.text)) {
      ThrowUsage(Str("{} needs an ordered window", call.text), "add ORDER BY inside OVER (...)");
    }
    translated.over = Str(" OVER ({})", TranslateWindow(window, scope));
  }
  inside = false;
  ++(windowed ? scope.windows : scope.aggregates);
  Value value = Apply(std::move(translated));
  if (windowed) value.name += " OVER (...)";
  return value;
}

std::string Translator::TranslateWindow(const Window& window, Scope& scope) {
  std::vector<std::string> clauses;
  std::vector<Value> partition;
  for (const Expression& key : window.partition) partition.push_back(Translate(key, scope));
  if (!partition.empty()) clauses.push_back("PARTITION BY " + JoinSql(partition));
  std::vector<std::string> order;
  Type order_type;
  for (const SortKey& key : window.order) {
    const Value value = Translate(key.value, scope);
    order_type = value.type;
    order.push_back(SortSql(Orderable(value).sql, key));
  }
  if (!order.empty()) clauses.push_back("ORDER BY " + Join(order));
  const auto bound = [&](const FrameBound& edge) {
    if (!edge.offset) return edge.words;
    Scope constants;
    Value offset = Translate(*edge.offset, constants);
    if (window.unit == "ROWS") {
      LiteralInt(offset, "a frame's offset");
    } else if (order_type.numeric()) {
      offset = Implicit(offset, order_type, "the frame");
    } else if (!(order_type.temporal() && offset.type.interval()) &&
               (order_type.kind != Kind::kDate || offset.type.kind != Kind::kInt)) {
      Refuse(Str("a RANGE of {} over {}", SparkName(offset.type), SparkName(order_type)),
             "order by one number, date or timestamp");
    }
    return Str("{} {}", offset.sql, edge.words);
  };
  if (!window.unit.empty()) {
    clauses.push_back(
        Str("{} BETWEEN {} AND {}", window.unit, bound(window.start), bound(window.end)));
  }
  return Join(clauses, " ");
}

Value Translator::TranslateCondition(const Expression& condition, Scope& scope) {
  return At(condition.position, [&]() -> Value {
    if (condition.form == Form::kInQuery) return TranslateInQuery(condition, scope);
    if (!condition.IsCall("and") || condition.operands.size() < 2) {
      return Implicit(Translate(condition, scope), Kind::kBoolean, "a condition");
    }
    std::vector<Value> parts;
    for (const Expression& part : condition.operands) {
      parts.push_back(TranslateCondition(part, scope));
    }
    return {.sql = Str("({})", JoinSql(parts, " AND ")), .type = Kind::kBoolean};
  });
}

Relation Translator::TranslateSubquery(const Query& query, Scope& scope) {
  if (catalog_ == nullptr) {
    ThrowUsage("a subquery cannot be used here", "join the other table in the query instead");
  }
  return TranslateQuery(query, &scope);
}

Value Translator::TranslateInQuery(const Expression& test, Scope& scope) {
  const Expression& subject = test.operands[0];
  const Relation rows = TranslateSubquery(*test.query, scope);
  const std::vector<Value> values = rows.columns.size() > 1 && subject.IsCall("struct")
                                        ? TranslateArguments(subject, scope)
                                        : std::vector{Translate(subject, scope)};
  if (values.size() != rows.columns.size()) {
    ThrowUsage(Str("IN compares {} with a subquery of {}", Counted(std::ssize(values), "value"),
                   Counted(std::ssize(rows.columns), "column")),
               "give both sides the same number");
  }
  Value result{.type = Kind::kBoolean, .name = Str("({} IN (listquery()))", values[0].name)};
  if (values.size() == 1) {
    const Type type = Widen(values[0].type, rows.columns[0].type, "IN");
    result.sql = Str("({} IN ({}))", Cast(values[0], type).sql, Converted(rows, {type}).sql);
    return result;
  }
  // DuckDB would compare rows as structs, in which NULL equals NULL.
  const std::string alias = NewAlias("candidates");
  std::vector<Value> pairs = Qualified(rows, alias);
  for (std::size_t i = 0; i < pairs.size(); ++i) pairs[i] = Compare("=", values[i], pairs[i]);
  result.sql = Str("(EXISTS (SELECT 1 FROM ({}) AS {} WHERE ({}){}))", rows.sql, alias,
                   JoinSql(pairs, " AND "), scope.negated ? " IS NOT FALSE" : "");
  ChargeBudget(result);
  return result;
}

}  // namespace lakekey::sql::spark
