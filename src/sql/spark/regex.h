#pragma once

#include <string>
#include <string_view>

namespace lakekey::sql::spark {

/// One of Java's regular expressions, as RE2 needs it to match the same text.
struct Regex {
  std::string pattern;
  int groups = 0;
  bool matches_empty = false;
  bool anchored = false;      ///< The pattern matches only at the start.
  bool looks_back = false;    ///< The pattern has ^, \A, \b or \B.
  bool has_boundary = false;  ///< \b or \B, which agree with Java's only beside ASCII.
  /// The pattern has a $ that, unlike Java's, does not match before a final line break.
  bool strict_end = false;
};

/// What is wanted of a match: only whether there is one, or its text too.
enum class RegexUse : bool { kTest, kExtent };

/// Refuses what RE2 lacks, such as lookaround and backreferences.
Regex TranslateRegex(std::string_view java, RegexUse use);
/// Java's replacement text, with $1, as RE2's, with \1.
std::string TranslateReplacement(std::string_view java, int groups);

}  // namespace lakekey::sql::spark
