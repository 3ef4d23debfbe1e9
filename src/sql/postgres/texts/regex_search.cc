#include "sql/postgres/texts/regex_search.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <list>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/ranges.h"
#include "sql/postgres/error.h"
#include "sql/postgres/regex/regex.h"
#include "sql/postgres/texts/characters.h"
#include "sql/postgres/texts/runtime.h"

namespace lakekey::sql::postgres {
namespace {

using regex::Match;
using regex::Regex;
using regex::Span;

regex::Options OptionsOf(std::string_view flags) {
  regex::Options options;
  while (!flags.empty()) {
    const std::string_view flag = TakeCharacter(flags);
    if (flag != "g" && !options.Set(flag[0])) {
      throw PgError(PgError::kBadValue, Str("invalid regular expression option: \"{}\"", flag));
    }
  }
  return options;
}

// Each thread keeps the patterns that it used last.
Regex& CompiledRegex(std::string_view pattern, std::string_view flags) {
  struct Entry {
    Entry(std::string_view text, std::string_view letters)
        : pattern(text), flags(letters), regex(text, OptionsOf(letters)) {}
    std::string pattern;
    std::string flags;
    Regex regex;
  };
  constexpr std::size_t kMaxEntries = 32;
  thread_local std::list<Entry> entries;
  const auto found = std::ranges::find_if(entries, [&](const Entry& entry) {
    return entry.pattern == pattern && entry.flags == flags;
  });
  if (found != entries.end()) {
    entries.splice(entries.begin(), entries, found);
  } else {
    entries.emplace_front(pattern, flags);
    if (entries.size() > kMaxEntries) entries.pop_back();
  }
  return entries.front().regex;
}

// The matches of a pattern in one text, which do not overlap.
class MatchCursor {
 public:
  MatchCursor(std::string_view text, std::string_view pattern, std::string_view flags,
              bool wants_groups, std::int32_t start = 1)
      : regex_(CompiledRegex(pattern, flags)), wants_groups_(wants_groups), from_(start - 1) {
    regex_.SetText(text);
  }

  std::optional<Match> Next() {
    auto match = regex_.Find(from_, wants_groups_);
    if (match) from_ = std::max(match->front()->end, match->front()->begin + 1);
    return match;
  }

  // Without groups, the whole match also counts as the first group.
  std::optional<Span> Nth(std::int32_t n, std::int32_t group) {
    auto match = Next();
    while (match && --n > 0) match = Next();
    if (!match || group > std::max(regex_.groups(), 1)) return std::nullopt;
    return (*match)[std::min(group, regex_.groups())];
  }

  MaybeText TextOf(std::optional<Span> span) const {
    return span ? MaybeText(regex_.TextOf(*span)) : std::nullopt;
  }
  std::string Between(int begin, int end) const { return regex_.TextOf({begin, end}); }
  int text_size() const { return regex_.text_size(); }

  TextArray Captured(const Match& match) const {
    return Map(std::span(match).subspan(match.size() > 1 ? 1 : 0),
               [&](std::optional<Span> span) { return TextOf(span); });
  }

