#include "sql/postgres/texts/like.h"

#include <array>
#include <cstddef>
#include <optional>
#include <utility>

#include "sql/postgres/error.h"
#include "sql/postgres/texts/characters.h"
#include "sql/postgres/texts/runtime.h"

namespace lakekey::sql::postgres {
namespace {

void RequireOneEscape(std::string_view escape) {
  if (CountCharacters(escape) <= 1) return;
  throw PgError("22025", "invalid escape string", "Escape string must be empty or one character.");
}

// After a mismatch only the last % takes more, so the time is at most the product of the lengths.
// As in Postgres, a backslash at the end is a mistake only if the match gets that far.
bool MatchesLike(std::string_view text, std::string_view pattern, bool counts_bytes) {
  const auto skip = [&](std::string_view& from) {
    from.remove_prefix(counts_bytes ? 1 : FirstCharacter(from).size());
  };
  std::optional<std::pair<std::string_view, std::string_view>> after_percent;
  while (true) {
    if (text.empty()) return pattern.find_first_not_of('%') == std::string_view::npos;
    if (pattern == "%") return true;
    if (pattern == "\\") throw PgError("22025", "LIKE pattern must not end with escape character");
    const std::size_t escape = pattern.starts_with('\\') ? 1 : 0;
    if (pattern.starts_with('%')) {
      pattern.remove_prefix(1);
      after_percent = {text, pattern};
    } else if (pattern.starts_with('_')) {
      pattern.remove_prefix(1);
      skip(text);
    } else if (!pattern.empty() && pattern[escape] == text[0]) {
      pattern.remove_prefix(escape + 1);
      text.remove_prefix(1);
    } else if (after_percent) {
      skip(after_percent->first);
      text = after_percent->first;
      pattern = after_percent->second;
    } else {
      return false;
    }
  }
}

bool TextIsLike(std::string_view text, std::string_view pattern) {
  return MatchesLike(text, pattern, false);
}

bool BytesAreLike(datum::BytesView blob, datum::BytesView pattern) {
  return MatchesLike(blob.bytes, pattern.bytes, true);
}

// Follows a bracket expression, inside which the wildcards of SIMILAR TO are ordinary.
class BracketState {
 public:
  bool is_inside() const { return depth_ > 0; }

  void Read(std::string_view c) {
    if (c == "[") {
      leading_ = depth_++ == 0 ? 2 : 0;
    } else if (c == "]" && leading_ <= 0) {
      --depth_;
    } else {
      leading_ = c == "^" ? leading_ - 1 : 0;
    }
  }

 private:
  int depth_ = 0;
  int leading_ = 0;  // Positive after [ and [^, where a ] is a member.
};

constexpr auto kLikeRuntime = std::array{
    Scalar<TextIsLike>("pg_like"),
    Scalar<BytesAreLike>("pg_bytea_like"),
    Scalar<WithBackslashes>("pg_like_escape"),
    Scalar<SimilarToRegex>("pg_similar_to_escape"),
};

}  // namespace

std::string WithBackslashes(std::string_view pattern, std::string_view escape) {
  RequireOneEscape(escape);
  if (escape == "\\") return std::string(pattern);
  std::string result;
  for (bool is_escaped = false; !pattern.empty();) {
    const std::string_view c = TakeCharacter(pattern);
    if (!is_escaped && (c == escape || c == "\\")) result += '\\';
    is_escaped = !is_escaped && c == escape;
    if (!is_escaped) result += c;
  }
  return result;
}

std::string SimilarToRegex(std::string_view pattern, std::string_view escape) {
  RequireOneEscape(escape);
  // The part before the group takes as little as it can, and the group as much.
  constexpr auto kSeparators = std::to_array<std::string_view>({"){1,1}?(", "){1,1}(?:"});
  std::size_t separators = 0;
  BracketState bracket;
  std::string regex = "^(?:";
  while (!pattern.empty()) {
    const std::string_view c = TakeCharacter(pattern);
    if (c == escape) {
      const std::string_view next = TakeCharacter(pattern);
      if (next == "\"" && !bracket.is_inside()) {
        if (separators == kSeparators.size()) {
          throw PgError("2200C",
                        "SQL regular expression may not contain more than two escape-double-quote "
                        "separators");
        }
        regex += kSeparators[separators++];
      } else if (!next.empty()) {
        regex.append("\\").append(next);
        bracket.Read("");
      }
    } else if (bracket.is_inside() || c == "[") {
      regex += c == "\\" ? "\\\\" : c;
      bracket.Read(c);
    } else {
      if (c == "\\" || c == "." || c == "^" || c == "$") regex += '\\';
      regex += c == "%" ? ".*" : c == "_" ? "." : c == "(" ? "(?:" : c;
    }
  }
  return regex + ")$";
}

std::span<const RuntimeFunction> LikeRuntime() { return kLikeRuntime; }

}  // namespace lakekey::sql::postgres
