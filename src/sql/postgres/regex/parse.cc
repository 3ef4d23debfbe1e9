#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "sql/postgres/error.h"
#include "sql/postgres/regex/character_sets.h"
#include "sql/postgres/regex/syntax.h"
#include "sql/postgres/texts/characters.h"

namespace lakekey::sql::postgres::regex {
namespace {

constexpr int kMaxRepeats = 255;
constexpr int kMaxNesting = 100;
constexpr std::size_t kMaxPatternBytes = 100'000;

constexpr std::string_view kBadBrackets = "brackets [] not balanced";
constexpr std::string_view kBadCount = "invalid repetition count(s)";
constexpr std::string_view kBadEscape = "invalid escape \\ sequence";
constexpr std::string_view kBadOperand = "quantifier operand invalid";
constexpr std::string_view kBadParentheses = "parentheses () not balanced";
constexpr std::string_view kBadRange = "invalid character range";

using Kind = Node::Kind;

bool IsDecimal(char32_t c) { return c >= '0' && c <= '9'; }

Node Constrained(Constraint constraint) {
  return {.kind = Kind::kConstraint, .constraint = constraint};
}

bool MayBeEmpty(const Node& node) {
  if (node.min == 0) return true;
  if (node.kind == Kind::kAlternatives) return std::ranges::any_of(node.children, MayBeEmpty);
  return node.kind == Kind::kLookaround ||
         (node.kind != Kind::kCharacter && std::ranges::all_of(node.children, MayBeEmpty));
}

class PatternParser {
 public:
  PatternParser(std::u32string_view pattern, Options options) : rest_(pattern), options_(options) {}

  Syntax Run() {
    ReadPrefixes();
    Node root;
    if (options_.is_literal) {
      for (const char32_t c : rest_) root.children.push_back(Characters({{c, c}}));
    } else {
      root = Alternatives();
      if (!rest_.empty()) ThrowInvalid(kBadParentheses);
    }
    // Whether Postgres finds such a match at the end of the text depends on its attempts before.
    if (has_back_references_ && MayBeEmpty(root)) {
      Refuse("a back reference in a regular expression that can match no characters");
    }
    return {std::move(root), static_cast<int>(is_closed_.size()), options_.ignores_case,
            has_back_references_};
  }

 private:
  char32_t Peek(std::size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : 0; }

