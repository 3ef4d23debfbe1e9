#include "sql/postgres/regex/regex.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <set>
#include <utility>

#include "sql/postgres/texts/characters.h"

namespace lakekey::sql::postgres::regex {

// What Postgres knows of a piece of a pattern when it decides where to divide a match.
struct Traits {
  bool prefers_longest = false;
  bool prefers_shortest = false;
  bool is_mixed = false;  // Both preferences occur in it.
  bool captures = false;
  bool refers_back = false;

  static Traits Of(Preference preference) {
    return {preference == Preference::kLongest, preference == Preference::kShortest};
  }

  bool has_preference() const { return prefers_longest || prefers_shortest; }
  // Otherwise only its ends matter.
  bool needs_dividing() const { return is_mixed || captures || refers_back; }

  // Of this piece and the next together. The first preference decides.
  Traits Then(const Traits& next) const {
    const Traits& first = has_preference() ? *this : next;
    const bool disagree =
        (prefers_longest && next.prefers_shortest) || (prefers_shortest && next.prefers_longest);
    return {first.prefers_longest, first.prefers_shortest, is_mixed || next.is_mixed || disagree,
            captures || next.captures, refers_back || next.refers_back};
  }
};

struct Part {
  enum class Kind : std::uint8_t { kWhole, kGroup, kSequence, kChoice, kRepeated, kBackReference };