 private:
  Regex& regex_;
  bool wants_groups_;
  int from_;
};

void RequireParameter(std::string_view name, std::int32_t value, std::int32_t least,
                      std::int32_t most = std::numeric_limits<std::int32_t>::max()) {
  if (value >= least && value <= most) return;
  throw PgError(PgError::kBadValue, Str("invalid value for parameter \"{}\": {}", name, value));
}

void RefuseGlobal(std::string_view flags, std::string_view function) {
  if (!Contains(flags, "g")) return;
  throw PgError(PgError::kBadValue, Str("{}() does not support the \"global\" option", function));
}

std::int32_t RegexpCount(std::string_view text, std::string_view pattern, std::int32_t start,
                         std::string_view flags) {
  RequireParameter("start", start, 1);
  RefuseGlobal(flags, "regexp_count");
  std::int32_t count = 0;
  for (MatchCursor matches(text, pattern, flags, false, start); matches.Next();) ++count;
  return count;
}

std::int32_t RegexpInstr(std::string_view text, std::string_view pattern, std::int32_t start,
                         std::int32_t n, std::int32_t wants_end, std::string_view flags,
                         std::int32_t group) {
  RequireParameter("start", start, 1);
  RequireParameter("n", n, 1);
  RequireParameter("endoption", wants_end, 0, 1);
  RequireParameter("subexpr", group, 0);
  RefuseGlobal(flags, "regexp_instr");
  const auto span = MatchCursor(text, pattern, flags, group > 0, start).Nth(n, group);
  return span ? 1 + (wants_end == 1 ? span->end : span->begin) : 0;
}

MaybeText RegexpSubstr(std::string_view text, std::string_view pattern, std::int32_t start,
                       std::int32_t n, std::string_view flags, std::int32_t group) {
  RequireParameter("start", start, 1);
  RequireParameter("n", n, 1);
  RequireParameter("subexpr", group, 0);
  RefuseGlobal(flags, "regexp_substr");
  MatchCursor matches(text, pattern, flags, group > 0, start);
  return matches.TextOf(matches.Nth(n, group));
}

std::vector<TextArray> RegexpMatches(std::string_view text, std::string_view pattern,
                                     std::string_view flags) {
  std::vector<TextArray> rows;
  MatchCursor matches(text, pattern, flags, true);
  while (const auto match = matches.Next()) {
    rows.push_back(matches.Captured(*match));
    if (!Contains(flags, "g")) break;
  }
  return rows;
}

std::optional<TextArray> RegexpMatch(std::string_view text, std::string_view pattern,
                                     std::string_view flags) {
  RefuseGlobal(flags, "regexp_match");
  std::vector<TextArray> rows = RegexpMatches(text, pattern, flags);
  return rows.empty() ? std::nullopt : std::optional(std::move(rows.front()));
}

// An empty match splits nothing at either end of the text, or just after another match.
std::vector<std::string> RegexpSplit(std::string_view text, std::string_view pattern,
                                     std::string_view flags, std::string_view function) {
  RefuseGlobal(flags, function);
  std::vector<std::string> fields;
  MatchCursor matches(text, pattern, flags, false);
  int done = 0;
  while (const auto span = matches.Nth(1, 0)) {
    if (span->begin == matches.text_size() || span->end == done) continue;
    fields.push_back(matches.Between(done, span->begin));
    done = span->end;
  }
  fields.push_back(matches.Between(done, matches.text_size()));
  return fields;
}

void AppendReplacement(std::string& out, std::string_view replacement, const Match& match,
                       const MatchCursor& matches) {
  constexpr std::string_view kGroupSigns = "&123456789";
  for (std::size_t i = 0; i < replacement.size(); ++i) {
    const char escaped =
        replacement[i] == '\\' && i + 1 < replacement.size() ? replacement[i + 1] : '\0';
    const std::size_t group = kGroupSigns.find(escaped);
    if (group == std::string_view::npos) out += replacement[i];
    if (group < match.size()) out += matches.TextOf(match[group]).value_or("");
    if (group != std::string_view::npos || escaped == '\\') ++i;
  }
}

// An `n` of 0 stands for all matches.
std::string RegexpReplaceNth(std::string_view text, std::string_view pattern,
                             std::string_view replacement, std::int32_t start, std::int32_t n,
                             std::string_view flags) {
  RequireParameter("start", start, 1);
  RequireParameter("n", n, 0);
  MatchCursor matches(text, pattern, flags, Contains(replacement, "\\"), start);
  std::string result;
  int done = 0;
  for (std::int32_t count = 1; n == 0 || count <= n; ++count) {
    const auto match = matches.Next();
    if (!match) break;
    if (count < n) continue;
    result += matches.Between(done, match->front()->begin);
    AppendReplacement(result, replacement, *match, matches);
    RequireFitsValue(std::ssize(result));
    done = match->front()->end;
  }
  return result + matches.Between(done, matches.text_size());
}

std::string RegexpReplace(std::string_view text, std::string_view pattern,
                          std::string_view replacement, std::string_view flags) {
  return RegexpReplaceNth(text, pattern, replacement, 1, Contains(flags, "g") ? 0 : 1, flags);
}

constexpr auto kRegexRuntime = std::array{
    Scalar<RegexpLike>("pg_regexp_like"),          Scalar<RegexpCount>("pg_regexp_count"),
    Scalar<RegexpInstr>("pg_regexp_instr"),        Scalar<RegexpSubstr>("pg_regexp_substr"),
    Scalar<RegexpMatch>("pg_regexp_match"),        Scalar<RegexpMatches>("pg_regexp_matches"),
    Scalar<RegexpSplit>("pg_regexp_split"),        Scalar<RegexpReplace>("pg_regexp_replace"),
    Scalar<RegexpReplaceNth>("pg_regexp_replace"),
};

}  // namespace

bool RegexpLike(std::string_view text, std::string_view pattern, std::string_view flags) {
  RefuseGlobal(flags, "regexp_like");
  return MatchCursor(text, pattern, flags, false).Next().has_value();
}

std::optional<std::string> PatternForDuckDb(std::string_view pattern, std::string_view flags) {
  if (Contains(flags, "g")) return std::nullopt;
  try {
    return regex::ToRe2(regex::Parse(pattern, OptionsOf(flags)));
  } catch (const PgError&) {
    return std::nullopt;
  }
}

std::span<const RuntimeFunction> RegexRuntime() { return kRegexRuntime; }

}  // namespace lakekey::sql::postgres
