// Evaluates a jsonpath.

#include <algorithm>
#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "sql/postgres/error.h"
#include "sql/postgres/numbers/numeric.h"
#include "sql/postgres/texts/json.h"
#include "sql/postgres/texts/json_path.h"
#include "sql/postgres/texts/regex_search.h"
#include "sql/postgres/texts/runtime.h"

namespace lakekey::sql::postgres::json {
namespace {

using Items = std::vector<const Node*>;
using Steps = std::span<const PathNode>;
using Truth = std::optional<bool>;  // Nothing is unknown.

// False if `work` failed on the data, which a predicate and a silent function pass over.
template <typename Work>
bool Succeeds(const Work& work, bool is_silent = true) {
  try {
    work();
    return true;
  } catch (const PgError& error) {
    if (!is_silent || !std::string_view(error.code()).starts_with("22")) throw;
    return false;
  }
}

Truth CompareItems(std::string_view symbol, const Node& a, const Node& b) {
  const bool is_unequal = symbol == "!=" || symbol == "<>";
  if (a.kind() != b.kind()) {
    return a.kind() == Kind::kNull || b.kind() == Kind::kNull ? Truth(is_unequal) : std::nullopt;
  }
  if (!a.is_scalar()) return std::nullopt;
  const std::strong_ordering order = a.kind() == Kind::kNumber
                                         ? Numeric::Parse(a.text) <=> Numeric::Parse(b.text)
                                         : a.Content() <=> b.Content();
  if (is_unequal) return order != 0;
  return Contains(symbol, order == 0 ? "=" : order < 0 ? "<" : ">");
}

Truth TestPair(const PathNode& test, const Node& a, const Node& b) {
  if (test.kind == PathNode::Kind::kComparison) return CompareItems(test.text, a, b);
  if (a.kind() != Kind::kString || b.kind() != Kind::kString) return std::nullopt;
  return test.kind == PathNode::Kind::kStartsWith ? a.Content().starts_with(b.Content())
                                                  : RegexpLike(a.Content(), b.Content(), test.text);
}

// Each item goes through all later steps before the next one starts, as in Postgres, which decides
// what is found before an error. The functions that take `found` add to it and give false. If it is
// null, they give true at the first item.
class PathEvaluator {
 public:
  PathEvaluator(const Path& path, std::string_view target, std::string_view variables,
                bool is_silent)
      : is_lax_(path.is_lax),
        root_(Parse(target, kMaxDepth)),
        variables_(Parse(variables, kMaxDepth)) {
    if (variables_.kind() != Kind::kObject) {
      throw PgError(PgError::kBadValue, "\"vars\" argument is not an object");
    }
    context_.ignores_structure = is_lax_;
    context_.is_silent = is_silent;
  }

  void Collect(const PathNode& node, Items& found) { Evaluate(node, context_, &found); }
  bool Exists(const PathNode& node) { return Exists(node, context_); }

 private:
  using enum PathNode::Kind;

  struct Context {
    const Node* current = nullptr;
    std::int64_t array_size = 0;
    bool ignores_structure = false;  // A step that does not fit its item finds nothing.
    bool is_silent = false;
  };

  const Node& Made(std::string text) {
    return nodes_.emplace_back(Node{texts_.emplace_back(std::move(text))});
  }

  // A strict path is followed to its end, for the errors on the way.
  bool Exists(const PathNode& node, const Context& context) {
    Items all;
    return Evaluate(node, context, is_lax_ ? nullptr : &all) || !all.empty();
  }

  Items ItemsOf(const PathNode& node, const Context& context, bool unwraps) {
    Items whole;
    Evaluate(node, context, &whole);
    Items items;
    for (const Node* item : whole) {
      if (!unwraps || item->kind() != Kind::kArray) {
        items.push_back(item);
      } else {
        for (const Node& element : item->children) items.push_back(&element);
      }
    }
    return items;
  }

  static Numeric OnlyNumber(const Items& items, const char* code, std::string_view role) {
    if (items.size() == 1 && items[0]->kind() == Kind::kNumber)
      return Numeric::Parse(items[0]->text);
    throw PgError(code, Str("{} is not a single numeric value", role));
  }

  Numeric Calculate(const PathNode& node, const Context& context) {
    const Items left = ItemsOf(node.operands[0], context, is_lax_);
    const Items right = ItemsOf(node.operands[1], context, is_lax_);
    const std::string role = "an operand of jsonpath operator " + node.text;
    const Numeric a = OnlyNumber(left, "22038", role);
    const Numeric b = OnlyNumber(right, "22038", role);
    if (node.text == "+") return a + b;
    if (node.text == "-") return a - b;
    if (node.text == "*") return a * b;
    return node.text == "/" ? a / b : a % b;
  }