  char32_t Next(std::string_view mistake_at_end) {
    if (rest_.empty()) ThrowInvalid(mistake_at_end);
    const char32_t c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  bool Take(std::u32string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  void SkipPast(char32_t end) {
    rest_.remove_prefix(std::min(rest_.find(end), rest_.size() - 1) + 1);
  }

  void SkipSpace() {
    while (options_.is_expanded && (IsBlank(Peek()) || Peek() == '#')) {
      SkipPast(Peek() == '#' ? U'\n' : Peek());
    }
  }

  void SkipComments() {
    for (SkipSpace(); rest_.starts_with(U"(?#"); SkipSpace()) SkipPast(')');
  }

  void ReadPrefixes() {
    if (options_.is_literal) {
      if (options_.is_expanded || options_.stops_at_newline || options_.anchors_at_newline) {
        ThrowInvalid("invalid argument to regex function");
      }
      return;
    }
    if (rest_.starts_with(U"***?")) ThrowInvalid("invalid regexp (reg version 0.8)");
    options_.is_literal = Take(U"***=");
    if (options_.is_literal) return;
    Take(U"***:");
    if (!IsLetter(Peek(2)) || !Take(U"(?")) return;
    constexpr std::string_view kBadOption = "invalid embedded option";
    while (!Take(U")")) {
      if (!options_.Set(Next(kBadOption))) ThrowInvalid(kBadOption);
    }
  }

  Node Characters(CharacterSet set) const {
    set = Normalized(std::move(set));
    return {.kind = Kind::kCharacter,
            .characters = options_.ignores_case ? WithBothCases(set) : std::move(set)};
  }

  Node AllBut(CharacterSet set) const {
    if (options_.stops_at_newline) set.emplace_back('\n', '\n');
    Node node = Characters(std::move(set));
    node.characters = Complement(node.characters);
    return node;
  }

  Node Alternatives() {
    Node all{.kind = Kind::kAlternatives};
    do {
      Node& sequence = all.children.emplace_back();
      for (SkipComments(); !rest_.empty() && Peek() != '|' && Peek() != ')'; SkipComments()) {
        Node& item = sequence.children.emplace_back(Atom());
        if (item.kind != Kind::kConstraint && item.kind != Kind::kLookaround) ReadQuantifier(item);
      }
    } while (Take(U"|"));
    if (all.children.size() == 1) return std::move(all.children.front());
    return all;
  }

  // A brace that no digit follows is an ordinary character.
  bool TakeBoundStart() {
    const std::u32string_view before = rest_;
    if (!Take(U"{")) return false;
    SkipSpace();
    if (IsDecimal(Peek())) return true;
    rest_ = before;
    return false;
  }

  int Count() {
    int count = 0;
    for (; IsDecimal(Peek()); SkipSpace()) {
      count = (10 * count) + HexValue(Next(kBadCount));
      if (count > kMaxRepeats) ThrowInvalid(kBadCount);
    }
    return count;
  }

  void ReadQuantifier(Node& item) {
    SkipComments();
    bool has_preference = true;
    if (Peek() == '*' || Peek() == '+' || Peek() == '?') {
      const char32_t sign = Next(kBadOperand);
      item.min = sign == '+' ? 1 : 0;
      item.max = sign == '?' ? 1 : kUnbounded;
    } else if (TakeBoundStart()) {
      item.max = item.min = Count();
      has_preference = Take(U",");
      SkipSpace();
      if (has_preference) item.max = IsDecimal(Peek()) ? Count() : kUnbounded;
      if (Next("braces {} not balanced") != '}') ThrowInvalid(kBadCount);
      if (item.max != kUnbounded && item.min > item.max) ThrowInvalid(kBadCount);
    } else {
      return;
    }
    const Preference preference = Take(U"?") ? Preference::kShortest : Preference::kLongest;
    if (has_preference) item.preference = preference;
  }

  Node Atom() {
    if (TakeBoundStart()) ThrowInvalid(kBadOperand);
    if (Take(U"[[:<:]]")) return Constrained(Constraint::kWordStart);
    if (Take(U"[[:>:]]")) return Constrained(Constraint::kWordEnd);
    const bool by_line = options_.anchors_at_newline;
    switch (const char32_t c = Next(kBadOperand)) {
      case '*':
      case '+':
      case '?':
        ThrowInvalid(kBadOperand);
      case '^':
        return Constrained(by_line ? Constraint::kLineStart : Constraint::kTextStart);
      case '$':
        return Constrained(by_line ? Constraint::kLineEnd : Constraint::kTextEnd);
      case '.':
        return AllBut({});
      case '(':
        return Parenthesis();
      case '[':
        return Bracket();
      case '\\':
        return Escape();
      default:
        return Characters({{c, c}});
    }
  }

  Node Parenthesis() {
    if (++nesting_ > kMaxNesting) {
      ThrowInvalid(Str("parentheses are nested over {} deep", kMaxNesting));
    }
    Node node{.kind = Kind::kGroup};
    if (!Take(U"?")) {
      if (!is_in_lookaround_) {
        is_closed_.push_back(false);
        node.group = static_cast<int>(is_closed_.size());
      }
    } else if (!Take(U":")) {
      node.kind = Kind::kLookaround;
      node.looks_behind = Take(U"<");
      node.is_negated = Take(U"!");
      if (!node.is_negated && !Take(U"=")) ThrowInvalid(kBadOperand);
    }
    const bool was_in_lookaround = is_in_lookaround_;
    is_in_lookaround_ |= node.kind == Kind::kLookaround;
    node.children.push_back(Alternatives());
    is_in_lookaround_ = was_in_lookaround;
    if (!Take(U")")) ThrowInvalid(kBadParentheses);
    if (node.group > 0) is_closed_[node.group - 1] = true;
    --nesting_;
    return node;
  }

  char32_t Number(int base, int fewest, int most) {
    std::uint32_t number = 0;
    int digits = 0;
    for (; digits < most && HexValue(Peek()) >= 0 && HexValue(Peek()) < base; ++digits) {
      number = (number * base) + HexValue(Next(kBadEscape));
    }
    if (digits < fewest || number >= 0x7FFFFFFF) ThrowInvalid(kBadEscape);
    return number;
  }

  // Each of these three reads what follows a backslash.
  std::optional<CharacterSet> ClassEscape() {
    const char32_t c = LowerAscii(Peek());
    if (c != 'd' && c != 's' && c != 'w') return std::nullopt;
    const CharacterSet set = NamedClass(c == 'd' ? U"digit" : c == 's' ? U"space" : U"word");
    return Next(kBadEscape) == c ? set : Complement(set);
  }

  // Several digits are an octal number, unless there are that many groups.
  std::optional<int> BackReference() {
    if (!IsDecimal(Peek()) || Peek() == '0') return std::nullopt;
    std::size_t number = 0;
    std::size_t digits = 0;
    for (; IsDecimal(Peek(digits)); ++digits) {
      number = std::min((10 * number) + HexValue(Peek(digits)), kMaxPatternBytes);
    }
    if (digits > 1 && number > is_closed_.size()) return std::nullopt;
    rest_.remove_prefix(digits);
    return static_cast<int>(number);
  }

  char32_t CharacterEscape() {
    if (IsDecimal(Peek())) return Number(8, 1, Peek() < '4' ? 3 : 2);
    const char32_t c = Next(kBadEscape);
    if (!IsLetter(c)) return c;
    constexpr std::u32string_view kLetters = U"abBefnrtv";
    constexpr std::u32string_view kMeanings = U"\a\b\\\033\f\n\r\t\v";
    if (const auto at = kLetters.find(c); at != std::u32string_view::npos) return kMeanings[at];
    if (c == 'c') return Next(kBadEscape) & 0x1FU;
    if (c == 'u') return Number(16, 4, 4);
    if (c == 'U') return Number(16, 8, 8);
    if (c == 'x') return Number(16, 1, 255);
    ThrowInvalid(kBadEscape);
  }

  Node Escape() {
    using enum Constraint;
    for (const auto& [letter, constraint] : {std::pair{U"A", kTextStart},
                                             {U"Z", kTextEnd},
                                             {U"m", kWordStart},
                                             {U"M", kWordEnd},
                                             {U"y", kWordBoundary},
                                             {U"Y", kNotWordBoundary}}) {
      if (Take(letter)) return Constrained(constraint);
    }
    if (auto set = ClassEscape()) return Characters(std::move(*set));
    if (const auto group = BackReference()) {
      if (is_in_lookaround_ || *group > std::ssize(is_closed_) || !is_closed_[*group - 1]) {
        ThrowInvalid("invalid backreference number");
      }
      has_back_references_ = true;
      return {.kind = Kind::kBackReference, .group = *group};
    }
    const char32_t c = CharacterEscape();
    return Characters({{c, c}});
  }

  // The name in [:name:], [.name.] or [=name=].
  std::u32string_view BracketedName(char32_t mark) {
    const std::size_t end = rest_.find(std::u32string{mark, ']'});
    if (end == std::u32string_view::npos) ThrowInvalid(kBadBrackets);
    const std::u32string_view name = rest_.substr(0, end);
    rest_.remove_prefix(end + 2);
    if (mark == ':' || name.size() == 1) return name;
    if (name.empty()) ThrowInvalid("invalid collating element");
    Refuse("a named collating element in a regular expression", "write the character itself");
  }

  // Gives a character, which can be an end of a range, or else adds a class to `set`.
  std::optional<char32_t> BracketItem(CharacterSet& set) {
    if (Take(U"[.")) return BracketedName('.').front();
    std::optional<CharacterSet> members;
    if (Take(U"[=")) {
      const char32_t c = BracketedName('=').front();
      members = CharacterSet{{c, c}};
    } else if (Take(U"[:")) {
      members = NamedClass(BracketedName(':'));
    } else if (!Take(U"\\")) {
      return Next(kBadBrackets);
    } else if (members = ClassEscape(); !members) {
      if (BackReference()) ThrowInvalid(kBadEscape);
      return CharacterEscape();
    }
    set.insert(set.end(), members->begin(), members->end());
    return std::nullopt;
  }

  Node Bracket() {
    const bool is_negated = Take(U"^");
    const auto is_at_range = [&] { return Peek() == '-' && Peek(1) != ']'; };
    CharacterSet set;
    do {
      if (!set.empty() && is_at_range()) ThrowInvalid(kBadRange);
      const auto first = BracketItem(set);
      if (!first) continue;
      const auto last = is_at_range() && Take(U"-") ? BracketItem(set) : first;
      if (!last || *last < *first) ThrowInvalid(kBadRange);
      set.emplace_back(*first, *last);
    } while (!Take(U"]"));
    return is_negated ? AllBut(std::move(set)) : Characters(std::move(set));
  }

  std::u32string_view rest_;
  Options options_;
  std::vector<bool> is_closed_;  // For each group so far.
  int nesting_ = 0;
  bool is_in_lookaround_ = false;
  bool has_back_references_ = false;
};

}  // namespace

bool Options::Set(char32_t letter) {
  switch (letter) {
    case 'b':
    case 'e':
      Refuse("a regular expression with the option b or e",
             "leave the option out, and write an advanced regular expression");
    case 'c':
    case 'i':
      ignores_case = letter == 'i';
      return true;
    case 'm':
    case 'n':
    case 'p':
    case 's':
    case 'w':
      stops_at_newline = letter != 's' && letter != 'w';
      anchors_at_newline = letter != 's' && letter != 'p';
      return true;
    case 'q':
      is_literal = true;
      return true;
    case 't':
    case 'x':
      is_expanded = letter == 'x';
      return true;
    default:
      return false;
  }
}

void ThrowInvalid(std::string_view reason) {
  throw PgError("2201B", Str("invalid regular expression: {}", reason));
}

Syntax Parse(std::string_view pattern, Options options) {
  if (pattern.size() > kMaxPatternBytes) {
    ThrowInvalid(Str("it has over {} bytes", Grouped(kMaxPatternBytes)));
  }
  return PatternParser(ToCodePoints(pattern), options).Run();
}

}  // namespace lakekey::sql::postgres::regex
