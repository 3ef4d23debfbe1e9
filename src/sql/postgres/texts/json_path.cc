#include "sql/postgres/texts/json_path.h"

#include <array>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/postgres/error.h"
#include "sql/postgres/texts/characters.h"
#include "sql/postgres/texts/json.h"
#include "sql/postgres/texts/regex_search.h"

namespace lakekey::sql::postgres::json {
namespace {

class PathParser {
 public:
  explicit PathParser(std::string_view text) : rest_(TrimBlanks(text)) {}

  Path Run() {
    if (rest_.empty()) throw PgError(PgError::kBadText, "a jsonpath is empty");
    const bool is_lax = TakeKeyword("lax") || !TakeKeyword("strict");
    Path path{is_lax, Disjunction()};
    if (!rest_.empty()) Fail();
    return path;
  }

 private:
  using enum PathNode::Kind;

  // Bounds the depth of the tree, and of the recursion over it.
  static constexpr int kMaxTokens = 500;

  [[noreturn]] void Fail() const {
    throw PgError(PgError::kSyntax, rest_.empty()
                                        ? "syntax error at end of jsonpath input"
                                        : Str("syntax error at or near \"{}\" of jsonpath input",
                                              FirstCharacters(rest_, 10)));
  }

  std::string_view Advance(std::size_t size) {
    if (++tokens_ > kMaxTokens) {
      throw PgError(PgError::kTooComplex, Str("a jsonpath has over {} tokens", kMaxTokens));
    }
    const std::string_view token = rest_.substr(0, size);
    rest_ = TrimBlanks(rest_.substr(size));
    return token;
  }

  bool Take(std::string_view symbol) {
    return rest_.starts_with(symbol) && !Advance(symbol.size()).empty();
  }

  void Expect(std::string_view symbol) {
    if (!Take(symbol)) Fail();
  }

  std::optional<std::string> TakeAny(std::initializer_list<std::string_view> symbols) {
    for (const std::string_view symbol : symbols) {
      if (Take(symbol)) return std::string(symbol);
    }
    return std::nullopt;
  }

  std::string_view Word(std::size_t from = 0) const {
    const std::size_t end = rest_.find_first_of("?%$.[]{}()|&!=<>@#,*:-+/\\\" \t\n\r\f\v", from);
    return rest_.substr(from, end - from);
  }

  bool TakeKeyword(std::string_view keyword) {
    return EqualsIgnoreCase(Word(), keyword) && !Advance(keyword.size()).empty();
  }

  std::string String() {
    if (!rest_.starts_with('"')) Fail();
    std::size_t end = 1;
    for (; end < rest_.size() && rest_[end] != '"'; ++end) {
      if (rest_[end] == '\\') ++end;
    }
    if (end >= rest_.size()) Fail();
    const Node string{Advance(end + 1)};
    try {
      return string.Content();
    } catch (const PgError&) {
      Refuse("a string in a jsonpath that is not also one in JSON", "write each backslash twice");
    }
  }

  PathNode Number() {
    std::size_t end = 0;
    for (char before = '\0'; end < rest_.size(); before = LowerAscii(rest_[end++])) {
      const char c = rest_[end];
      if (!IsDigit(c) && !IsLetter(c) && c != '.' && c != '_' &&
          (before != 'e' || (c != '+' && c != '-'))) {
        break;
      }
    }
    const std::string_view number = Advance(end);
    try {
      return {kConstant, ToJsonb(number)};
    } catch (const PgError&) {
      Refuse(Str("the number {} in a jsonpath", number), "write it as in JSON");
    }
  }

  PathNode Checked(PathNode node, bool is_predicate) const {
    if ((node.is_test() && node.steps.empty()) != is_predicate) Fail();
    return node;
  }

  PathNode Expression() { return Checked(Sum(), false); }

  // One level of operators that group from the left.
  PathNode Chain(PathNode::Kind kind, std::initializer_list<std::string_view> symbols,
                 PathNode (PathParser::*operand)()) {
    PathNode node = (this->*operand)();
    while (const auto symbol = TakeAny(symbols)) {
      PathNode joined{kind, *symbol};
      joined.operands.push_back(Checked(std::move(node), joined.is_test()));
      joined.operands.push_back(Checked((this->*operand)(), joined.is_test()));
      node = std::move(joined);
    }
    return node;
  }

  PathNode Disjunction() { return Chain(kOr, {"||"}, &PathParser::Conjunction); }
  PathNode Conjunction() { return Chain(kAnd, {"&&"}, &PathParser::Test); }
  PathNode Sum() { return Chain(kArithmetic, {"+", "-"}, &PathParser::Product); }
  PathNode Product() { return Chain(kArithmetic, {"*", "/", "%"}, &PathParser::Signed); }

  PathNode Bracketed(bool is_predicate) {
    Expect("(");
    PathNode inside = Checked(Disjunction(), is_predicate);
    Expect(")");
    return inside;
  }

