// The functions and operators of text, bytea and uuid.

#include <array>
#include <cstddef>
#include <span>
#include <string>

#include "base/error.h"
#include "base/ranges.h"
#include "sql/postgres/functions/text_functions.h"

namespace lakekey::sql::postgres {
namespace {

// Constants are joined here, so that LIKE '%' || $1 || '%' has a constant pattern.
Value ConcatOperator(Call& call) {
  const Values texts =
      Map(call.args, [&](const Value& arg) { return Cast(arg, Kind::kText, call.environment); });
  if (texts[0].literal && texts[1].literal) return TextValue(*texts[0].literal + *texts[1].literal);
  return Splice(Kind::kText, "($1 || $2)", texts);
}

// What a client would get for each argument from `first` on.
Values ArgumentTexts(const Call& call, std::size_t first) {
  return Map(std::span(call.args).subspan(first),
             [&](const Value& arg) { return Output(arg, call.environment); });
}

Value ConcatArguments(Call& call) {
  const bool has_separator = call.name == "concat_ws";
  if (call.is_variadic) {
    return Splice(Kind::kText, "pg_array_to_string($1, $2, NULL)",
                  {ElementTexts(call.args.back(), call.environment),
                   has_separator ? call[0] : TextValue("")});
  }
  return {.sql = Str("{}({})", call.name, JoinSql(ArgumentTexts(call, 0))), .type = Kind::kText};
}

Value FormatArguments(Call& call) {
  return Splice(Kind::kText, "pg_format($1, $2)",
                {call[0], call.is_variadic ? ElementTexts(call[1], call.environment)
                                           : ArrayOf(Kind::kText, ArgumentTexts(call, 1))});
}

Value QuotedLiteral(Call& call) {
  return Splice(Kind::kText,
                call.name == "quote_literal" ? "pg_quote_literal($1)"
                                             : "coalesce(pg_quote_literal($1), 'NULL')",
                {Cast(call[0], Kind::kText, call.environment)});
}

// DuckDB's own function counts a start below 1, or a negative length, in another way.
Value TextSubstring(Call& call) {
  const bool agrees = call[1].literal && std::stoll(*call[1].literal) > 0 &&
                      call.args.back().literal && std::stoll(*call.args.back().literal) >= 0;
  return {.sql = Str("{}({})", agrees ? "substring" : "pg_substr", JoinSql(call.args)),
          .type = Kind::kText};
}

Value StringAgg(Call& call) {
  const bool is_text = call[0].type.Is(Kind::kText);
  if (is_text && call[1].IsConstant()) {
    // Postgres finds distinct values by sorting them, and queries rely on that order.
    if (call.is_distinct && call.order.empty()) call.order.push_back({call[0]});
    return call.Aggregate(Kind::kText, "string_agg",
                          {call[0], TextValue(call[1].literal.value_or(""))});
  }
  // DuckDB's own takes only text, and a constant delimiter.
  const Value pair = Splice(Type(Kind::kBytea).Array(),
                            is_text ? "[encode($1), encode($2)]" : "[$1, $2]", call.args);
  if (call.is_distinct) {
    if (!call.order.empty()) Refuse("string_agg(DISTINCT ... ORDER BY ...) with this delimiter");
    call.order.push_back({pair});
  }
  return Splice(call[0].type,
                is_text ? "decode(pg_string_agg(flatten($1)))" : "pg_string_agg(flatten($1))",
                {call.Aggregate(pair.type, "array_agg", {pair})});
}

// ~<~ and its kin compare bytes, as the C collation does.
Value PatternOrder(Call& call) {
  return Apply(call.name.substr(1, call.name.size() - 2), call.args, call.environment);
}

constexpr auto kStringFunctions = std::to_array<Function>({
    {"||", "text, text", ConcatOperator},
    {"||", "text, anynonarray", ConcatOperator},
    {"||", "anynonarray, text", ConcatOperator},
    {"~<~ ~<=~ ~>=~ ~>~", "text, text", PatternOrder},
    {"~<~ ~<=~ ~>=~ ~>~", "bpchar, bpchar", PatternOrder},
    {"concat", "any...", ConcatArguments, kTakesArray},
    {"concat_ws", "text, any...", ConcatArguments, kTakesArray},
    {"format", "text", FormatArguments},
    {"format", "text, any...", FormatArguments, kTakesArray},
    {"string_agg", "text, text", StringAgg, kAggregate},

    {"length char_length character_length", "text", "int4", "CAST(length($1) AS INTEGER)"},
    {"length char_length character_length", "bpchar", "int4",
     "CAST(length(rtrim($1, ' ')) AS INTEGER)"},
    {"octet_length", "text|bpchar", "int4", "CAST(strlen($1) AS INTEGER)"},
    {"bit_length", "text", "int4", "CAST(bit_length($1) AS INTEGER)"},
    {"ascii", "text", "int4", "ascii($1)"},
    {"chr", "int4", "text", "pg_chr($1)"},
    {"strpos position", "text, text", "int4", "CAST(strpos($1, $2) AS INTEGER)"},
    {"starts_with ^@", "text, text", "bool", "starts_with($1, $2)"},

    {"lower casefold", "text", "text", "pg_lower($1)"},
    {"upper initcap reverse quote_ident", "text", "text", "pg_$0($1)"},
    {"substr substring", "text, int4", TextSubstring},
    {"substr substring", "text, int4, int4", TextSubstring},
    {"left", "text, int4", "text", "left($1, $2)"},
    // The least integer has no negative, and Postgres then drops nothing.
    {"right", "text, int4", "text",
     "right($1, CASE WHEN $2 < -2147483647 THEN 2147483647 ELSE $2 END)"},
    {"overlay", "text, text, int4", "text", "pg_overlay($1, $2, $3, CAST(length($2) AS INTEGER))"},
    {"overlay", "text, text, int4, int4", "text", "pg_overlay($*)"},
    {"btrim", "text", "text", "trim($1, ' ')"},
    {"btrim", "text, text", "text", "trim($1, $2)"},
    {"ltrim rtrim", "text", "text", "$0($1, ' ')"},
    {"ltrim rtrim", "text, text", "text", "$0($1, $2)"},
    {"lpad rpad", "text, int4", "text", "pg_$0($1, $2, ' ')"},
    {"lpad rpad", "text, int4, text", "text", "pg_$0($*)"},
    {"repeat", "text, int4", "text", "pg_repeat($*)"},
    {"replace translate", "text, text, text", "text", "$0($*)"},
    {"split_part", "text, text, int4", "text", "pg_split_part($*)"},
    {"string_to_array", "text, text", "text[]", "pg_string_to_array($*, NULL)"},
    {"string_to_array", "text, text, text", "text[]", "pg_string_to_array($*)"},
    {"string_to_table", "text, text", "text", "pg_string_to_array($*, NULL)", kSet},
    {"string_to_table", "text, text, text", "text", "pg_string_to_array($*)", kSet},
    {"quote_literal quote_nullable", "text", QuotedLiteral},
    {"quote_literal quote_nullable", "anyelement", QuotedLiteral},
    {"parse_ident", "str text, strict bool=true", "text[]", "pg_parse_ident($*)"},
    {"normalize is_normalized", "text, text=NFC"},
    {"to_ascii unistr unicode_assigned", "text"},
    {"@@", "text, text"},

    {"||", "bytea, bytea", "bytea", "($1 || $2)"},
    {"string_agg", "bytea, bytea", StringAgg, kAggregate},
    {"length octet_length", "bytea", "int4", "CAST(octet_length($1) AS INTEGER)"},
    {"bit_length", "bytea", "int4", "CAST(8 * octet_length($1) AS INTEGER)"},
    {"bit_count", "bytea", "int8", "pg_bytea_bit_count($1)"},
    {"position", "bytea, bytea", "int4", "pg_bytea_position($*)"},
    {"substr substring", "bytea, int4", "bytea", "pg_bytea_substr($*)"},
    {"substr substring", "bytea, int4, int4", "bytea", "pg_bytea_substr($*)"},
    {"overlay", "bytea, bytea, int4", "bytea",
     "pg_bytea_overlay($1, $2, $3, CAST(octet_length($2) AS INTEGER))"},
    {"overlay", "bytea, bytea, int4, int4", "bytea", "pg_bytea_overlay($*)"},
    {"btrim ltrim rtrim", "bytea, bytea", "bytea", "pg_bytea_trim($*, '$0')"},
    {"reverse", "bytea", "bytea", "pg_bytea_reverse($1)"},
    {"get_byte", "bytea, int4", "int4", "pg_bytea_bits($*, 8)"},
    {"get_bit", "bytea, int8", "int4", "pg_bytea_bits($*, 1)"},
    {"set_byte", "bytea, int4, int4", "bytea", "pg_bytea_set_bits($1, $2, 8, $3)"},
    {"set_bit", "bytea, int8, int4", "bytea", "pg_bytea_set_bits($1, $2, 1, $3)"},
    // Postgres takes a bare literal for a string of bits here.
    {"get_bit", "text, int4"},
    {"set_bit", "text, int4, int4"},
    {"bit_count", "text"},
    {"encode", "bytea, text", "text", "pg_encode($*)"},
    {"decode", "text, text", "bytea", "pg_decode($*)"},
    {"convert_to", "text, name", "bytea", "pg_convert_to($*)"},
    {"convert_from", "bytea, name", "text", "pg_convert_from($*)"},
    {"md5", "text|bytea", "text", "md5($1)"},
    {"sha224 sha256 sha384 sha512", "bytea", "bytea", "pg_digest($1, '$0')"},
    {"crc32", "bytea", "int8", "pg_crc32($1)"},
    {"crc32c", "bytea"},
    {"convert", "bytea, name, name"},

    {"gen_random_uuid uuidv4", "", "uuid", "uuidv4()"},
    {"uuidv7", "", "uuid", "uuidv7()"},
    {"uuid_extract_version uuid_extract_timestamp", "uuid"},
});

}  // namespace

std::span<const Function> StringFunctions() { return kStringFunctions; }

}  // namespace lakekey::sql::postgres