  Kind kind = Kind::kWhole;
  Fragment fragment;
  Traits traits;
  std::vector<Part> children;
  const Node* node = nullptr;  // Has the group's number and the counts.
};

namespace {

void ForgetGroups(const Part& part, Match& match) {
  if (part.kind == Part::Kind::kGroup) match[part.node->group].reset();
  for (const Part& child : part.children) ForgetGroups(child, match);
}

std::vector<Fragment> FragmentsOf(const std::vector<Part>& parts) {
  std::vector<Fragment> fragments;
  for (const Part& part : parts) fragments.push_back(part.fragment);
  return fragments;
}

// A piece of a match whose end is still to be chosen.
struct OpenPiece {
  int begin = 0;
  std::vector<int> ends;  // The best is last.
};

OpenPiece Opened(int begin, std::vector<int> rising_ends, const Traits& traits) {
  if (traits.prefers_shortest) std::ranges::reverse(rising_ends);
  return {begin, std::move(rising_ends)};
}

}  // namespace

Regex::Regex(std::string_view pattern, Options options)
    : syntax_(Parse(pattern, options)), root_(std::make_unique<Part>(Compile(syntax_.root))) {}

Regex::~Regex() = default;

// Leaves out the node's quantifier.
Part Regex::Compile(const Node& node) {
  if (node.kind == Node::Kind::kSequence) return CompileSequence(node);
  if (node.kind == Node::Kind::kAlternatives) {
    Part choice{.kind = Part::Kind::kChoice, .traits = Traits::Of(Preference::kLongest)};
    for (const Node& child : node.children) {
      choice.traits = choice.traits.Then(choice.children.emplace_back(Compile(child)).traits);
    }
    choice.fragment = automaton_.Choice(FragmentsOf(choice.children));
    return choice;
  }
  if (node.kind != Node::Kind::kGroup) return {.fragment = automaton_.Add(node, 1, 1)};
  Part inside = Compile(node.children.front());
  if (node.group == 0) return inside;
  Part group{Part::Kind::kGroup, inside.fragment, inside.traits, {}, &node};
  group.traits.captures = true;
  group.children.push_back(std::move(inside));
  return group;
}

Part Regex::CompileRepeated(const Node& item, Part once) {
  if (item.max == 0) return {.fragment = automaton_.Sequence({})};
  const Traits traits = Traits::Of(item.preference).Then(once.traits);
  if (item.kind == Node::Kind::kBackReference) {
    return {
        Part::Kind::kBackReference, once.fragment, traits.Then({.refers_back = true}), {}, &item};
  }
  if (item.min == 1 && item.max == 1 &&
      (item.preference == Preference::kNone || !traits.is_mixed)) {
    return once;
  }
  Part repeated{.traits = traits, .node = &item};
  if (item.min > 0 && traits.captures && !traits.refers_back) {
    // Only the last turn captures, and those before it are one piece.
    const int most = item.max == kUnbounded ? kUnbounded : item.max - 1;
    repeated.kind = Part::Kind::kSequence;
    repeated.children.push_back({.fragment = automaton_.Add(item, item.min - 1, most),
                                 .traits = {traits.prefers_longest, traits.prefers_shortest}});
    repeated.children.push_back(std::move(once));
    repeated.fragment = automaton_.Sequence(FragmentsOf(repeated.children));
    return repeated;
  }
  repeated.fragment = automaton_.Add(item);
  if (traits.captures || traits.refers_back) {
    repeated.kind = Part::Kind::kRepeated;
    repeated.children.push_back(std::move(once));
  }
  return repeated;
}

// Neighbours with nothing to capture and no conflict of preferences make one piece.
Part Regex::CompileSequence(const Node& sequence) {
  Part whole{.kind = Part::Kind::kSequence};
  bool is_piece_open = false;
  for (const Node& item : sequence.children) {
    Part part = CompileRepeated(item, Compile(item));
    const Traits traits = item.max == 0 ? Traits{} : Traits::Of(item.preference).Then(part.traits);
    whole.traits = whole.traits.Then(traits);
    const Traits joined = is_piece_open ? whole.children.back().traits.Then(traits) : traits;
    if (is_piece_open && !joined.needs_dividing()) {
      Part& piece = whole.children.back();
      piece = {.fragment = automaton_.Sequence({piece.fragment, part.fragment}), .traits = joined};
    } else {
      whole.children.push_back(std::move(part));
      is_piece_open = !joined.needs_dividing();
      if (is_piece_open) whole.children.back().traits = joined;
    }
  }
  whole.fragment = automaton_.Sequence(FragmentsOf(whole.children));
  return whole;
}

void Regex::SetText(std::string_view text) {
  text_ = ToCodePoints(text);
  automaton_.SetText(text_);
}

std::string Regex::TextOf(Span span) const {
  return FromCodePoints(std::u32string_view(text_).substr(span.begin, span.end - span.begin));
}

std::optional<Match> Regex::Find(int from, bool wants_groups) {
  const auto preference =
      root_->traits.prefers_shortest ? Preference::kShortest : Preference::kLongest;
  while (from <= text_size()) {
    const auto span = automaton_.Search(root_->fragment, from, preference);
    if (!span) break;
    Match match(syntax_.groups + 1);
    if (!syntax_.has_back_references) {
      match[0] = span;
      if (wants_groups) Divide(*root_, *span, match);
      return match;
    }
    OpenPiece whole = Opened(
        span->begin, automaton_.Ends(root_->fragment, {span->begin, text_size()}), root_->traits);
    for (; !whole.ends.empty(); whole.ends.pop_back()) {
      match[0] = Span{whole.begin, whole.ends.back()};
      if (Divide(*root_, *match[0], match)) return match;
    }
    from = span->begin + 1;
  }
  return std::nullopt;
}

// The part's fragment matches the span, so only a back reference can make this fail.
bool Regex::Divide(const Part& part, Span span, Match& match) {
  if (!part.traits.captures && !part.traits.refers_back) return true;
  ForgetGroups(part, match);
  switch (part.kind) {
    case Part::Kind::kGroup:
      match[part.node->group] = span;
      return Divide(part.children.front(), span, match);
    case Part::Kind::kSequence:
      return DivideSequence(part, span, match);
    case Part::Kind::kRepeated:
      return DivideRepeated(part, span, match);
    case Part::Kind::kBackReference:
      return Repeats(part, span, match);
    default:
      return std::ranges::any_of(part.children, [&](const Part& child) {
        const std::vector<int> ends = automaton_.Ends(child.fragment, span);
        if (!ends.empty() && ends.back() == span.end && Divide(child, span, match)) return true;
        ForgetGroups(child, match);
        return false;
      });
  }
}

// From left to right, each piece takes what it prefers among what leaves the rest a match.
bool Regex::DivideSequence(const Part& sequence, Span span, Match& match) {
  const std::vector<Part>& parts = sequence.children;
  const auto open = [&](std::size_t i, int begin) -> OpenPiece {
    if (i + 1 == parts.size()) return {begin, {span.end}};
    const std::vector<int> ends = automaton_.Ends(parts[i].fragment, {begin, span.end});
    const std::vector<int> starts =
        automaton_.Starts({parts[i + 1].fragment.entry, sequence.fragment.exit}, {begin, span.end});
    std::vector<int> both;
    std::set_intersection(ends.begin(), ends.end(), starts.rbegin(), starts.rend(),
                          std::back_inserter(both));
    return Opened(begin, std::move(both), parts[i].traits);
  };
  for (std::vector<OpenPiece> pieces = {open(0, span.begin)}; !pieces.empty();) {
    OpenPiece& piece = pieces.back();
    if (piece.ends.empty()) {
      pieces.pop_back();
      continue;
    }
    const int end = piece.ends.back();
    piece.ends.pop_back();
    if (!Divide(parts[pieces.size() - 1], {piece.begin, end}, match)) continue;
    if (pieces.size() == parts.size()) return true;
    pieces.push_back(open(pieces.size(), end));
  }
  return false;
}

// Each turn takes what the repeated piece prefers, and the last one captures. A turn is empty only
// if the span is, or the least count needs it. None follows one that reaches the end.
bool Regex::DivideRepeated(const Part& repeated, Span span, Match& match) {
  const Part& once = repeated.children.front();
  const Node& counts = *repeated.node;
  const bool may_be_none = counts.min == 0 && span.begin == span.end;
  if (may_be_none && once.traits.prefers_shortest) return true;
  const int fewest = std::max(counts.min, 1);
  const auto open = [&](int begin) {
    return Opened(begin, automaton_.Ends(once.fragment, {begin, span.end}), once.traits);
  };
  std::set<std::pair<int, int>> tried;  // Positions, with the count of turns where that matters.
  for (std::vector<OpenPiece> turns = {open(span.begin)}; !turns.empty();) {
    OpenPiece& turn = turns.back();
    if (turn.ends.empty()) {
      turns.pop_back();
      continue;
    }
    const Span taken{turn.begin, turn.ends.back()};
    turn.ends.pop_back();
    const auto count = static_cast<int>(turns.size());
    if (taken.end == span.end) {
      if (count >= fewest && Divide(once, taken, match)) return true;
      continue;
    }
    const bool is_idle =
        taken.begin == taken.end && (count >= fewest || fewest - count < span.end - taken.end);
    if (is_idle || count == counts.max) continue;
    if (once.traits.refers_back && !Divide(once, taken, match)) continue;
    if (tried.emplace(taken.end, counts.max == kUnbounded ? std::min(count, fewest) : count)
            .second) {
      turns.push_back(open(taken.end));
    }
  }
  ForgetGroups(once, match);
  return may_be_none;
}

bool Regex::Repeats(const Part& reference, Span span, const Match& match) const {
  const Node& node = *reference.node;
  const std::optional<Span>& group = match[node.group];
  if (!group) return false;
  const int unit = group->end - group->begin;
  const int size = span.end - span.begin;
  if (unit == 0) return size == 0;
  if (size % unit != 0 || size / unit < node.min) return false;
  if (node.max != kUnbounded && size / unit > node.max) return false;
  for (int i = 0; i < size; ++i) {
    const char32_t a = text_[group->begin + (i % unit)];
    const char32_t b = text_[span.begin + i];
    if (syntax_.ignores_case ? LowerAscii(a) != LowerAscii(b) : a != b) return false;
  }
  return true;
}

}  // namespace lakekey::sql::postgres::regex
