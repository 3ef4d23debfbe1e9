#include <algorithm>
#include <array>

#include "base/text.h"
#include "sql/spark/functions.h"
#include "sql/spark/parser.h"

namespace lakekey::sql::spark {
namespace {

// Between the functions of this file, DuckDB's JSON values have the type STRING.

/// NULL for text that neither engine reads. Spark also reads single quotes and ignores what
/// follows the value, and DuckDB also reads trailing commas, so such text is an error.
Value Document(const Value& text) {
  constexpr std::string_view kPattern =
      R"(CASE WHEN json_valid($1) THEN CASE WHEN NOT regexp_matches($1, $3) THEN $1 )"
      R"(WHEN regexp_matches(regexp_replace($1, '"(?:[^"\\]|\\.)*"', '""', 'g'), $3) )"
      R"(THEN error($2 || $1) ELSE $1 END )"
      R"(WHEN regexp_matches($1, '(?s)^\s*[[{].*(''|[\x00-\x1F]|[]}]\s*[^]},\s])') )"
      R"(THEN error($2 || $1) END)";
  return Fill(Kind::kString, kPattern,
              {text, TextValue("JSON that is not standard is not supported: "),
               TextValue(R"((?i),\s*[]}]|nan|inf)")});
}

Value PathOf(const std::string& written) {
  std::string path = "$";
  std::string_view rest = written;
  bool valid = rest.starts_with('$');
  for (rest.remove_prefix(valid ? 1 : 0); valid && !rest.empty();) {
    const bool bracket = rest.starts_with('[');
    const std::size_t end = std::min(rest.find_first_of(bracket ? "]" : ".[", 1), rest.size());
    std::string_view step = rest.substr(1, end - 1);
    valid = (bracket ? end < rest.size() : rest.starts_with('.')) && !step.empty();
    rest.remove_prefix(std::min(end + (bracket ? 1 : 0), rest.size()));
    if (bracket && step.find_first_not_of("0123456789") == std::string_view::npos) {
      path += Str("[{}]", step);
      continue;
    }
    if (bracket) {
      valid = valid && step.size() > 2 && step.starts_with('\'') && step.ends_with('\'');
      if (valid) step = step.substr(1, step.size() - 2);
    }
    valid = valid && step.find_first_of("*\"\\'?") == std::string_view::npos && step[0] != ' ';
    path += Str(".\"{}\"", step);
  }
  if (!valid) Refuse(Str("the JSON path '{}'", written), "use steps such as $.a['b'][0]");
  return TextValue(path);
}

Value GetJsonObject(Call& call) {
  const Value path = PathOf(LiteralText(call[1], "a JSON path"));
  const Value found = Fill(Kind::kString, "json_extract($1, $2)", {Document(call[0]), path});
  return Once(found, [&](const Value& json) {
    // Spark prints a fraction as Java prints a double.
    const Value number = ToText(PlainCast(json, Kind::kDouble));
    return Splice(Kind::kString,
                  "CASE WHEN json_type($1) = 'DOUBLE' AND regexp_matches($1, '[.eE]') THEN $2 "
                  "WHEN json_type($1) IN ('OBJECT', 'ARRAY') AND regexp_matches($1, "
                  R"('[[:,]-?(\d{8,}\.|0\.000|[\d.]+e)|\\u') THEN )"
                  "error('get_json_object is not supported for the numbers or escapes in ' || $1) "
                  "WHEN json_type($1) = 'NULL' AND NOT $3 THEN 'null' "
                  "ELSE json_extract_string($1, '$') END",
                  {json, number, FlagValue(path.literal->ends_with('"'))});
  });
}

/// Where the JSON does not have the type, Spark drops the field or more. Here that is an error.
Value Typed(const Value& json, const Type& type) {
  return Once(json, [&](const Value& once) {
    const Value text = Fill(Kind::kString, "json_extract_string($1, '$')", {once});
    std::string_view kinds = "'VARCHAR'";
    Value value;
    if (type.kind == Kind::kStruct) {
      kinds = "'OBJECT'";
      std::vector<Value> fields;
      for (std::size_t i = 0; i < type.names.size(); ++i) {
        const Value path = PathOf(Str("$['{}']", type.names[i]));
        fields.push_back(
            Typed(Fill(Kind::kString, "json_extract($1, $2)", {once, path}), type.children[i]));
      }
      value = StructOf(type.names, fields);
      // Of a repeated key Spark takes the last value, and DuckDB the first.
      value =
          Splice(type,
                 "CASE WHEN list_unique(json_keys($1)) < len(json_keys($1)) THEN "
                 "error('from_json is not supported for the repeated key in ' || $1) ELSE $2 END",
                 {once, value});
    } else if (type.kind == Kind::kArray) {
      kinds = "'ARRAY'";
      value = Each(Fill(Type::Array(Kind::kString), "json_extract($1, '$[*]')", {once}),
                   [&](const Value& item) { return Typed(item, type.children[0]); });
    } else if (type.kind == Kind::kString) {
      kinds = "'VARCHAR', 'BIGINT', 'UBIGINT', 'BOOLEAN'";
      value = text;
    } else if (type.kind == Kind::kBoolean || type.integral() || type.floating()) {
      kinds = type.integral() ? "'BIGINT', 'UBIGINT'" : "'BIGINT', 'UBIGINT', 'DOUBLE'";
      if (type.kind == Kind::kBoolean) kinds = "'BOOLEAN'";
      value = PlainCast(text, type);
    } else if (type.kind == Kind::kDecimal && type.precision <= 15) {
      // DuckDB reads a fraction as a double, which keeps 15 digits.
      kinds = "'BIGINT', 'UBIGINT', 'DOUBLE', 'VARCHAR'";
      value = Cast(text, type);
    } else if (type.kind == Kind::kDate || type.kind == Kind::kTimestamp) {
      value = Cast(text, type);
    } else {
      Refuse(Str("from_json into {}", SparkName(type)), "use get_json_object and CAST");
    }
    return Splice(type,
                  Str("CASE WHEN json_type($1) IN ({}) THEN $2 WHEN json_type($1) <> 'NULL' "
                      "THEN error('from_json cannot read ' || $1 || $3) END",
                      kinds),
                  {once, value, TextValue(" as " + SparkName(type))});
  });
}

Value FromJson(Call& call) {
  const std::string schema(Trim(LiteralText(call[1], "a schema")));
  const std::string lower = Lower(schema);
  const bool whole =
      lower.starts_with("struct<") || lower.starts_with("array<") || lower.starts_with("map<");
  Type type;
  try {
    type = Parser::ReadAll(whole ? schema : Str("STRUCT<{}>", schema), &Parser::ReadType);
  } catch (const DialectError& error) {
    throw Error(error.kind(), Str("in this schema: {}", error.reason()), error.advice());
  }
  if (type.kind != Kind::kStruct) return Typed(Document(call[0]), type);
  // Text that is no JSON gives a struct of NULLs.
  const Value document = Fill(
      Kind::kString,
      R"(coalesce(nullif(json_extract($1, '$'), 'null'), CASE WHEN regexp_matches($2, '\S') THEN '{}' END))",
      {Document(call[0]), call[0]});
  return Typed(document, type);
}

constexpr auto kJsonFunctions = std::to_array<Function>({
    {"get_json_object", "ss", GetJsonObject},
    {"from_json", "ss", FromJson},
});

}  // namespace

std::span<const Function> JsonFunctions() { return kJsonFunctions; }

}  // namespace lakekey::sql::spark
