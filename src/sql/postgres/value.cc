#include "sql/postgres/value.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/lexer.h"

namespace lakekey::sql::postgres {
namespace {

constexpr std::size_t kMaxSqlBytes = std::size_t{16} << 20;
// Up to this many bytes, repeating an operand reads and runs better than binding it.
constexpr std::size_t kMaxRepeatedBytes = 1000;

// The variable of a lambda whose body is being made. Those that enclose it have other names.
class LambdaVariable {
 public:
  LambdaVariable() : name_(Str("\"#{}\"", ++Open())) {}
  LambdaVariable(const LambdaVariable&) = delete;
  LambdaVariable& operator=(const LambdaVariable&) = delete;
  ~LambdaVariable() { --Open(); }

  const std::string& name() const { return name_; }

 private:
  static int& Open() {
    thread_local int count = 0;
    return count;
  }

  std::string name_;
};

std::optional<std::size_t> OperandAt(std::string_view pattern, std::size_t i) {
  if (pattern[i] != '$' || i + 1 == pattern.size()) return std::nullopt;
  if (pattern[i + 1] < '1' || pattern[i + 1] > '9') return std::nullopt;
  return pattern[i + 1] - '1';
}

// A record's type can double in size with each WITH clause.
void RequireSmallType(const Type& type, int depth, int& fields) {
  constexpr int kMaxDepth = 16;
  constexpr int kMaxFields = 4096;
  if (depth > kMaxDepth || ++fields > kMaxFields) {
    throw PgError(PgError::kTooComplex,
                  Str("a row has over {} levels, or {} fields in all", kMaxDepth, kMaxFields));
  }
  if (!type.fields) return;
  for (const Field& field : *type.fields) RequireSmallType(field.type, depth + 1, fields);
}

bool WorthBinding(const Value& value, std::size_t uses) {
  return uses > 1 && !value.IsConstant() &&
         (value.sql.size() * (uses - 1) > kMaxRepeatedBytes || value.IsVolatile());
}

// DuckDB allows no subquery in a lambda, so if one value is bound, all are.
Value Bind(const Values& values, const std::function<Value(const Values&)>& body) {
  const LambdaVariable variable;
  std::vector<std::string> bound;
  const auto bind = [&](const std::string& sql) {
    if (sql.empty()) return sql;
    bound.push_back(Str("v{} := {}", bound.size(), sql));
    return Str("struct_extract({}, 'v{}')", variable.name(), bound.size() - 1);
  };
  const Values names = Map(values, [&](const Value& value) {
    if (value.IsConstant()) return value;
    return Value{
        .sql = bind(value.sql), .type = value.type, .display_scale = bind(value.display_scale)};
  });
  Value result = body(names);
  if (bound.empty()) return result;
  const auto within = [&](const std::string& sql) {
    if (sql.empty()) return sql;
    std::string whole = Str("list_extract(list_transform([struct_pack({})], lambda {}: {}), 1)",
                            Join(bound), variable.name(), sql);
    CheckSize(whole.size());
    return whole;
  };
  return {.sql = within(result.sql),
          .type = result.type,
          .display_scale = within(result.display_scale)};
}

}  // namespace

bool Value::IsVolatile() const {
  return !literal && (Contains(sql, "random()") || Contains(sql, "uuid()") ||
                      Contains(sql, "uuidv4()") || Contains(sql, "uuidv7()"));
}

bool Value::HasSubquery() const { return !literal && Contains(sql, "SELECT "); }

void CheckSize(std::size_t bytes) {
  if (bytes <= kMaxSqlBytes) return;
  throw PgError(PgError::kTooComplex, "the translation of this query is longer than 16 MiB",
                "compute repeated parts once, in a WITH clause");
}

Value Null(const Type& type) {
  const bool is_typed = !type.Is(Kind::kUnknown) && (type.kind != Kind::kRecord || type.fields);
  return {.sql = is_typed ? Str("CAST(NULL AS {})", DuckDbName(type)) : "NULL",
          .type = type,
          .is_null = true};
}

Value BoolValue(bool flag) {
  return {.sql = flag ? "true" : "false", .type = Kind::kBool, .literal = flag ? "t" : "f"};
}

Value IntValue(std::int64_t number, Kind kind) {
  const std::string text = std::to_string(number);
  Value value{.sql = number < 0 ? Str("({})", text) : text, .type = kind, .literal = text};
  if (kind == Kind::kInt4 && number != std::numeric_limits<std::int32_t>::min()) return value;
  value.bare = std::exchange(value.sql, Str("CAST({} AS {})", text, DuckDbName(kind)));
  return value;
}

Value TextValue(std::string text, const Type& type) {
  return {.sql = QuoteText(text), .type = type, .literal = std::move(text)};
}

Value Raise(const PgError& error) { return Verbatim(Str("error({})", QuoteText(error.Encoded()))); }

Value Relabel(Value value, const Type& type) {
  value.type = type;
  return value;
}

Value Splice(Type type, std::string_view pattern, const Values& operands) {
  std::string sql;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (const auto n = OperandAt(pattern, i)) {
      sql += operands.at(*n).sql;
      CheckSize(sql.size());
      ++i;
    } else {
      sql += pattern[i];
    }
  }
  return {.sql = std::move(sql), .type = std::move(type)};
}

