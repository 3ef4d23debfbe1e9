#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/ranges.h"
#include "sql/postgres/functions/text_functions.h"
#include "sql/postgres/time/routines.h"

namespace lakekey::sql::postgres {
namespace {

// How Postgres spaces a json object, which differs from function to function. A jsonb has one way.
struct JsonSpacing {
  const char* colon = ":";
  const char* comma = ",";
  const char* margin = "";
};

constexpr JsonSpacing kBuiltSpacing{" : ", ", "};
constexpr JsonSpacing kAggregatedSpacing{" : ", ", ", " "};

Kind JsonKindOf(const Call& call) {
  return Contains(call.name, "jsonb") ? Kind::kJsonb : Kind::kJson;
}

Value JsonArrayOf(Kind kind, const Value& elements, const char* comma, const char* line = "") {
  const bool is_jsonb = kind == Kind::kJsonb;
  return Splice(kind, "pg_json_array($1, $2, $3)",
                {elements, TextValue(is_jsonb ? ", " : comma), TextValue(is_jsonb ? "" : line)});
}

// `items` has each key's text and then its value's JSON.
Value JsonObjectOf(Kind kind, const Value& items, const JsonSpacing& spacing) {
  if (kind == Kind::kJsonb) return Splice(kind, "pg_jsonb_object($1)", {items});
  return Splice(
      kind, "pg_json_object($1, $2, $3, $4)",
      {items, TextValue(spacing.colon), TextValue(spacing.comma), TextValue(spacing.margin)});
}

Value ElementJsons(const Value& array, Kind kind, Environment& environment) {
  return Each(array, [&](const Value& element) { return ToJson(element, kind, environment); });
}

Value RecordToJson(const Value& record, Kind kind, const char* comma, Environment& environment) {
  if (record.is_null) return Null(kind);
  if (!record.type.fields) Refuse("JSON of a record without known fields");
  const auto& fields = *record.type.fields;
  const auto object = [&](const Value& row) {
    Values items;
    for (std::size_t i = 0; i < fields.size(); ++i) {
      items.push_back(TextValue(fields[i].name));
      items.push_back(ToJson(FieldOf(row, i), kind, environment));
    }
    return JsonObjectOf(kind, ArrayOf(Kind::kText, items), {.comma = comma});
  };
  if (record.parts) return object(record);
  return Let({record}, fields.size() + 1, [&](const Values& bound) {
    return Splice(kind, "(CASE WHEN $1 IS NOT NULL THEN $2 END)", {bound[0], object(bound[0])});
  });
}

Value ContainerToJson(const Value& value, Kind kind, const char* comma, Environment& environment) {
  return value.type.HasElements() ? JsonArrayOf(kind, ElementJsons(value, kind, environment), comma)
                                  : RecordToJson(value, kind, comma, environment);
}

bool IsJsonContainer(const Type& type) { return type.HasElements() || type.Is(Kind::kRecord); }

Value JsonKeyOf(const Value& key, Environment& environment) {
  if (IsJsonContainer(key.type) || key.type.Is(Kind::kJson, Kind::kJsonb)) {
    throw PgError(PgError::kBadValue, "key value must be scalar, not array, composite, or json");
  }
  if (key.type.Is(Kind::kUnknown)) return Cast(key, Kind::kText, environment);
  if (key.type.IsString()) return key;
  return Splice(Kind::kText, "pg_json_text($1)", {ToJson(key, Kind::kJson, environment)});
}

Value ValueToJson(Call& call) { return ToJson(call[0], JsonKindOf(call), call.environment); }

Value PrettyJson(Call& call) {
  if (!call[1].IsConstant()) Refuse(Str("{} with a computed second argument", call.name));
  if (call[1].is_null) return Null(Kind::kJson);
  return ContainerToJson(call[0], Kind::kJson, call[1].literal == "t" ? ",\n " : ",",
                         call.environment);
}

Value BuildJsonArray(Call& call) {
  const Kind kind = JsonKindOf(call);
  if (call.is_variadic)
    return JsonArrayOf(kind, ElementJsons(call[0], kind, call.environment), ", ");
  const auto convert = [&](const Value& arg) { return ToJson(arg, kind, call.environment); };
  return JsonArrayOf(kind, ArrayOf(kind, Map(call.args, convert)), ", ");
}

Value JsonMemberItems(const Call& call) {
  if (call.size() % 2 != 0) {
    throw PgError(PgError::kBadValue, "argument list must have even number of elements");
  }
  Values items;
  for (const Value& arg : call.args) {
    items.push_back(items.size() % 2 == 0 ? JsonKeyOf(arg, call.environment)
                                          : ToJson(arg, JsonKindOf(call), call.environment));
  }
  return ArrayOf(Kind::kText, items);
}

Value BuildJsonObject(Call& call) {
  return JsonObjectOf(JsonKindOf(call), JsonMemberItems(call), kBuiltSpacing);
}

Value JsonAgg(Call& call) {
  const Kind kind = JsonKindOf(call);
  const bool is_list = call[0].type.HasElements();
  // DuckDB has lists of lists, but a Type has not.
  const Value rows = Collected(call, is_list ? RecordOf({call[0]}) : call[0]);
  const Value elements = Each(rows, [&](const Value& row) {
    return ToJson(is_list ? FieldOf(row, 0) : row, kind, call.environment);
  });
  return JsonArrayOf(kind, elements, ", ", IsJsonContainer(call[0].type) ? "\n " : "");
}

Value JsonObjectAgg(Call& call) {
  if (call.is_distinct) Refuse(Str("{}(DISTINCT ...)", call.name));
  const Value pair = JsonMemberItems(call);
  const Value items =
      Splice(pair.type, "flatten($1)", {call.Aggregate(pair.type, "array_agg", {pair})});
  return JsonObjectOf(JsonKindOf(call), items, kAggregatedSpacing);
}

Value JsonExtractPath(Call& call) {
  const Value path =
      call.is_variadic ? call[1] : ArrayOf(Kind::kText, {call.args.begin() + 1, call.args.end()});
  return Apply(call.name.ends_with("_text") ? "#>>" : "#>", {call[0], path}, call.environment);
}

// The column of these is called value, not after the function.
Value JsonArrayElements(Call& call) {
  call.column_name = "value";
  const Values operands = {call[0], TextValue(call.name)};
  return call.name.ends_with("_text")
             ? Splice(Kind::kText, "pg_json_element_texts($1, $2)", operands)
             : Splice(call[0].type, "pg_json_elements($1, $2)", operands);
}

constexpr std::string_view kPathParameters =
    "target jsonb, path jsonpath, vars jsonb={}, silent bool=false";

constexpr auto kJsonFunctions = std::to_array<Function>({
    {"->", "json|jsonb, text", "$1", "pg_json_member($*)"},
    {"->", "json, int4", "json", "pg_json_element($*, false)"},
    {"->", "jsonb, int4", "jsonb", "pg_json_element($*, true)"},
    {"->>", "json|jsonb, text", "text", "pg_json_text(pg_json_member($*))"},
    {"->>", "json, int4", "text", "pg_json_text(pg_json_element($*, false))"},
    {"->>", "jsonb, int4", "text", "pg_json_text(pg_json_element($*, true))"},
    {"#>", "json|jsonb, text[]", "$1", "pg_json_path($*)"},
    {"#>>", "json|jsonb, text[]", "text", "pg_json_text(pg_json_path($*))"},
    {"[]", "jsonb, text|int4", "jsonb", "pg_json_path($1, [CAST($2 AS VARCHAR)])"},
    {"json_extract_path json_extract_path_text", "json, text...", JsonExtractPath, kTakesArray},
    {"jsonb_extract_path jsonb_extract_path_text", "jsonb, text...", JsonExtractPath, kTakesArray},

    {"json_typeof", "json", "text", "pg_json_typeof($1)"},
    {"jsonb_typeof", "jsonb", "text", "pg_json_typeof($1)"},
    {"json_array_length", "json", "int4", "CAST(len(pg_json_elements($1, '$0')) AS INTEGER)"},
    {"jsonb_array_length", "jsonb", "int4", "CAST(len(pg_json_elements($1, '$0')) AS INTEGER)"},
    {"json_array_elements json_array_elements_text", "json", JsonArrayElements, kSet},
    {"jsonb_array_elements jsonb_array_elements_text", "jsonb", JsonArrayElements, kSet},
    {"json_object_keys", "json", "text", "pg_json_keys($1, '$0')", kSet},
    {"jsonb_object_keys", "jsonb", "text", "pg_json_keys($1, '$0')", kSet},
    {"json_each", "json", "key text, value json", "pg_json_members($1, '$0')", kSet},
    {"jsonb_each", "jsonb", "key text, value jsonb", "pg_json_members($1, '$0')", kSet},
    {"json_each_text", "json", "key text, value text", "pg_json_members($1, '$0')", kSet},
    {"jsonb_each_text", "jsonb", "key text, value text", "pg_json_members($1, '$0')", kSet},

    {"@> jsonb_contains", "jsonb, jsonb", "bool", "pg_jsonb_contains($1, $2)"},
    {"<@ jsonb_contained", "jsonb, jsonb", "bool", "pg_jsonb_contains($2, $1)"},
    // JDBC takes ? for a parameter, so its users call these by name.
    {"? jsonb_exists", "jsonb, text", "bool", "pg_jsonb_exists($*)"},
    {"?| jsonb_exists_any", "jsonb, text[]", "bool", "pg_jsonb_exists($*, false)"},
    {"?& jsonb_exists_all", "jsonb, text[]", "bool", "pg_jsonb_exists($*, true)"},
    {"|| jsonb_concat", "jsonb, jsonb", "jsonb", "pg_jsonb_concat($*)"},
    {"-", "jsonb, text", "jsonb", "pg_jsonb_delete_name($*)"},
    {"-", "jsonb, text[]", "jsonb", "pg_jsonb_delete($*)"},
    {"-", "jsonb, int4", "jsonb", "pg_jsonb_delete_index($*)"},
    {"#-", "jsonb, text[]", "jsonb", "pg_jsonb_delete_path($*)"},
    {"jsonb_set", "jsonb_in jsonb, path text[], replacement jsonb, create_if_missing bool=true",
     "jsonb", "pg_$0($*)"},
    {"jsonb_set_lax",
     "jsonb_in jsonb, path text[], replacement jsonb, create_if_missing bool=true, "
     "null_value_treatment text=use_json_null",
     "jsonb", "pg_$0($*)"},
    {"jsonb_insert", "jsonb_in jsonb, path text[], replacement jsonb, insert_after bool=false",
     "jsonb", "pg_$0($*)"},
    {"json_strip_nulls", "target json, strip_in_arrays bool=false", "json", "pg_$0($*)"},
    {"jsonb_strip_nulls", "target jsonb, strip_in_arrays bool=false", "jsonb",
     "pg_jsonb_in(pg_json_strip_nulls($*))"},
    {"jsonb_pretty", "jsonb", "text", "pg_$0($1)"},

    {"to_json to_jsonb", "anyelement", ValueToJson},
    {"array_to_json", "anyarray, bool=false", PrettyJson},
    {"row_to_json", "record, bool=false", PrettyJson},
    {"json_build_array jsonb_build_array", "", BuildJsonArray},
    {"json_build_array jsonb_build_array", "any...", BuildJsonArray, kTakesArray},
    {"json_build_object jsonb_build_object", "", BuildJsonObject},
    {"json_build_object jsonb_build_object", "any...", BuildJsonObject},
    {"json_object", "text[]", "json", "pg_json_object_of_texts($*)"},
    {"json_object", "text[], text[]", "json", "pg_json_object_of_texts($*)"},
    {"jsonb_object", "text[]", "jsonb", "pg_jsonb_in(pg_json_object_of_texts($*))"},
    {"jsonb_object", "text[], text[]", "jsonb", "pg_jsonb_in(pg_json_object_of_texts($*))"},
    {"json_agg jsonb_agg", "anyelement", JsonAgg, kAggregate},
    {"json_object_agg jsonb_object_agg", "any, any", JsonObjectAgg, kAggregate},

    {"@?", "jsonb, jsonpath", "bool", "pg_jsonb_path_exists($*, '{}', true)"},
    {"@@", "jsonb, jsonpath", "bool", "pg_jsonb_path_match($*, '{}', true)"},
    {"jsonb_path_exists jsonb_path_match", kPathParameters, "bool", "pg_$0($*)"},
    {"jsonb_path_query", kPathParameters, "jsonb", "pg_$0($*)", kSet},
    {"jsonb_path_query_first", kPathParameters, "jsonb",
     "list_extract(pg_jsonb_path_query($*), 1)"},
    {"jsonb_path_query_array", kPathParameters, "jsonb",
     "pg_json_array(pg_jsonb_path_query($*), ', ', '')"},
});

}  // namespace

Value ToJson(const Value& value, Kind kind, Environment& environment) {
  const Type& type = value.type;
  if (value.is_null) return Null(kind);
  if (IsJsonContainer(type)) return ContainerToJson(value, kind, ",", environment);
  if (type.Is(Kind::kJson, Kind::kJsonb)) return Cast(value, kind, environment);
  if (type.Is(Kind::kBool) || type.IsInteger()) return Splice(kind, "CAST($1 AS VARCHAR)", {value});
  if (type.Is(Kind::kTimestamp, Kind::kTimestampTz)) {
    return Splice(kind, "pg_json_string($1)", {times::JsonText(value, environment)});
  }
  const Value text = Output(value, environment);
  if (type.IsDecimal()) return {text.sql, kind};
  if (type.Is(Kind::kNumeric, Kind::kFloat8)) {
    return Cast(Splice(Kind::kJson, "pg_json_number($1)", {text}), kind, environment);
  }
  return Splice(kind, "pg_json_string($1)", {text});
}

std::span<const Function> JsonFunctions() { return kJsonFunctions; }

}  // namespace lakekey::sql::postgres
