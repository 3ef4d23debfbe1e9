#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/lexer.h"
#include "sql/postgres/analyzer/analyzer.h"

namespace lakekey::sql::postgres {

void ThrowAt(std::size_t offset, const char* code, const std::string& message, std::string hint) {
  throw PgError(PgError(code, message, std::move(hint)).At(offset));
}

const char* ClauseName(Clause clause) {
  constexpr std::array kNames = {
      "SELECT", "HAVING", "GROUP BY", "WHERE", "JOIN conditions", "functions in FROM",
      "VALUES", "LIMIT"};
  return kNames[static_cast<std::size_t>(clause)];
}

const std::vector<Field>& FieldsOf(const Type& type) {
  if (type.Is(Kind::kRecord) && type.fields) return *type.fields;
  throw PgError(PgError::kWrongObject, Str("type {} is not composite", Spelling(type)));
}

Value Analyzer::Analyze(const Expr& expr, bool is_filter) try {
  // A star's fields and a named window translate an operand more than once.
  constexpr std::size_t kBytesOfStep = 32;
  if (expr.form != Form::kResolved && ++steps_ > max_bytes_ / kBytesOfStep) ThrowTooLong();
  // A literal stands for a group's key only where it is a whole item of the select list.
  const Expr& uncast =
      expr.form == Form::kCast && expr.args[0].form == Form::kString ? expr.args[0] : expr;
  if (level_->SeesGroups() && uncast.form > Form::kParameter) {
    if (const GroupKey* key = FindGroupKey(expr); key != nullptr && !key->value.IsConstant()) {
      ++level_->references;
      return key->value;
    }
  }
  Value value = Dispatch(expr, is_filter);
  if (value.sql.size() + value.display_scale.size() > max_bytes_) ThrowTooLong();
  return value;
} catch (PgError& error) {
  error.At(expr.offset);
  throw;
}

void Analyzer::ThrowTooLong() {
  throw PgError(PgError::kTooComplex, "the translation of this expression is too long",
                "compute its inner parts in a subquery or a WITH clause");
}

Value Analyzer::Dispatch(const Expr& expr, bool is_filter) {
  using enum Form;
  switch (expr.form) {
    case kNull:
      return Null(Kind::kUnknown);
    case kBool:
      return BoolValue(expr.text == "t");
    case kNumber:
      return AnalyzeNumber(expr);
    case kString:
      return TextValue(expr.text, Kind::kUnknown);
    case kParameter:
      return AnalyzeParameter(expr);
    case kName:
    case kStar:
    case kResolved:
      return AnalyzeName(expr);
    case kField:
      return AnalyzeField(expr);
    case kAllFields:
      return Analyze(expr.args[0]);
    case kSubscript:
    case kSlice:
      return AnalyzeSubscript(expr);
    case kCall:
      return AnalyzeCall(expr);
    case kOperator:
      return AnalyzeOperator(expr);
    case kCast:
      return AnalyzeCast(expr);
    case kCollate:
      return AnalyzeCollate(expr);
    case kAnd:
    case kOr:
    case kNot:
    case kIs:
      return AnalyzeLogic(expr, is_filter);
    case kIsNull:
      return AnalyzeIsNull(expr);
    case kIsDistinct:
      return AnalyzeIsDistinct(expr);
    case kBetween:
      return AnalyzeBetween(expr);
    case kIn:
      return AnalyzeIn(expr);
    case kAny:
    case kAll:
      return AnalyzeQuantified(expr, is_filter ? std::optional(true) : std::nullopt);
    case kSubquery:
    case kExists:
    case kArrayOfQuery:
      return AnalyzeSubquery(expr);
    case kArray:
      return AnalyzeArray(expr, std::nullopt);
    case kRow:
      return RowValue(AnalyzeAll(expr.args));
    case kCase:
    case kSimpleCase:
      return AnalyzeCase(expr);
    case kCoalesce:
      return AnalyzeCoalesce(expr);
    case kNullIf:
      return AnalyzeNullIf(expr);
    case kExtreme:
      return AnalyzeExtreme(expr);
    default:
      return AnalyzeGrouping(expr);
  }
}

// In a row, a star stands for its columns.
Values Analyzer::AnalyzeAll(const std::vector<Expr>& exprs) {
  Values values;
  for (const Expr& expr : exprs) {
    if (expr.form == Form::kStar) {
      std::vector<Target> targets;
      ExpandStar(expr, targets);
      for (const Target& target : targets) values.push_back(Analyze(target.expr));
    } else if (expr.form == Form::kAllFields) {
      const Value record = Analyze(expr.args[0]);
      for (std::size_t i = 0; i < FieldsOf(record.type).size(); ++i)
        values.push_back(FieldOf(record, i));
    } else {
      values.push_back(Analyze(expr));
    }
    RequireFewColumns(values.size());
  }
  return values;
}

Values Analyzer::Arguments(const std::vector<Expr>& exprs) {
  return Map(exprs, [&](const Expr& expr) { return Analyze(expr); });
}

Value Analyzer::RowValue(Values fields) {
  for (Value& field : fields) {
    field = field.type.Is(Kind::kUnknown) ? Cast(field, Kind::kText, environment_)
                                          : SelfContained(field, environment_);
  }
  return RecordOf(std::move(fields));
}

Value Analyzer::Condition(const Expr& expr, std::string_view construct, bool is_filter) try {
  return Coerce(Analyze(expr, is_filter), Kind::kBool, CastContext::kAssignment, construct);
} catch (PgError& error) {
  error.At(expr.offset);
  throw;
}

Value Analyzer::Coerce(const Value& value, const Type& type, CastContext context,
                       std::string_view construct) {
  if (!CanCast(value.type, type, context)) {
    throw PgError(PgError::kTypeMismatch, Str("argument of {} must be type {}, not type {}",
                                              construct, Spelling(type), Spelling(value.type)));
  }
  return Cast(value, type, environment_);
}

Value Analyzer::AnalyzeNumber(const Expr& expr) {
  std::string digits = expr.text;
  const std::size_t start = digits.starts_with('-') ? 1 : 0;
  const char letter = digits.size() > start + 2 && digits[start] == '0' ? digits[start + 1] : '0';
  const int base = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
  if (base != 10) digits.erase(start, 2);
  std::int64_t number = 0;
  const char* end = digits.data() + digits.size();
  const auto parsed = std::from_chars(digits.data(), end, number, base);
  if (parsed.ec != std::errc() || parsed.ptr != end) {
    return Input(expr.text, Kind::kNumeric, environment_);
  }
  return IntValue(number, std::in_range<std::int32_t>(number) ? Kind::kInt4 : Kind::kInt8);
}

Value Analyzer::AnalyzeParameter(const Expr& expr) {
  const auto number = ParseWhole<std::uint16_t>(expr.text);
  if (number.value_or(0) == 0) throw PgError("42P02", Str("there is no parameter ${}", expr.text));
  std::vector<Parameter>& parameters = environment_.parameters;
  parameters.resize(std::max<std::size_t>(parameters.size(), *number));
  const Parameter& parameter = parameters[*number - 1];
  Value value = parameter.text ? TextValue(*parameter.text, Kind::kUnknown) : Null(Kind::kUnknown);
  if (!parameter.type.Is(Kind::kUnknown)) return Cast(value, parameter.type, environment_);
  value.parameter = *number;
  return value;
}

Value Analyzer::AnalyzeCast(const Expr& expr) {
  const Expr& operand = expr.args[0];
  if (operand.form == Form::kArray && expr.type.is_array) return AnalyzeArray(operand, expr.type);
  const Value value = Analyze(operand);
  const auto cast = [&](const Values& one) { return Cast(one[0], expr.type, environment_); };
  if (!value.type.Is(Kind::kUnknown)) return Lenient({value}, cast);
  try {
    return cast({value});
  } catch (PgError& error) {
    error.At(operand.offset);
    throw;
  }
}

Value Analyzer::AnalyzeCollate(const Expr& expr) {
  Value value = Analyze(expr.args[0]);
  if (!value.type.Is(Kind::kUnknown) && !value.type.Element().IsString()) {
    throw PgError(PgError::kTypeMismatch,
                  Str("collations are not supported by type {}", Spelling(value.type)));
  }
  if (!Contains(std::array{"default", "C", "POSIX", "ucs_basic"}, expr.text)) {
    Refuse(Str("the collation \"{}\"", expr.text), "text sorts by its bytes, as under \"C\"");
  }
  return value;
}

Value Analyzer::AnalyzeField(const Expr& expr) {
  // Of a table's row, it is just the column.
  if (expr.args[0].form == Form::kName) {
    const Range* row = Lookup(expr.args[0]).row;
    if (row != nullptr && !row->is_scalar) {
      return AnalyzeName(
          {.form = Form::kName, .offset = expr.offset, .names = {row->name, expr.text}});
    }
  }
  const Value record = Analyze(expr.args[0]);
  const std::vector<Field>& fields = FieldsOf(record.type);
  const auto found = std::ranges::find(fields, expr.text, &Field::name);
  if (found == fields.end()) {
    throw PgError(PgError::kUndefinedColumn,
                  Str("could not identify column \"{}\" in record data type", expr.text));
  }
  if (std::ranges::count(fields, expr.text, &Field::name) > 1) {
    throw PgError("42702", Str("column reference \"{}\" is ambiguous", expr.text));
  }
  return FieldOf(record, found - fields.begin());
}

Value Analyzer::AnalyzeSubscript(const Expr& expr) {
  Values args = Arguments(expr.args);
  const Type type = args[0].type;
  const bool is_slice = expr.form == Form::kSlice;
  if (type.Is(Kind::kJsonb) && !is_slice) return Apply("[]", std::move(args), environment_);
  if (!type.HasElements()) {
    throw PgError(PgError::kTypeMismatch, Str("cannot subscript type {}", Spelling(type)));
  }
  for (std::size_t i = 1; i < args.size(); ++i) {
    args[i] = Coerce(args[i], Kind::kInt4, CastContext::kAssignment, "a subscript");
    if (type.FirstIndex() == 1) continue;
    args[i] = Fill(Kind::kInt4, "CASE WHEN $1 = 2147483647 THEN $1 ELSE $1 + 1 END", {args[i]});
  }
  args[0].type = type.Element().Array();
  Value element = Apply(is_slice ? "[:]" : "[]", std::move(args), environment_);
  element.type.modifier = type.modifier;
  return element;
}

// A cast around ARRAY[...] applies to each element.
Value Analyzer::AnalyzeArray(const Expr& expr, const std::optional<Type>& type) {
  Values elements = Arguments(expr.args);
  if (elements.empty()) {
    if (!type)
      throw PgError("42P18", "cannot determine type of empty array", "write ARRAY[]::integer[]");
    return ArrayOf(type->Element(), {});
  }
  for (Value& element : elements) {
    if (element.type.is_array) Refuse("an array of more than one dimension");
    if (type) element = Cast(element, type->Element(), environment_);
  }
  UnifySelfContained(elements, "ARRAY", environment_);
  const Type element = elements[0].type;
  return ArrayOf(element, std::move(elements));
}

std::size_t Analyzer::References() const {
  std::size_t count = 0;
  for (const Level* level = level_; level != nullptr; level = level->outer) {
    count += level->references + level->aggregates.size();
  }
  return count;
}

Value Analyzer::Lenient(Values operands, const std::function<Value(const Values&)>& make) {
  try {
    return make(operands);
  } catch (const PgError& error) {
    if (!is_lenient_ || !std::string_view(error.code()).starts_with("22")) throw;
    for (Value& operand : operands) {
      if (operand.literal && !operand.type.Is(Kind::kUnknown)) operand = Null(operand.type);
    }
    const Type type = make(operands).type;
    return Splice(type, "CAST($1 AS $2)", {Raise(error), Verbatim(DuckDbName(type))});
  }
}

}  // namespace lakekey::sql::postgres
