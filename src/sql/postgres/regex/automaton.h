#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "sql/postgres/regex/syntax.h"

namespace lakekey::sql::postgres::regex {

/// From one position of the text to another, counted in characters.
struct Span {
  int begin = 0;
  int end = 0;
};

/// A part of an automaton. Other parts touch it only at these two states.
struct Fragment {
  int entry = 0;
  int exit = 0;
};

/// A nondeterministic finite automaton, any fragment of which runs forwards or backwards in linear
/// time. It borrows the nodes and the text that it is given, and is for one thread.
class Automaton {
 public:
  /// The node with its quantifier. A back reference stands for any text.
  Fragment Add(const Node& node) { return Add(node, node.min, node.max); }
  Fragment Add(const Node& node, int min, int max);
  Fragment Sequence(const std::vector<Fragment>& parts);
  Fragment Choice(const std::vector<Fragment>& parts);

  void SetText(std::u32string_view text);

  /// Where the matches that start at `within.begin` end, in rising order.
  std::vector<int> Ends(Fragment fragment, Span within);
  /// Where the matches that end at `within.end` start, in falling order.
  std::vector<int> Starts(Fragment fragment, Span within);
  /// The match that starts first, not before `from`.
  std::optional<Span> Search(Fragment fragment, int from, Preference preference);

 private:
  enum Direction : std::uint8_t { kForwards, kBackwards };

  struct Arc {
    int to = 0;
    const Node* label = nullptr;  ///< A character, a constraint, a lookaround or nothing.
  };
  struct State {
    std::array<std::vector<Arc>, 2> arcs;  ///< In each direction.
    std::uint64_t visit = 0;
  };
  struct Lookaround {
    const Node* node = nullptr;
    Fragment fragment;
    std::vector<bool> matches;  ///< At each position of the text.
  };
  /// A character that a match in progress may read next, and where that match started.
  struct Thread {
    const Arc* arc = nullptr;
    int start = 0;
  };
  struct Run {
    Direction direction = kForwards;
    int goal = 0;
    int position = 0;
    std::optional<int> start;  ///< The earliest, of the matches that end at this position.
  };

  int NewState();
  void Connect(int from, int to, const Node* label = nullptr);
  Fragment AddOnce(const Node& node);

  bool Holds(const Node& label, int position) const;
  Run Begin(Fragment fragment, Direction direction, int position);
  void Enter(Run& run, int state, int start);
  void Advance(Run& run, int latest_start);
  std::vector<int> Reach(Fragment fragment, Direction direction, int from, int to,
                         bool starts_anywhere);

  std::vector<State> states_;
  std::vector<Lookaround> lookarounds_;  ///< Inner ones first.
  std::u32string_view text_;
  std::vector<Thread> threads_;  ///< In order of their starts.
  std::vector<Thread> earlier_threads_;
  std::vector<int> pending_;
  std::uint64_t visit_ = 0;
};

}  // namespace lakekey::sql::postgres::regex
