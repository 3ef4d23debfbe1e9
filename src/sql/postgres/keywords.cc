#include "sql/postgres/keywords.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/text.h"
#include "sql/lexer.h"
#include "sql/postgres/translate.h"

namespace lakekey::sql::postgres {
namespace {

constexpr std::string_view kReservedWords =
    "all analyse analyze and any array as asc asymmetric both case cast check collate column "
    "constraint create current_catalog current_date current_role current_time current_timestamp "
    "current_user default deferrable desc distinct do else end except false fetch for foreign from "
    "grant group having in initially intersect into lateral leading limit localtime localtimestamp "
    "not null offset on only or order placing primary references returning select session_user "
    "some symmetric system_user table then to trailing true union unique user using variadic when "
    "where window with";
constexpr std::string_view kFunctionWords =
    "authorization binary collation concurrently cross current_schema freeze full ilike inner is "
    "isnull join left like natural notnull outer overlaps right similar tablesample verbose";
constexpr std::string_view kColumnWords =
    "between bigint bit boolean char character coalesce dec decimal exists extract float greatest "
    "grouping inout int integer interval json json_array json_arrayagg json_exists json_object "
    "json_objectagg json_query json_scalar json_serialize json_table json_value least merge_action "
    "national nchar none normalize nullif numeric out overlay position precision real row setof "
    "smallint substring time timestamp treat trim values varchar xmlattributes xmlconcat "
    "xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable";

}  // namespace

const std::map<std::string_view, Keyword>& Keywords() {
  static const auto kIndex = [] {
    std::map<std::string_view, Keyword> index;
    for (const auto& [words, keyword] : {std::pair{kReservedWords, Keyword::kReserved},
                                         {kFunctionWords, Keyword::kFunctionOrType},
                                         {kColumnWords, Keyword::kColumnName}}) {
      for (const auto one : std::views::split(words, ' ')) {
        index.emplace(std::string_view(one.begin(), one.end()), keyword);
      }
    }
    return index;
  }();
  return kIndex;
}

Keyword KeywordOf(std::string_view word) {
  const auto found = Keywords().find(word);
  return found == Keywords().end() ? Keyword::kNone : found->second;
}

bool NeedsAs(std::string_view word) {
  return IsAny(
      word,
      {"array",     "as",        "char",     "character", "create", "day",     "except",  "fetch",
       "filter",    "for",       "from",     "grant",     "group",  "having",  "hour",    "into",
       "isnull",    "intersect", "limit",    "minute",    "month",  "offset",  "notnull", "on",
       "order",     "over",      "overlaps", "precision", "second", "to",      "union",   "varying",
       "returning", "where",     "window",   "with",      "within", "without", "year"});
}

std::string QuoteIdentifier(std::string_view name) {
  const auto is_plain = [](char c) { return (c >= 'a' && c <= 'z') || IsDigit(c) || c == '_'; };
  const bool is_bare = !name.empty() && !IsDigit(name[0]) && std::ranges::all_of(name, is_plain) &&
                       KeywordOf(name) == Keyword::kNone;
  return is_bare ? std::string(name) : QuoteName(name);
}

}  // namespace lakekey::sql::postgres