  PathNode Test() {
    if (TakeKeyword("exists")) return {kExists, "", {Bracketed(false)}};
    if (Take("!"))
      return {kNot, "", {EqualsIgnoreCase(Word(), "exists") ? Test() : Bracketed(true)}};
    PathNode left = Sum();
    if (const auto symbol = TakeAny({"==", "!=", "<>", "<=", ">=", "<", ">"})) {
      return {kComparison, *symbol, {Checked(left, false), Expression()}};
    }
    if (TakeKeyword("is")) {
      if (!TakeKeyword("unknown")) Fail();
      return {kIsUnknown, "", {Checked(left, true)}};
    }
    if (TakeKeyword("starts")) {
      if (!TakeKeyword("with")) Fail();
      const auto variable = Variable();
      return {kStartsWith, "", {Checked(left, false), variable ? *variable : StringConstant()}};
    }
    if (!TakeKeyword("like_regex")) return left;
    const PathNode pattern = StringConstant();
    const std::string flags = RegexFlags(TakeKeyword("flag") ? String() : "");
    RegexpLike("", Node{pattern.text}.Content(), flags);  // A mistake in it counts without a row.
    return {kLikeRegex, flags, {Checked(left, false), pattern}};
  }

  // From XQuery's flags, by which a dot does not match a newline unless they say so.
  std::string RegexFlags(std::string_view flags) const {
    if (flags.find_first_not_of("ismqx") != std::string_view::npos) Fail();
    const std::string letters = Contains(flags, "i") ? "i" : "";
    if (Contains(flags, "q")) return letters + 'q';
    if (Contains(flags, "x")) Refuse("the flag x of like_regex");
    if (Contains(flags, "m")) return letters + (Contains(flags, "s") ? 'w' : 'n');
    return letters + (Contains(flags, "s") ? 's' : 'p');
  }

  PathNode Signed() {
    if (const auto sign = TakeAny({"+", "-"})) return {kSign, *sign, {Checked(Signed(), false)}};
    PathNode node = Primary();
    while (auto step = Step()) node.steps.push_back(std::move(*step));
    return node;
  }

  PathNode StringConstant() { return {kConstant, StringOf(String())}; }

  std::optional<PathNode> Variable() {
    if (rest_.starts_with("$\"") && Take("$")) return PathNode{kVariable, String()};
    if (!rest_.starts_with('$') || Word(1).empty()) return std::nullopt;
    return PathNode{kVariable, std::string(Advance(1 + Word(1).size()).substr(1))};
  }

  PathNode Primary() {
    if (Take("(")) {
      PathNode inside = Disjunction();
      Expect(")");
      return inside;
    }
    if (auto variable = Variable()) return std::move(*variable);
    if (Take("$")) return {kRoot};
    if (open_filters_ > 0 && Take("@")) return {kCurrent};
    if (open_subscripts_ > 0 && TakeKeyword("last")) return {kLast};
    if (rest_.starts_with('"')) return StringConstant();
    if (!rest_.empty() && (IsDigit(rest_[0]) || rest_[0] == '.')) return Number();
    if (Word() != "null" && Word() != "true" && Word() != "false") Fail();
    return {kConstant, std::string(Advance(Word().size()))};
  }

  PathNode Subscripts() {
    PathNode step{Take("*") ? kElements : kSubscripts};
    ++open_subscripts_;
    while (step.kind == kSubscripts && (step.operands.empty() || Take(","))) {
      PathNode& range = step.operands.emplace_back(PathNode{kRange, "", {Expression()}});
      if (TakeKeyword("to")) range.operands.push_back(Expression());
    }
    --open_subscripts_;
    Expect("]");
    return step;
  }

  PathNode AfterDot() {
    if (Take("**")) {
      if (Take("{")) Refuse("** with levels in a jsonpath");
      return {kDescendants};
    }
    if (Take("*")) return {kMembers};
    if (rest_.starts_with('"')) return {kMember, String()};
    if (Word().empty() || IsDigit(rest_[0])) Fail();
    const std::string_view name = Advance(Word().size());
    if (!Take("(")) return {kMember, std::string(name)};
    constexpr auto kMethods =
        std::to_array<std::string_view>({"type", "size", "abs", "floor", "ceiling"});
    if (!Contains(kMethods, Lower(name))) Refuse(Str("the jsonpath method {}()", name));
    Expect(")");
    return {kMethod, Lower(name)};
  }

  std::optional<PathNode> Step() {
    if (Take(".")) return AfterDot();
    if (Take("[")) return Subscripts();
    if (!Take("?")) return std::nullopt;
    ++open_filters_;
    PathNode filter{kFilter, "", {Bracketed(true)}};
    --open_filters_;
    return filter;
  }

  std::string_view rest_;
  int tokens_ = 0;
  int open_filters_ = 0;
  int open_subscripts_ = 0;
};

}  // namespace

Path ParsePath(std::string_view text) { return PathParser(text).Run(); }

}  // namespace lakekey::sql::postgres::json
