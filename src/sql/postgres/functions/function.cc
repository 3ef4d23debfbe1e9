#include "sql/postgres/functions/function.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/postgres/common_type.h"
#include "sql/postgres/functions/overloads.h"

namespace lakekey::sql::postgres {
namespace {

// The type of a result that the table declares as `declared`.
Type ActualType(const Type& declared, const Function& function, const Call& call) {
  if (declared.kind < Kind::kAny) return declared;
  const auto family = [](const Type& type) { return type.kind >= Kind::kAnyCompatible; };
  const auto is_array = [](const Type& type) {
    return type.Is(Kind::kAnyArray) || type.Is(Kind::kAnyCompatibleArray);
  };
  const std::vector<FormalParameter>& parameters =
      std::ranges::find(OverloadsOf(call.name, call.environment), &function, &Overload::function)
          ->parameters;
  const auto source = std::ranges::find_if(parameters, [&](const FormalParameter& one) {
    return one.type.kind > Kind::kAny && family(one.type) == family(declared);
  });
  Require(source != parameters.end(), "a polymorphic result has such a parameter");
  const Type& given = call[source - parameters.begin()].type;
  const Type element = is_array(source->type) ? given.Element() : given;
  return is_array(declared) ? element.Array() : element;
}

Type ResultType(const Function& function, Call& call) {
  const std::string_view result = function.result;
  if (result.starts_with('$')) return call[result[1] - '1'].type;
  std::vector<Field> fields = ParseResult(result);
  for (Field& field : fields) field.type = ActualType(field.type, function, call);
  if (fields.size() > 1) return Type::Record(std::move(fields));
  call.column_name = fields[0].name;
  return fields[0].type;
}

std::size_t ClosingBracket(std::string_view pattern, std::size_t open) {
  for (int depth = 0;; ++open) {
    depth += static_cast<int>(pattern.at(open) == '(') - static_cast<int>(pattern[open] == ')');
    if (depth == 0) return open;
  }
}

Value FillPattern(Type type, std::string pattern, const Call& call) {
  constexpr std::size_t kMaxOperands = 9;
  Values operands(call.args.begin(), call.args.begin() + std::min(call.size(), kMaxOperands));
  const auto add = [&](Value operand) {
    if (operands.size() == kMaxOperands) operands.pop_back();
    operands.push_back(std::move(operand));
    return Str("${}", operands.size());
  };
  pattern = ReplaceAll(std::move(pattern), "$0", call.name);
  if (Contains(pattern, "$*"))
    pattern = ReplaceAll(pattern, "$*", add(Verbatim(JoinSql(call.args))));
  for (std::size_t at = pattern.find('@'); at < pattern.size(); at = pattern.find('@', at + 1)) {
    if (!IsLetter(pattern[at + 1])) continue;
    const std::size_t open = pattern.find('(', at);
    const std::size_t close = ClosingBracket(pattern, open);
    const std::string inside = pattern.substr(open + 1, close - open - 1);
    const Values arguments =
        inside.empty() ? Values() : Values{Splice(call[0].type, inside, operands)};
    const Value aggregate = call.Aggregate({}, pattern.substr(at + 1, open - at - 1), arguments);
    pattern.replace(at, close + 1 - at, add(aggregate));
  }
  return Fill(std::move(type), pattern, operands);
}

}  // namespace

std::string SortSql(const std::vector<SortKey>& keys) {
  return Join(Map(keys, [](const SortKey& key) {
    // DuckDB takes a bare constant for a position, or refuses it.
    const std::string sql = key.value.IsConstant() ? "CAST(0 AS INTEGER)" : Key(key.value);
    return Str("{}{}{}", sql, key.is_descending ? " DESC" : "",
               key.nulls_first ? " NULLS FIRST" : "");
  }));
}

bool Call::HasNull() const { return std::ranges::any_of(args, &Value::is_null); }

Value Call::Aggregate(Type type, std::string_view function, const Values& arguments) const {
  const auto needs_key = [](const Value& value) { return !IsOwnKey(value); };
  if (is_distinct && std::ranges::any_of(arguments, needs_key)) {
    Refuse(Str("{}(DISTINCT) of {}", name, Spelling(args[0].type)),
           "select the distinct values in a subquery first");
  }
  std::string sql =
      Str("{}({}{}{}", function, is_distinct ? "DISTINCT " : "", JoinSql(arguments), grain);
  if (!order.empty()) sql += " ORDER BY " + SortSql(order);
  sql += filter.empty() ? ")" : Str(") FILTER (WHERE {})", filter);
  return {.sql = sql + over, .type = std::move(type)};
}

Value Build(const Function& function, Call& call) {
  Value value = function.build != nullptr
                    ? function.build(call)
                    : FillPattern(ResultType(function, call), std::string(function.pattern), call);
  value.type.modifier = -1;
  CheckSize(value.sql.size());
  return value;
}

Value Apply(std::string name, Values args, Environment& environment) {
  Call call{environment, std::move(name), std::move(args)};
  const Function& function = Resolve(call);
  return Build(function, call);
}

}  // namespace lakekey::sql::postgres