Value Fill(Type type, std::string_view pattern, const Values& operands) {
  std::vector<std::size_t> uses(operands.size());
  bool binds = false;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (const auto n = OperandAt(pattern, i)) binds |= WorthBinding(operands.at(*n), ++uses.at(*n));
  }
  if (!binds) return Splice(std::move(type), pattern, operands);
  Values used = operands;
  for (std::size_t n = 0; n < used.size(); ++n) {
    if (uses[n] == 0) used[n] = Verbatim("");
    used[n].display_scale.clear();
  }
  return Bind(used, [&](const Values& names) { return Splice(type, pattern, names); });
}

Value Let(const Values& values, std::size_t uses, const std::function<Value(const Values&)>& body) {
  const bool binds =
      std::ranges::any_of(values, [&](const Value& value) { return WorthBinding(value, uses); });
  return binds ? Bind(values, body) : body(values);
}

Value Each(const Value& array, const std::function<Value(const Value&)>& body) {
  const LambdaVariable variable;
  const Value made = body({.sql = variable.name(), .type = array.type.Element()});
  Require(made.display_scale.empty(), "an element has no display scale");
  if (made.sql == variable.name()) return {.sql = array.sql, .type = made.type.Array()};
  return Splice(made.type.Array(), "list_transform($1, lambda $2: $3)",
                {array, Verbatim(variable.name()), made});
}

Value Each(const Value& array, const Values& others,
           const std::function<Value(const Value&, const Values&)>& body) {
  const auto each = [&](const Values& all) {
    return Each(all.back(),
                [&](const Value& element) { return body(element, {all.begin(), all.end() - 1}); });
  };
  Values all = others;
  all.push_back(array);
  // In a lambda, DuckDB refuses a subquery, a window and a column of an outer query.
  return std::ranges::all_of(others, &Value::IsConstant) ? each(all) : Bind(all, each);
}

Value ArrayOf(const Type& element, Values elements) {
  const Type type = element.Array();
  return {.sql = Str("CAST([{}] AS {})", JoinSql(elements), DuckDbName(type)),
          .type = type,
          .parts = std::move(elements)};
}

Value RecordOf(Values fields, const std::vector<std::string>& names) {
  if (fields.empty()) Refuse("a row without fields");
  Values items;
  std::vector<Field> types;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    items.push_back({.sql = Str("f{} := {}", i + 1, fields[i].sql)});
    types.push_back({i < names.size() ? names[i] : Str("f{}", i + 1), fields[i].type});
  }
  Type type = Type::Record(std::move(types));
  int count = 0;
  RequireSmallType(type, 0, count);
  return {.sql = Str("struct_pack({})", JoinSql(items)),
          .type = std::move(type),
          .parts = std::move(fields)};
}

Value FieldOf(const Value& record, std::size_t index) {
  if (record.parts) return record.parts->at(index);
  return {.sql = Str("struct_extract({}, 'f{}')", record.sql, index + 1),
          .type = record.type.fields->at(index).type};
}

std::string JoinSql(const Values& values, std::string_view separator) {
  std::string sql;
  for (const Value& value : values) {
    if (&value != values.data()) sql += separator;
    sql += value.sql;
    CheckSize(sql.size());
  }
  return sql;
}

}  // namespace lakekey::sql::postgres