  const Node& OnlyItem(const PathNode& node, const Context& context) {
    if (node.is_test()) {
      const Truth truth = Test(node, context);
      return Made(!truth ? "null" : *truth ? "true" : "false");
    }
    if (node.kind == kRoot) return root_;
    if (node.kind == kCurrent) return *context.current;
    if (node.kind == kLast) return Made(std::to_string(context.array_size - 1));
    if (node.kind == kConstant) return Made(node.text);
    if (node.kind == kArithmetic) return Made(Calculate(node, context).Text());
    const auto variable = std::ranges::find(variables_.children, node.text, &Node::key);
    if (variable != variables_.children.end()) return *variable;
    throw PgError(PgError::kUndefinedObject,
                  Str("could not find jsonpath variable \"{}\"", node.text));
  }

  bool Evaluate(const PathNode& node, const Context& context, Items* found) {
    if (node.kind != kSign) return Walk(node.steps, OnlyItem(node, context), context, found);
    for (const Node* item : ItemsOf(node.operands[0], context, is_lax_)) {
      if (item->kind() == Kind::kNumber) {
        const Node& number = node.text == "+" ? *item : Made((-Numeric::Parse(item->text)).Text());
        if (Walk(node.steps, number, context, found)) return true;
      } else if (found != nullptr || !node.steps.empty()) {
        throw PgError("2203B", Str("operand of unary jsonpath operator {} is not a numeric value",
                                   node.text));
      }
    }
    return false;
  }

  bool WalkChildren(Steps steps, const Node& item, const Context& context, Items* found,
                    bool may_unwrap = true) {
    return std::ranges::any_of(item.children, [&](const Node& child) {
      return Walk(steps, child, context, found, may_unwrap);
    });
  }

  static bool Misfit(const Context& context, const char* code, const std::string& message) {
    if (!context.ignores_structure) throw PgError(code, message);
    return false;
  }

  // In a lax path, most steps apply to each element of an array, but not of one inside that.
  bool Walk(Steps steps, const Node& item, Context context, Items* found, bool may_unwrap = true) {
    if (steps.empty()) {
      if (found != nullptr) found->push_back(&item);
      return found == nullptr;
    }
    const PathNode& step = steps.front();
    const Steps rest = steps.subspan(1);
    const bool is_array = item.kind() == Kind::kArray;
    const bool is_object = item.kind() == Kind::kObject;
    const bool takes_arrays =
        (step.kind >= kElements && step.kind <= kDescendants) ||
        (step.kind == kMethod && (step.text == "type" || step.text == "size"));
    if (is_array && is_lax_ && may_unwrap && !takes_arrays) {
      return WalkChildren(steps, item, context, found, false);
    }
    switch (step.kind) {
      case kMember: {
        const auto member = std::ranges::find(item.children, step.text, &Node::key);
        if (is_object && member != item.children.end()) return Walk(rest, *member, context, found);
        return Misfit(context, "2203A", Str("JSON value does not contain key \"{}\"", step.text));
      }
      case kMembers:
        if (is_object) return WalkChildren(rest, item, context, found);
        return Misfit(context, "2203C", "jsonpath accessor .* can only be applied to an object");
      case kDescendants:
        return WalkDescendants(rest, item, context, found, true);
      case kFilter: {
        Context inside = context;
        inside.current = &item;
        return Test(step.operands[0], inside) == true && Walk(rest, item, context, found);
      }
      default:
        if (step.text != "type" && takes_arrays && !is_array && !is_lax_) {
          return Misfit(context, "22039", "this jsonpath accessor can only be applied to an array");
        }
        if (step.kind == kMethod) return Walk(rest, Made(Method(step.text, item)), context, found);
        return WalkElements(steps, is_array ? std::span(item.children) : std::span(&item, 1),
                            context, found);
    }
  }

  // Where errors are not raised, Postgres forgets one that the first container itself gave.
  bool WalkDescendants(Steps steps, const Node& item, Context context, Items* found,
                       bool is_first) {
    context.ignores_structure = true;
    bool is_done = false;
    Succeeds([&] { is_done = Walk(steps, item, context, found); },
             context.is_silent && is_first && !item.is_scalar());
    return is_done || std::ranges::any_of(item.children, [&](const Node& child) {
             return WalkDescendants(steps, child, context, found, false);
           });
  }

  static std::string Method(std::string_view name, const Node& item) {
    if (name == "type") return StringOf(NameOf(item.kind()));
    if (name == "size")
      return std::to_string(item.kind() == Kind::kArray ? item.children.size() : 1);
    if (item.kind() != Kind::kNumber) {
      throw PgError("22036",
                    Str("jsonpath item method .{}() can only be applied to a numeric value", name));
    }
    const Numeric number = Numeric::Parse(item.text);
    if (name == "abs") return Abs(number).Text();
    return Round(number, 0, name == "floor" ? Rounding::kDown : Rounding::kUp).Text();
  }

