// The conversions of boolean, the string types, bytea, uuid, json and jsonb.

#include "sql/postgres/functions/text_functions.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "sql/postgres/texts/bytes.h"
#include "sql/postgres/texts/characters.h"
#include "sql/postgres/texts/json.h"
#include "sql/postgres/texts/json_path.h"
#include "sql/postgres/texts/runtime.h"
#include "sql/postgres/texts/strings.h"

namespace lakekey::sql::postgres {
namespace {

Value ByteaConstant(std::string_view bytes) {
  std::string escaped;
  for (const unsigned char byte : bytes) escaped += Str("\\x{:02X}", byte);
  return {.sql = Str("CAST('{}' AS BLOB)", escaped),
          .type = Kind::kBytea,
          .literal = "\\x" + HexDigits(bytes)};
}

// Each literal, but for a jsonpath, is the text that the type's output gives.
Value TextFamilyInput(std::string_view text, const Type& type, Environment& /*environment*/) {
  switch (type.kind) {
    case Kind::kBool:
      return BoolValue(ReadBool(text));
    case Kind::kName:
      return TextValue(std::string(ClipName(text)), type);
    case Kind::kBytea:
      return ByteaConstant(ReadBytea(text).bytes);
    case Kind::kUuid: {
      const std::string uuid = ReadUuid(text);
      return {.sql = Str("CAST('{}' AS UUID)", uuid), .type = type, .literal = uuid};
    }
    case Kind::kJsonb:
      return TextValue(json::ToJsonb(text), type);
    case Kind::kJsonPath:
      json::ParsePath(text);
      return TextValue(std::string(text), type);
    case Kind::kJson:
      json::Parse(text, 0, json::Escapes::kAny);
      [[fallthrough]];
    default:
      return TextValue(std::string(text), type);
  }
}

Value TextFamilyFromText(const Value& text, const Type& type, Environment& environment) {
  if (text.literal) return TextFamilyInput(*text.literal, type, environment);
  if (type.Is(Kind::kText, Kind::kBpchar)) return Relabel(text, type);
  if (type.Is(Kind::kUuid)) return Splice(type, "CAST(pg_uuid_in($1) AS UUID)", {text});
  return Splice(type, Str("pg_{}_in($1)", type.info().name), {text});
}

// Postgres prints a jsonpath in a form of its own.
std::string TextFamilyForClient(const Value& value, Environment& /*environment*/) {
  if (value.type.Is(Kind::kJsonPath)) Refuse("the text of a jsonpath");
  return value.sql;
}

Value TextFamilyToText(const Value& value, Environment& environment) {
  TextFamilyForClient(value, environment);
  if (value.literal) return TextValue(*value.literal);
  switch (value.type.kind) {
    case Kind::kBool:
      return Splice(Kind::kText, "left(CAST($1 AS VARCHAR), 1)", {value});
    case Kind::kBytea:
      return Splice(Kind::kText, "('\\x' || lower(hex($1)))", {value});
    case Kind::kUuid:
      return Splice(Kind::kText, "CAST($1 AS VARCHAR)", {value});
    default:
      return Relabel(value, Kind::kText);
  }
}

Value WithoutPadding(const Value& bpchar) {
  if (!bpchar.literal) return Splice(Kind::kText, "rtrim($1, ' ')", {bpchar});
  return TextValue(bpchar.literal->substr(0, bpchar.literal->find_last_not_of(' ') + 1));
}

Value TextFamilyCast(const Value& value, Kind to, Environment& environment) {
  const Type& from = value.type;
  const Type target = to;
  if (from.Is(Kind::kBpchar)) return TextFamilyFromText(WithoutPadding(value), to, environment);
  if (from.IsString() || from.Is(Kind::kJson)) return TextFamilyFromText(value, to, environment);
  if (to == Kind::kJson) return Relabel(value, to);
  if (from.Is(Kind::kJsonb)) {
    const Value text =
        Splice(Kind::kText, "pg_jsonb_scalar($1, $2)", {value, TextValue(Spelling(to))});
    return Cast(to == Kind::kBool ? text : Cast(text, Kind::kNumeric, environment), to,
                environment);
  }
  if (from.Is(Kind::kBytea)) {
    return Splice(to,
                  Str("CAST(pg_bytea_to_int($1, {}) AS {})", target.info().bytes, DuckDbName(to)),
                  {value});
  }
  if (to == Kind::kBytea)
    return Splice(to, Str("pg_int_to_bytea($1, {})", from.info().bytes), {value});
  return Splice(to, Str("CAST($1 AS {})", DuckDbName(to)), {value});  // To or from boolean.
}

Value TextFamilyFit(const Value& value, std::int32_t modifier, Environment& /*environment*/) {
  const Type type = value.type.WithModifier(modifier);
  const std::int32_t length = modifier - 4;
  const bool pads = type.Is(Kind::kBpchar);
  if (!value.literal) {
    return Splice(type, pads ? "pg_bpchar($1, $2)" : "left($1, $2)", {value, IntValue(length)});
  }
  return TextValue(pads ? FitBpchar(*value.literal, length)
                        : std::string(FirstCharacters(*value.literal, length)),
                   type);
}

std::string TextFamilyKey(const Value& value) {
  if (value.type.Is(Kind::kBpchar)) return WithoutPadding(value).sql;
  return value.type.Is(Kind::kJsonb) ? Str("pg_jsonb_key({})", value.sql) : value.sql;
}

// A varchar compares as char(n) does beside one, and a name is never cut to meet a text.
void TextFamilyAlign(Values& operands, Environment& environment) {
  const auto has = [&](Kind kind) {
    return std::ranges::any_of(operands, [&](const Value& value) { return value.type.Is(kind); });
  };
  Type common = CommonType(operands, "a comparison");
  if (has(Kind::kText) || (has(Kind::kName) && (has(Kind::kVarchar) || has(Kind::kBpchar)))) {
    common = Kind::kText;
  } else if (has(Kind::kBpchar)) {
    common = Kind::kBpchar;
  }
  for (Value& operand : operands) operand = Cast(operand, common.WithModifier(-1), environment);
}

}  // namespace

const Conversions& TextConversions() {
  static constexpr Conversions kConversions{.input = TextFamilyInput,
                                            .from_text = TextFamilyFromText,
                                            .to_text = TextFamilyToText,
                                            .cast = TextFamilyCast,
                                            .fit = TextFamilyFit,
                                            .key = TextFamilyKey,
                                            .align = TextFamilyAlign,
                                            .for_client = TextFamilyForClient};
  return kConversions;
}

FunctionTables TextFunctions() {
  return {StringFunctions(), PatternFunctions(), ArrayFunctions(), JsonFunctions()};
}

RuntimeTables TextRuntime() {
  return {StringRuntime(), QuotingRuntime(), BytesRuntime(), LikeRuntime(),    RegexRuntime(),
          ArrayRuntime(),  JsonRuntime(),    JsonbRuntime(), JsonPathRuntime()};
}

}  // namespace lakekey::sql::postgres
