#include <algorithm>
#include <cstdint>
#include <string>

#include "base/error.h"
#include "base/text.h"
#include "sql/postgres/numbers/number_text.h"
#include "sql/postgres/numbers/runtime.h"
#include "sql/postgres/numbers/values.h"

namespace lakekey::sql::postgres {
namespace {

int BitsOf(const Type& type) { return 8 * type.info().bytes; }

template <typename Float>
Value FloatConstant(Float number) {
  const Type type = sizeof(Float) == 4 ? Kind::kFloat4 : Kind::kFloat8;
  const std::string text = FloatText(number);
  // The guard knows that a bare 0 adds nothing.
  return {.sql = Str("CAST({} AS {})", text == "0" ? text : Quote(text, '\''), DuckDbName(type)),
          .type = type,
          .literal = text};
}

Value NumberInput(std::string_view text, const Type& type, Environment& /*environment*/) {
  if (type.IsInteger()) return IntValue(ReadInteger(text, BitsOf(type)), type.kind);
  if (type.Is(Kind::kFloat4)) return FloatConstant(ReadFloat(text));
  if (type.Is(Kind::kFloat8)) return FloatConstant(ReadDouble(text));
  return NumericConstant(Numeric::Parse(text));
}

Value ToIntegerBy(std::string_view function, const Value& value, const Type& type) {
  const Value wide = CallRuntime(Kind::kInt8, function, {value, IntValue(BitsOf(type))});
  return type.Is(Kind::kInt8) ? wide : CastInDuckDb(wide, type.kind);
}

Value NumberFromText(const Value& text, const Type& type, Environment& /*environment*/) {
  if (type.IsInteger()) return ToIntegerBy("pg_int_cast_text", text, type);
  if (type.Is(Kind::kNumeric)) return CallRuntime(Kind::kNumeric, "pg_numeric_cast_text", {text});
  return CallRuntime(type.kind, Str("pg_float_cast_text{}", type.info().bytes), {text});
}

Value NumberToText(const Value& value, Environment& /*environment*/) {
  // A 0 stays a number under a cast, for the guard.
  if (value.literal == "0")
    return {.sql = "CAST(0 AS VARCHAR)", .type = Kind::kText, .literal = "0"};
  if (value.literal) return TextValue(*value.literal);
  if (value.type.IsInteger()) return CastInDuckDb(value, Kind::kText);
  if (value.type.IsFloat()) return CallRuntime(Kind::kText, "pg_float_text", {value});
  if (!value.type.IsDecimal()) return {.sql = value.sql, .type = Kind::kText};
  // DuckDB's own cast leaves out the 0 of 0.5 if the type has no whole digits.
  return CallRuntime(Kind::kText, "pg_numeric_cast_shown", {value, Verbatim(DisplayScale(value))});
}

Value CastConstant(const std::string& text, const Type& from, const Type& to) {
  if (from.IsFloat()) {
    const double number = from.Is(Kind::kFloat4) ? ReadFloat(text) : ReadDouble(text);
    if (to.IsInteger()) return IntValue(ToInteger(number, BitsOf(to)), to.kind);
    if (to.Is(Kind::kFloat4)) return FloatConstant(ToFloat(number));
    if (to.Is(Kind::kFloat8)) return FloatConstant(number);
    return NumericConstant(Numeric::FromFloat(number, from.Is(Kind::kFloat4) ? 6 : 15));
  }
  const Numeric number = Numeric::Parse(text);
  if (to.IsInteger()) return IntValue(number.ToInteger(BitsOf(to)), to.kind);
  if (to.Is(Kind::kFloat4)) return FloatConstant(ToFloat(number));
  if (to.Is(Kind::kFloat8)) return FloatConstant(ToDouble(number));
  return NumericConstant(number);
}

Value CastNumber(const Value& value, Kind kind, Environment& /*environment*/) {
  const Type& from = value.type;
  const Type to = kind;
  if (value.literal) return CastConstant(*value.literal, from, to);
  if (from.IsInteger()) {
    const int digits = from.Is(Kind::kInt2) ? 5 : from.Is(Kind::kInt4) ? 10 : 19;
    return CastInDuckDb(value, to.Is(Kind::kNumeric) ? Type::Decimal(digits, 0) : to);
  }
  if (from.IsFloat()) {
    if (to.IsInteger()) return ToIntegerBy("pg_int_cast_float", value, to);
    if (to.Is(Kind::kFloat8)) return CastInDuckDb(value, to);
    return CallRuntime(to, to.IsFloat() ? "pg_float_cast_double" : "pg_numeric_cast_float",
                       {value});
  }
  if (to.IsInteger()) return ToIntegerBy("pg_int_cast_numeric", ExactOperand(value), to);
  // With more digits, DuckDB may round twice.
  if (to.Is(Kind::kFloat8) && from.IsDecimal() && from.precision <= 15)
    return CastInDuckDb(value, to);
  return CallRuntime(to, Str("pg_float_cast_numeric{}", to.info().bytes), {ExactOperand(value)});
}

Value FitNumeric(const Value& value, std::int32_t modifier, Environment& /*environment*/) {
  const int precision = (modifier - 4) >> 16;
  const int scale = (((modifier - 4) & 0x7ff) ^ 0x400) - 0x400;
  const bool is_decimal = precision <= kMaxDecimalDigits && scale >= 0 && scale <= precision;
  if (value.literal) {
    Value constant = NumericConstant(Constrain(Numeric::Parse(*value.literal), precision, scale));
    return precision <= kMaxDecimalDigits ? constant : TextValue(*constant.literal, Kind::kNumeric);
  }
  // Text may be NaN, which fits every size.
  if (is_decimal && value.type.IsDecimal()) {
    // Where DuckDB's cast rounds, it takes 0.6 to be too large for a DECIMAL(3,3).
    const Value rounded = scale < value.type.scale
                              ? Splice(value.type, "round($1, $2)", {value, IntValue(scale)})
                              : value;
    return CastInDuckDb(rounded, Type::Decimal(precision, scale));
  }
  return CallRuntime(Kind::kNumeric, "pg_numeric_cast_size",
                     {ExactOperand(value), IntValue(precision), IntValue(scale)});
}

std::string NumberKey(const Value& value) {
  if (!value.type.Is(Kind::kNumeric) || value.type.IsDecimal()) return value.sql;
  return CallRuntime(Kind::kText, "pg_numeric_cast_key", {value}).sql;
}

}  // namespace

Value NumericConstant(const Numeric& number) {
  const std::string text = number.Text();
  const int digits = std::max(number.unscaled.Digits(), number.scale + 1);
  if (!number.is_finite() || digits > kMaxDecimalDigits) return TextValue(text, Kind::kNumeric);
  Value value{.sql = number.Sign() < 0 ? Str("({})", text) : text,
              .type = Type::Decimal(digits, number.scale),
              .literal = text};
  if (number.scale == 0) {
    value.bare = value.sql;
    value.sql = CastInDuckDb(value, value.type).sql;
  }
  return value;
}

Value ExactOperand(const Value& number) {
  const bool is_widened = !number.bare.empty() && number.type.scale == 0;
  return {
      .sql = is_widened ? number.bare : number.sql, .type = number.type, .literal = number.literal};
}

Value ShownOperand(const Value& number) {
  if (number.display_scale.empty()) return ExactOperand(number);
  return CallRuntime(Kind::kNumeric, "pg_numeric_cast_shown",
                     {number, Verbatim(number.display_scale)});
}

Value CallRuntime(const Type& result, std::string_view function, const Values& arguments) {
  return {.sql = Str("{}({})", function, JoinSql(arguments)), .type = result};
}

Value CastInDuckDb(const Value& value, const Type& type) {
  return Splice(type, "CAST($1 AS $2)", {value, Verbatim(DuckDbName(type))});
}

const Conversions& NumberConversions() {
  static constexpr Conversions kConversions = {.input = NumberInput,
                                               .from_text = NumberFromText,
                                               .to_text = NumberToText,
                                               .cast = CastNumber,
                                               .fit = FitNumeric,
                                               .key = NumberKey};
  return kConversions;
}

}  // namespace lakekey::sql::postgres