  std::int64_t Subscript(const PathNode& node, const Context& context) {
    const Numeric number =
        OnlyNumber(ItemsOf(node, context, false), "22033", "jsonpath array subscript");
    const auto index = ParseWhole<std::int32_t>(Round(number, 0, Rounding::kTowardsZero).Text());
    if (!index) throw PgError("22033", "jsonpath array subscript is out of integer range");
    return *index;
  }

  bool WalkElements(Steps steps, std::span<const Node> elements, Context context, Items* found) {
    const std::int64_t size = std::ssize(elements);
    const auto walk = [&](std::int64_t first, std::int64_t last) {
      for (first = std::max<std::int64_t>(first, 0); first <= last && first < size; ++first) {
        if (Walk(steps.subspan(1), elements[first], context, found)) return true;
      }
      return false;
    };
    if (steps[0].kind == kElements) return walk(0, size);
    context.array_size = size;
    return std::ranges::any_of(steps[0].operands, [&](const PathNode& range) {
      const std::int64_t first = Subscript(range.operands[0], context);
      const std::int64_t last =
          range.operands.size() > 1 ? Subscript(range.operands[1], context) : first;
      if (first < 0 || first > last || last >= size) {
        Misfit(context, "22033", "jsonpath array subscript is out of bounds");
      }
      return walk(first, last);
    });
  }

  // True if it is for some pair of items. In a strict path, no pair may be unknown.
  Truth TestPairs(const PathNode& test, const Context& context) {
    Items left;
    Items right;
    if (!Succeeds([&] {
          left = ItemsOf(test.operands[0], context, is_lax_);
          right = ItemsOf(test.operands[1], context, is_lax_ && test.kind == kComparison);
        })) {
      return std::nullopt;
    }
    Truth result = false;
    for (const Node* a : left) {
      for (const Node* b : right) {
        const Truth truth = TestPair(test, *a, *b);
        if (is_lax_ ? truth == true : !truth) return truth;
        if (truth != false) result = truth;
      }
    }
    return result;
  }

  Truth Test(const PathNode& test, Context context) {
    context.is_silent = true;
    if (test.kind == kExists) {
      Truth exists;
      Succeeds([&] { exists = Exists(test.operands[0], context); });
      return exists;
    }
    if (test.kind == kComparison || test.kind > kExists) return TestPairs(test, context);
    const Truth first = Test(test.operands[0], context);
    if (test.kind == kIsUnknown) return !first.has_value();
    if (test.kind == kNot) return first ? Truth(!*first) : first;
    const bool decisive = test.kind == kOr;
    if (first == decisive) return first;
    const Truth second = Test(test.operands[1], context);
    return second == !decisive ? first : second;
  }

  bool is_lax_;
  Node root_;
  Node variables_;
  Context context_;
  std::deque<std::string> texts_;  // Of the items that are computed.
  std::deque<Node> nodes_;
};

// Each thread keeps the path that it used last.
const Path& ParsedPath(std::string_view text) {
  thread_local std::optional<std::pair<std::string, Path>> last;
  if (!last || last->first != text) last = {std::string(text), ParsePath(text)};
  return last->second;
}

std::string_view CheckedPath(std::string_view text) {
  ParsedPath(text);
  return text;
}

std::vector<std::string> PathQuery(std::string_view target, std::string_view text,
                                   std::string_view variables, bool is_silent) {
  const Path& path = ParsedPath(text);
  PathEvaluator evaluator(path, target, variables, is_silent);
  Items found;
  Succeeds([&] { evaluator.Collect(path.root, found); }, is_silent);
  return Map(found, [](const Node* item) { return std::string(item->text); });
}

Truth PathExists(std::string_view target, std::string_view text, std::string_view variables,
                 bool is_silent) {
  const Path& path = ParsedPath(text);
  PathEvaluator evaluator(path, target, variables, is_silent);
  Truth exists;
  Succeeds([&] { exists = evaluator.Exists(path.root); }, is_silent);
  return exists;
}

Truth PathMatch(std::string_view target, std::string_view text, std::string_view variables,
                bool is_silent) {
  const std::vector<std::string> found = PathQuery(target, text, variables, is_silent);
  const std::string only = found.size() == 1 ? found[0] : "";
  if (only == "true" || only == "false") return only == "true";
  if (only == "null" || is_silent) return std::nullopt;
  throw PgError("22038", "single boolean result is expected");
}

constexpr auto kJsonPathRuntime = std::array{
    Scalar<CheckedPath>("pg_jsonpath_in"),
    Scalar<PathQuery>("pg_jsonb_path_query"),
    Scalar<PathExists>("pg_jsonb_path_exists"),
    Scalar<PathMatch>("pg_jsonb_path_match"),
};

}  // namespace
}  // namespace lakekey::sql::postgres::json

namespace lakekey::sql::postgres {

std::span<const RuntimeFunction> JsonPathRuntime() { return json::kJsonPathRuntime; }

}  // namespace lakekey::sql::postgres
