// The input, output and casts of the types that only the catalog has.

#include <string>

#include "apps/server/pgwire/catalog/names.h"
#include "apps/server/pgwire/catalog/pg_catalog.h"
#include "base/error.h"
#include "base/text.h"
#include "sql/postgres/casts.h"
#include "sql/postgres/runtime/system_types.h"

namespace lakekey::serve {
namespace {

using sql::postgres::Environment;
using sql::postgres::Fill;
using sql::postgres::IntValue;
using sql::postgres::Kind;
using sql::postgres::Refuse;
using sql::postgres::Relabel;
using sql::postgres::TextValue;
using sql::postgres::Type;
using sql::postgres::Value;

// Whether its values are names that LakeObjects knows.
bool NamesObjects(Kind kind) {
  return kind == Kind::kRegClass || kind == Kind::kRegNamespace || kind == Kind::kRegRole ||
         kind == Kind::kRegProc;
}

bool IsPlainNumber(Kind kind) {
  return kind == Kind::kOid || kind == Kind::kXid || kind == Kind::kCid;
}

Value KindOperand(Kind kind) { return IntValue(static_cast<int>(kind)); }

Value VectorInput(std::string_view text, const Type& type, Environment& environment) {
  sql::postgres::Values elements;
  for (const std::string& item : SplitList(ReplaceAll(std::string(Trim(text)), " ", ","))) {
    if (!item.empty()) elements.push_back(Input(item, type.Element(), environment));
  }
  return {.sql = ArrayOf(type.Element(), std::move(elements)).sql,
          .type = type,
          .literal = std::string(text)};
}

Value SystemInput(std::string_view text, const Type& type, Environment& environment) {
  const Kind kind = type.kind;
  if (kind == Kind::kChar) return TextValue(sql::postgres::ReadSingleByte(text), kind);
  if (IsPlainNumber(kind)) return IntValue(sql::postgres::ReadOid(text), kind);
  if (kind == Kind::kRegType) return IntValue(sql::postgres::ReadRegType(text), kind);
  if (type.HasElements()) return VectorInput(text, type, environment);
  if (kind == Kind::kVoid) return TextValue("", kind);
  if (!NamesObjects(kind)) Refuse(Str("a value of type {}", Spelling(type)));
  LakeObjects& objects = PgCatalog::ObjectsFor(environment);
  return IntValue(ReadObject(objects, kind, text, false).value_or(0), kind);
}

Value SystemFromText(const Value& text, const Type& type, Environment& environment) {
  if (type.Is(Kind::kChar)) return Fill(type, "pg_byte_input($1)", {text});
  if (IsPlainNumber(type.kind)) return Fill(type, "pg_oid_input($1)", {text});
  if (type.Is(Kind::kRegType)) return Fill(type, "pg_regtype_input($1)", {text});
  if (!NamesObjects(type.kind)) Refuse(Str("a cast of text to {}", Spelling(type)));
  environment.uses_catalog = true;
  return Fill(type, "catalog_object($1, $2, false)", {KindOperand(type.kind), text});
}

Value SystemToText(const Value& value, Environment& environment) {
  const Kind kind = value.type.kind;
  if (value.type.info().in_duckdb == "VARCHAR") return Relabel(value, Kind::kText);
  if (IsPlainNumber(kind)) return Fill(Kind::kText, "CAST($1 AS VARCHAR)", {value});
  if (value.type.HasElements()) {
    // DuckDB's array_to_string is an aggregate in a subquery, which cannot stand everywhere.
    return Fill(Kind::kText, "translate(CAST($1 AS VARCHAR), '[],', '')", {value});
  }
  const auto number =
      value.literal ? sql::postgres::ReadNumberedObject(*value.literal) : std::nullopt;
  if (kind == Kind::kRegType) {
    return number ? TextValue(sql::postgres::RegTypeText(*number))
                  : Fill(Kind::kText, "pg_regtype_text($1)", {value});
  }
  if (!NamesObjects(kind)) Refuse(Str("the text of a {}", Spelling(value.type)));
  if (number) return TextValue(ObjectText(PgCatalog::ObjectsFor(environment), kind, *number));
  environment.uses_catalog = true;
  return Fill(Kind::kText, "catalog_object_text($1, $2)", {KindOperand(kind), value});
}

Value IntegerAsOid(const Value& value, Kind to) {
  const bool is_wide = value.type.Is(Kind::kInt8);
  if (value.literal) {
    const std::int64_t number = std::stoll(*value.literal);
    return IntValue(is_wide ? sql::postgres::CheckOid(number) : static_cast<std::uint32_t>(number),
                    to);
  }
  return Fill(to, is_wide ? "pg_oid_check($1)" : "(CAST($1 AS BIGINT) & 4294967295)", {value});
}

Value SystemCast(const Value& value, Kind to, Environment& environment) {
  const Type& from = value.type;
  if (Type(to).IsString()) {
    if (from.Is(Kind::kInet)) Refuse("a cast of inet to text");
    return Cast(SystemToText(value, environment), to, environment);
  }
  if (from.IsString()) {
    const Value text = Cast(value, Kind::kText, environment);
    // Unlike the type's input, this cast takes digits for a table's name.
    if (to == Kind::kRegClass && text.literal && sql::postgres::ReadNumberedObject(*text.literal)) {
      return SystemInput(Quote(*text.literal, '"'), to, environment);
    }
    return text.literal ? SystemInput(*text.literal, to, environment)
                        : SystemFromText(text, to, environment);
  }
  if (to == Kind::kChar) return Fill(to, "pg_byte_with_code($1)", {value});
  if (from.Is(Kind::kChar)) return Fill(to, "ascii($1)", {value});
  if (from.IsInteger()) return IntegerAsOid(value, to);
  if (to != Kind::kInt4) return Relabel(value, to);
  return Fill(to, "CAST(xor($1, 2147483648) - 2147483648 AS INTEGER)", {value});
}

}  // namespace

const sql::postgres::Conversions& PgCatalog::Types() const {
  static constexpr sql::postgres::Conversions kConversions = {.input = SystemInput,
                                                              .from_text = SystemFromText,
                                                              .to_text = SystemToText,
                                                              .cast = SystemCast};
  return kConversions;
}

}  // namespace lakekey::serve
