// LIKE, SIMILAR TO and regular expressions.

#include <array>
#include <span>
#include <string>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/postgres/functions/text_functions.h"
#include "sql/postgres/texts/like.h"
#include "sql/postgres/texts/regex_search.h"

namespace lakekey::sql::postgres {
namespace {

Value NegatedIf(bool is_negated, const Value& condition) {
  return is_negated ? Splice(Kind::kBool, "(NOT $1)", {condition}) : condition;
}

// DuckDB's ILIKE knows the cases of all letters, and the C locale only those of ASCII.
Value LowerCased(const Value& text) {
  return text.literal ? TextValue(Lower(*text.literal))
                      : Splice(Kind::kText, "pg_lower($1)", {text});
}

Value LikeOperator(Call& call) {
  const bool is_negated = call.name.starts_with('!');
  const Values operands = call.name.ends_with('*') ? Map(call.args, LowerCased) : call.args;
  const auto& pattern = operands[1].literal;
  if (!pattern || pattern->ends_with('\\')) {
    return NegatedIf(is_negated, Splice(Kind::kBool, "pg_like($1, $2)", operands));
  }
  return Splice(Kind::kBool,
                Str("($1 {}LIKE $2{})", is_negated ? "NOT " : "",
                    Contains(*pattern, "\\") ? " ESCAPE '\\'" : ""),
                operands);
}

Value LikeEscape(Call& call) {
  if (!call[0].literal || !call[1].literal) {
    return Splice(Kind::kText, "pg_like_escape($1, $2)", call.args);
  }
  return TextValue(WithBackslashes(*call[0].literal, *call[1].literal));
}

Value SimilarEscape(Call& call) {
  if (!call[0].literal || !call[1].literal) {
    return Splice(Kind::kText, "pg_similar_to_escape($1, $2)", call.args);
  }
  return TextValue(SimilarToRegex(*call[0].literal, *call[1].literal));
}

// Whether there is a match does not depend on which is preferred, so DuckDB can mostly tell.
Value RegexTest(const Value& text, const Value& pattern, const Value& flags) {
  const auto native = pattern.literal && flags.literal
                          ? PatternForDuckDb(*pattern.literal, *flags.literal)
                          : std::nullopt;
  return native ? Splice(Kind::kBool, "regexp_matches($1, $2)", {text, TextValue(*native)})
                : Splice(Kind::kBool, "pg_regexp_like($1, $2, $3)", {text, pattern, flags});
}

Value RegexOperator(Call& call) {
  return NegatedIf(call.name.starts_with('!'),
                   RegexTest(call[0], call[1], TextValue(call.name.ends_with('*') ? "i" : "")));
}

Value RegexFunction(Call& call) { return RegexTest(call[0], call[1], call[2]); }

constexpr auto kPatternFunctions = std::to_array<Function>({
    {"~~ !~~ ~~* !~~*", "text|name|bpchar, text", LikeOperator},
    {"~~", "bytea, bytea", "bool", "pg_bytea_like($*)"},
    {"!~~", "bytea, bytea", "bool", "(NOT pg_bytea_like($*))"},
    {"like_escape", "text, text", LikeEscape},
    {"like_escape", "bytea, bytea"},
    {"similar_to_escape", "text, text=\\", SimilarEscape},

    {"~ !~ ~* !~*", "text|name|bpchar, text", RegexOperator},
    {"regexp_like", "string text, pattern text, flags text=", RegexFunction},
    {"regexp_count", "string text, pattern text, start int4=1, flags text=", "int4", "pg_$0($*)"},
    {"regexp_instr",
     "string text, pattern text, start int4=1, N int4=1, endoption int4=0, flags text=, "
     "subexpr int4=0",
     "int4", "pg_$0($*)"},
    {"regexp_substr",
     "string text, pattern text, start int4=1, N int4=1, flags text=, subexpr int4=0", "text",
     "pg_$0($*)"},
    {"substring", "text, text", "text", "pg_regexp_substr($1, $2, 1, 1, '', 1)"},
    {"substring", "text, text, text", "text",
     "pg_regexp_substr($1, pg_similar_to_escape($2, $3), 1, 1, '', 1)"},
    {"regexp_match", "string text, pattern text, flags text=", "text[]", "pg_$0($*)"},
    {"regexp_matches", "string text, pattern text, flags text=", "text[]", "pg_$0($*)", kSet},
    {"regexp_replace", "string text, pattern text, replacement text, flags text=", "text",
     "pg_$0($*)"},
    {"regexp_replace",
     "string text, pattern text, replacement text, start int4, N int4=1, flags text=", "text",
     "pg_$0($*)"},
    {"regexp_split_to_array", "string text, pattern text, flags text=", "text[]",
     "pg_regexp_split($*, '$0')"},
    {"regexp_split_to_table", "string text, pattern text, flags text=", "text",
     "pg_regexp_split($*, '$0')", kSet},
});

}  // namespace

std::span<const Function> PatternFunctions() { return kPatternFunctions; }

}  // namespace lakekey::sql::postgres
