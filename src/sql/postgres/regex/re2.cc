#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/text.h"
#include "sql/postgres/regex/character_sets.h"
#include "sql/postgres/regex/syntax.h"
#include "sql/postgres/texts/characters.h"

namespace lakekey::sql::postgres::regex {
namespace {

std::string Re2Character(char32_t c) {
  const bool is_plain = IsLetter(c) || (c >= '0' && c <= '9') || c == ' ' || c == '_';
  return is_plain ? std::string(1, static_cast<char>(c)) : Str("\\x{{{:x}}}", std::uint32_t{c});
}

std::optional<std::string> Re2Set(const CharacterSet& set) {
  if (set.empty()) return std::nullopt;
  if (Complement(set).empty()) return "(?s:.)";
  std::string ranges;
  for (const auto& [first, last] : set) {
    if (IsSurrogate(first) || IsSurrogate(last) || last == 0) return std::nullopt;
    ranges += Re2Character(first) + (first == last ? "" : "-" + Re2Character(last));
  }
  return set.size() == 1 && set[0].first == set[0].second ? ranges : Str("[{}]", ranges);
}

// RE2's \B also holds between the bytes of one character.
std::optional<std::string> Re2Constraint(Constraint constraint) {
  switch (constraint) {
    case Constraint::kTextStart:
      return "^";
    case Constraint::kTextEnd:
      return "$";
    case Constraint::kWordBoundary:
      return "\\b";
    default:
      return std::nullopt;
  }
}

// `copies` is how many times the counts around the node repeat it, which RE2 limits.
std::optional<std::string> Re2Node(const Node& node, int copies) {
  constexpr int kMaxCopies = 100;
  copies *= std::max({node.min, node.max, 1});
  if (copies > kMaxCopies) return std::nullopt;
  std::optional<std::string> text;
  if (node.kind == Node::Kind::kCharacter) {
    text = Re2Set(node.characters);
  } else if (node.kind == Node::Kind::kConstraint) {
    text = Re2Constraint(node.constraint);
  } else if (node.kind != Node::Kind::kLookaround && node.kind != Node::Kind::kBackReference) {
    text.emplace();
    for (const Node& child : node.children) {
      const auto part = Re2Node(child, copies);
      if (!part) return std::nullopt;
      if (node.kind == Node::Kind::kAlternatives && &child != node.children.data()) *text += '|';
      *text += *part;
    }
    if (node.kind == Node::Kind::kGroup) text = Str("(?:{})", *text);
  }
  if (!text || (node.min == 1 && node.max == 1)) return text;
  if (node.max != kUnbounded) return Str("{}{{{},{}}}", *text, node.min, node.max);
  return *text + (node.min == 0 ? "*" : node.min == 1 ? "+" : Str("{{{},}}", node.min));
}

}  // namespace

std::optional<std::string> ToRe2(const Syntax& syntax) {
  constexpr std::size_t kMaxBytes = 2000;  // Keeps RE2's program within its memory.
  const auto text = Re2Node(syntax.root, 1);
  if (!text || text->size() > kMaxBytes) return std::nullopt;
  // The group stops DuckDB from rewriting the pattern as LIKE, which it gets wrong for "c(?:)".
  return Str("({})", *text);
}

}  // namespace lakekey::sql::postgres::regex
