#include "apps/server/pgwire/nested_columns.h"

#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "base/error.h"
#include "sql/postgres/casts.h"
#include "types/text/json.h"
#include "types/type_facts.h"

// DuckDB's own to_json rounds decimals, and writes NaN as no JSON reader takes it.
namespace lakekey::serve {
namespace {

namespace pg = sql::postgres;

// For a value that is neither nested nor a decimal that DuckDB holds.
const char* JsonbPatternOf(const arrow::DataType& type) {
  using enum arrow::Type::type;
  if (type.id() == BOOL || arrow::is_integer(type.id())) return "CAST($1 AS VARCHAR)";
  if (arrow::is_decimal(type.id())) return "pg_jsonb_in(CAST($1 AS VARCHAR))";
  if (arrow::is_floating(type.id())) return "pg_jsonb_in(pg_json_number(pg_jsonl_text($1)))";
  if (types::IsBytes(type)) return "pg_json_string(to_base64($1))";
  if (types::IsZoned(type) || type.id() == DATE32 || type.id() == DATE64) {
    return "pg_json_string(pg_jsonl_text($1))";
  }
  if (type.id() == TIMESTAMP) return "pg_json_string(pg_jsonl_text(CAST($1 AS TIMESTAMP)))";
  if (arrow::is_time(type.id())) return "pg_json_string(pg_jsonl_text(CAST($1 AS TIME)))";
  if (arrow::is_union(type.id())) return "pg_jsonb_in(CAST(to_json($1) AS VARCHAR))";
  return "pg_json_string(CAST($1 AS VARCHAR))";
}

}  // namespace

pg::Value NestedAsJsonb(const arrow::Field& field, const std::string& sql,
                        pg::Environment& environment) {
  const arrow::DataType& type = *field.type();
  const auto make = [&](const char* pattern, const pg::Value& made = {}) {
    return pg::Splice(pg::Kind::kJsonb, pattern, {{sql}, made});
  };
  const auto member = [&](const arrow::DataType& parent, const std::string& of, int index) {
    return NestedAsJsonb(*parent.field(index), Str("struct_extract_at({}, {})", of, index + 1),
                         environment);
  };
  const pg::Type list = pg::Type(pg::Kind::kJsonb).Array();
  if (types::IsMarkedAsJson(field) || types::IsExtension(type, "arrow.json")) {
    return make("pg_jsonb_in(CAST($1 AS VARCHAR))");
  }
  if (type.id() == arrow::Type::DICTIONARY) {
    const auto& values = static_cast<const arrow::DictionaryType&>(type).value_type();
    return NestedAsJsonb(*field.WithType(values), sql, environment);
  }
  if (type.id() == arrow::Type::EXTENSION && !types::IsExtension(type, "arrow.uuid")) {
    const auto& storage = static_cast<const arrow::ExtensionType&>(type).storage_type();
    return NestedAsJsonb(*field.WithType(storage), sql, environment);
  }
  if (type.id() == arrow::Type::STRUCT) {
    pg::Values items;
    for (int i = 0; i < type.num_fields(); ++i) {
      items.push_back(pg::TextValue(type.field(i)->name()));
      items.push_back(member(type, sql, i));
    }
    return make("(CASE WHEN $1 IS NOT NULL THEN pg_jsonb_object($2) END)",
                pg::ArrayOf(pg::Kind::kText, items));
  }
  if (type.id() == arrow::Type::MAP) {
    const arrow::DataType& entry = *type.field(0)->type();
    return make("pg_jsonb_object(flatten($2))",
                pg::Each({Str("map_entries({})", sql), list}, [&](const pg::Value& one) {
                  return pg::Splice(pg::Kind::kText, "[pg_json_text($1), $2]",
                                    {member(entry, one.sql, 0), member(entry, one.sql, 1)});
                }));
  }
  if (types::IsList(type)) {
    return make("pg_json_array($2, ', ', '')", pg::Each({sql, list}, [&](const pg::Value& one) {
                  return NestedAsJsonb(*type.field(0), one.sql, environment);
                }));
  }
  if (type.id() == arrow::Type::DECIMAL128) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(type);
    return make("$2", pg::Output({sql, pg::Type::Decimal(decimal.precision(), decimal.scale())},
                                 environment));
  }
  return make(JsonbPatternOf(type));
}

}  // namespace lakekey::serve
