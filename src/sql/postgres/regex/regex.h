#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sql/postgres/regex/automaton.h"
#include "sql/postgres/regex/syntax.h"

namespace lakekey::sql::postgres::regex {

/// The whole match, and then each group's part if it has one.
using Match = std::vector<std::optional<Span>>;

struct Part;

/// Matches as Postgres does, which neither RE2 nor a backtracking library can: the whole match is
/// the longest or shortest that starts first, and only then is it divided among the groups, by the
/// same preferences. It is for one thread.
class Regex {
 public:
  /// A mistake is a PgError.
  Regex(std::string_view pattern, Options options);
  ~Regex();
  Regex(const Regex&) = delete;
  Regex& operator=(const Regex&) = delete;

  int groups() const { return syntax_.groups; }

  void SetText(std::string_view text);
  int text_size() const { return static_cast<int>(text_.size()); }
  std::string TextOf(Span span) const;

  /// The first match that starts at `from` or later. Unless `wants_groups`, they may be left out.
  std::optional<Match> Find(int from, bool wants_groups);

 private:
  Part Compile(const Node& node);
  Part CompileSequence(const Node& sequence);
  Part CompileRepeated(const Node& item, Part once);

  bool Divide(const Part& part, Span span, Match& match);
  bool DivideSequence(const Part& sequence, Span span, Match& match);
  bool DivideRepeated(const Part& repeated, Span span, Match& match);
  bool Repeats(const Part& reference, Span span, const Match& match) const;

  Syntax syntax_;
  Automaton automaton_;
  std::unique_ptr<Part> root_;
  std::u32string text_;
};

}  // namespace lakekey::sql::postgres::regex
