#include "sql/postgres/regex/automaton.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/text.h"
#include "sql/postgres/regex/character_sets.h"
#include "sql/postgres/texts/characters.h"

namespace lakekey::sql::postgres::regex {
namespace {

constexpr int kAnyStart = std::numeric_limits<int>::max();

bool IsWordCharacter(char32_t c) { return IsLetter(c) || (c >= '0' && c <= '9') || c == '_'; }

}  // namespace

int Automaton::NewState() {
  constexpr int kMaxStates = 500'000;
  if (states_.size() >= kMaxStates) ThrowInvalid("regular expression is too complex");
  states_.emplace_back();
  return static_cast<int>(states_.size()) - 1;
}

void Automaton::Connect(int from, int to, const Node* label) {
  states_[from].arcs[kForwards].push_back({to, label});
  states_[to].arcs[kBackwards].push_back({from, label});
}

Fragment Automaton::Sequence(const std::vector<Fragment>& parts) {
  if (parts.empty()) {
    const int only = NewState();
    return {only, only};
  }
  for (std::size_t i = 1; i < parts.size(); ++i) Connect(parts[i - 1].exit, parts[i].entry);
  return {parts.front().entry, parts.back().exit};
}

Fragment Automaton::Choice(const std::vector<Fragment>& parts) {
  const Fragment whole{NewState(), NewState()};
  for (const Fragment part : parts) {
    Connect(whole.entry, part.entry);
    Connect(part.exit, whole.exit);
  }
  return whole;
}

Fragment Automaton::AddOnce(const Node& node) {
  using enum Node::Kind;
  if (node.kind == kGroup || node.kind == kSequence || node.kind == kAlternatives) {
    std::vector<Fragment> parts;
    for (const Node& child : node.children) parts.push_back(Add(child));
    return node.kind == kAlternatives ? Choice(parts) : Sequence(parts);
  }
  if (node.kind == kBackReference) {
    static const Node kAnything{.kind = kCharacter, .characters = {{0, kMaxCodePoint}}};
    return Add(kAnything, 0, kUnbounded);
  }
  if (node.kind == kLookaround &&
      std::ranges::find(lookarounds_, &node, &Lookaround::node) == lookarounds_.end()) {
    const Fragment inside = Add(node.children.front());
    lookarounds_.push_back({&node, inside});
  }
  const Fragment step{NewState(), NewState()};
  Connect(step.entry, step.exit, &node);
  return step;
}

Fragment Automaton::Add(const Node& node, int min, int max) {
  if (min == 1 && max == 1) return AddOnce(node);
  const Fragment whole{NewState(), NewState()};
  const int copies = max == kUnbounded ? std::max(min, 1) : max;
  int last = whole.entry;
  for (int i = 0; i < copies; ++i) {
    if (i >= min) Connect(last, whole.exit);
    const Fragment copy = AddOnce(node);
    Connect(last, copy.entry);
    if (max == kUnbounded && i == copies - 1) Connect(copy.exit, copy.entry);
    last = copy.exit;
  }
  Connect(last, whole.exit);
  return whole;
}

void Automaton::SetText(std::u32string_view text) {
  text_ = text;
  const auto size = static_cast<int>(text.size());
  for (Lookaround& lookaround : lookarounds_) {
    lookaround.matches.assign(size + 1, false);
    for (const int at : lookaround.node->looks_behind
                            ? Reach(lookaround.fragment, kForwards, 0, size, true)
                            : Reach(lookaround.fragment, kBackwards, size, 0, true)) {
      lookaround.matches[at] = true;
    }
  }
}

bool Automaton::Holds(const Node& label, int position) const {
  if (label.kind == Node::Kind::kLookaround) {
    return std::ranges::find(lookarounds_, &label, &Lookaround::node)->matches[position] !=
           label.is_negated;
  }
  const bool is_first = position == 0;
  const bool is_last = position == std::ssize(text_);
  const char32_t before = is_first ? U'\n' : text_[position - 1];
  const char32_t after = is_last ? U'\n' : text_[position];
  switch (label.constraint) {
    case Constraint::kTextStart:
      return is_first;
    case Constraint::kTextEnd:
      return is_last;
    case Constraint::kLineStart:
      return before == '\n';
    case Constraint::kLineEnd:
      return after == '\n';
    case Constraint::kWordStart:
      return !IsWordCharacter(before) && IsWordCharacter(after);
    case Constraint::kWordEnd:
      return IsWordCharacter(before) && !IsWordCharacter(after);
    case Constraint::kWordBoundary:
      return IsWordCharacter(before) != IsWordCharacter(after);
    default:
      return IsWordCharacter(before) == IsWordCharacter(after);
  }
}

Automaton::Run Automaton::Begin(Fragment fragment, Direction direction, int position) {
  ++visit_;
  threads_.clear();
  return {direction, direction == kForwards ? fragment.exit : fragment.entry, position};
}

// Follows the arcs that read nothing. Of the matches that meet in a state, the earliest goes on.
void Automaton::Enter(Run& run, int state, int start) {
  for (pending_.assign(1, state); !pending_.empty();) {
    const int index = pending_.back();
    pending_.pop_back();
    if (std::exchange(states_[index].visit, visit_) == visit_) continue;
    if (index == run.goal) {
      run.start = start;
      continue;
    }
    for (const Arc& arc : states_[index].arcs[run.direction]) {
      if (arc.label != nullptr && arc.label->kind == Node::Kind::kCharacter) {
        threads_.push_back({&arc, start});
      } else if (arc.label == nullptr || Holds(*arc.label, run.position)) {
        pending_.push_back(arc.to);
      }
    }
  }
}

void Automaton::Advance(Run& run, int latest_start) {
  const char32_t c = text_[run.direction == kForwards ? run.position++ : --run.position];
  ++visit_;
  run.start.reset();
  earlier_threads_.swap(threads_);
  threads_.clear();
  for (const auto& [arc, start] : earlier_threads_) {
    if (start <= latest_start && Contains(arc->label->characters, c)) Enter(run, arc->to, start);
  }
}

std::vector<int> Automaton::Reach(Fragment fragment, Direction direction, int from, int to,
                                  bool starts_anywhere) {
  std::vector<int> positions;
  for (Run run = Begin(fragment, direction, from);; Advance(run, kAnyStart)) {
    if (starts_anywhere || run.position == from) {
      Enter(run, direction == kForwards ? fragment.entry : fragment.exit, from);
    }
    if (run.start) positions.push_back(run.position);
    if (run.position == to || (threads_.empty() && !starts_anywhere)) return positions;
  }
}

std::vector<int> Automaton::Ends(Fragment fragment, Span within) {
  return Reach(fragment, kForwards, within.begin, within.end, false);
}

std::vector<int> Automaton::Starts(Fragment fragment, Span within) {
  return Reach(fragment, kBackwards, within.end, within.begin, false);
}

std::optional<Span> Automaton::Search(Fragment fragment, int from, Preference preference) {
  std::optional<Span> best;
  int latest_start = kAnyStart;
  for (Run run = Begin(fragment, kForwards, from);; Advance(run, latest_start)) {
    if (!best) Enter(run, fragment.entry, run.position);
    if (run.start) {
      best = Span{*run.start, run.position};
      latest_start = best->begin - (preference == Preference::kShortest ? 1 : 0);
    }
    if (run.position == std::ssize(text_) || (best && threads_.empty())) return best;
  }
}

}  // namespace lakekey::sql::postgres::regex
