#pragma once

// The tree of one of Postgres's "advanced" regular expressions.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lakekey::sql::postgres::regex {

struct Options {
  bool ignores_case = false;
  bool stops_at_newline = false;    ///< A dot and [^…] do not match a newline.
  bool anchors_at_newline = false;  ///< ^ and $ match beside one.
  bool is_expanded = false;
  bool is_literal = false;

  /// Applies one letter of a function's flags or of (?…). False if there is no such option.
  bool Set(char32_t letter);
};

/// Inclusive ranges of code points, in order and apart.
using CharacterSet = std::vector<std::pair<char32_t, char32_t>>;

enum class Constraint : std::uint8_t {
  kTextStart,
  kTextEnd,
  kLineStart,
  kLineEnd,
  kWordStart,
  kWordEnd,
  kWordBoundary,
  kNotWordBoundary,
};

enum class Preference : std::uint8_t { kNone, kLongest, kShortest };

inline constexpr int kUnbounded = -1;

struct Node {
  enum class Kind : std::uint8_t {
    kCharacter,
    kConstraint,
    kLookaround,
    kBackReference,
    kGroup,
    kSequence,
    kAlternatives,
  };

  Kind kind = Kind::kSequence;
  std::vector<Node> children;  ///< A group and a lookaround have one.
  CharacterSet characters;
  Constraint constraint = Constraint::kTextStart;
  bool looks_behind = false;
  bool is_negated = false;
  int group = 0;  ///< The number that it captures or refers to. 0 for (?:…).

  // The quantifier of an item of a sequence.
  int min = 1;
  int max = 1;
  Preference preference = Preference::kNone;
};

struct Syntax {
  Node root;
  int groups = 0;
  bool ignores_case = false;
  bool has_back_references = false;
};

/// A mistake is a PgError.
Syntax Parse(std::string_view pattern, Options options);

[[noreturn]] void ThrowInvalid(std::string_view reason);

/// A pattern for RE2 that is found in exactly the same texts, though not always at the same place.
/// Nothing if RE2 lacks a part of it.
std::optional<std::string> ToRe2(const Syntax& syntax);

}  // namespace lakekey::sql::postgres::regex
