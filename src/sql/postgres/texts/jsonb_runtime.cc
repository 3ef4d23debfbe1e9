// What only jsonb has: order, containment and changes.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/numbers.h"
#include "sql/postgres/error.h"
#include "sql/postgres/numbers/numeric.h"
#include "sql/postgres/texts/json.h"
#include "sql/postgres/texts/runtime.h"

namespace lakekey::sql::postgres::json {
namespace {

[[noreturn]] void ThrowMisuse(const std::string& message) {
  throw PgError(PgError::kBadValue, message);
}

// Containers sort by their sizes first. Text holds no NUL, so one can end it.
void AppendSortKey(std::string& out, const Node& node) {
  out += static_cast<char>(1 + static_cast<int>(node.kind()));
  if (node.kind() == Kind::kNumber) {
    Numeric::Parse(node.text).AppendKey(out);
  } else if (node.is_scalar()) {
    out += node.Content();
  } else {
    AppendBigEndian<std::uint32_t>(out, node.children.size());
    for (const Node& child : node.children) AppendSortKey(out.append(child.key) += '\0', child);
  }
  out += '\0';
}

// In Postgres an empty array sorts before all else, unless it is inside another value.
datum::Bytes SortKeyOfJsonb(std::string_view text) {
  datum::Bytes key;
  if (text != "[]") AppendSortKey(key.bytes, Parse(text, kMaxDepth));
  return key;
}

bool Includes(const Node& whole, const Node& part) {
  if (whole.kind() != part.kind()) return false;
  if (whole.is_scalar()) {
    return whole.text == part.text || (whole.kind() == Kind::kNumber &&
                                       Numeric::Parse(whole.text) == Numeric::Parse(part.text));
  }
  return std::ranges::all_of(part.children, [&](const Node& wanted) {
    // The elements of an array all have the empty key.
    return std::ranges::any_of(
        std::ranges::equal_range(whole.children, wanted.rank(), {}, &Node::rank),
        [&](const Node& child) { return Includes(child, wanted); });
  });
}

bool JsonbContains(std::string_view whole_text, std::string_view part_text) {
  const Node whole = Parse(whole_text, kMaxDepth);
  const Node part = Parse(part_text, kMaxDepth);
  if (whole.kind() != Kind::kArray || !part.is_scalar()) return Includes(whole, part);
  return Includes(whole, {"[]", "", {part}});
}

// Whether it is the member's key, or else the string that the value is.
bool IsNamed(const Node& parent, const Node& child, std::string_view name) {
  if (parent.kind() == Kind::kObject) return child.key == name;
  return child.kind() == Kind::kString && child.Content() == name;
}

std::vector<Node> ChildrenOrSelf(const Node& node) {
  return node.is_scalar() ? std::vector{node} : node.children;
}

bool JsonbHas(std::string_view text, const ViewArray& names, bool needs_all) {
  const Node root = Parse(text, 1);
  const std::vector<Node> children = ChildrenOrSelf(root);
  for (const MaybeView& name : names) {
    const auto is_it = [&](const Node& child) { return IsNamed(root, child, *name); };
    if (name && std::ranges::any_of(children, is_it) != needs_all) return !needs_all;
  }
  return needs_all;
}

bool JsonbHasOne(std::string_view text, std::string_view name) {
  return JsonbHas(text, {name}, false);
}

std::string JsonbConcat(std::string_view left_text, std::string_view right_text) {
  const std::array sides = {Parse(left_text, 1), Parse(right_text, 1)};
  const bool merges = sides[0].kind() == Kind::kObject && sides[1].kind() == Kind::kObject;
  std::vector<Node> children;
  for (const Node& side : sides) {
    if (merges || side.kind() == Kind::kArray) {
      children.insert(children.end(), side.children.begin(), side.children.end());
    } else {
      children.push_back({side.text});
    }
  }
  if (merges) SortMembers(children);
  return Assemble(merges ? Kind::kObject : Kind::kArray, children);
}

std::string WithoutNames(std::string_view text, const ViewArray& names) {
  Node root = Parse(text, 1);
  if (root.is_scalar()) ThrowMisuse("cannot delete from scalar");
  std::erase_if(root.children, [&](const Node& child) {
    return std::ranges::any_of(names,
                               [&](MaybeView name) { return name && IsNamed(root, child, *name); });
  });
  return Assemble(root.kind(), root.children);
}

std::string WithoutName(std::string_view text, std::string_view name) {
  return WithoutNames(text, {name});
}

std::string WithoutIndex(std::string_view text, std::int32_t index) {
  Node root = Parse(text, 1);
  if (root.is_scalar()) ThrowMisuse("cannot delete from scalar");
  if (root.kind() == Kind::kObject) ThrowMisuse("cannot delete from object using integer index");
  const std::int64_t size = std::ssize(root.children);
  const std::int64_t at = index < 0 ? size + index : index;
  if (at >= 0 && at < size) root.children.erase(root.children.begin() + at);
  return Assemble(Kind::kArray, root.children);
}

// A change at the end of a path. If an earlier step finds nothing, all stays as it is.
struct PathEdit {
  enum class Action : std::uint8_t {
    kDelete,
    kReplace,
    kReplaceOrAdd,
    kInsertBefore,
    kInsertAfter
  };

  const ViewArray& path;
  Action action;
  std::string_view value;

  bool adds() const { return action >= Action::kReplaceOrAdd; }

  std::string ApplyTo(std::string_view text) const {
    Node root = Parse(text, static_cast<int>(path.size()));
    if (root.is_scalar()) {
      ThrowMisuse(Str("cannot {} path in scalar", action == Action::kDelete ? "delete" : "set"));
    }
    if (path.empty() || (root.children.empty() && !adds())) return std::string(text);
    return Apply(root, 0);
  }

  // Outside the children if there is none.
  std::int64_t Locate(const Node& node, std::size_t level) const {
    if (node.kind() == Kind::kObject) {
      return std::ranges::find(node.children, *path[level], &Node::key) - node.children.begin();
    }
    const auto index = ReadIndex(*path[level]);
    if (index) return *index < 0 ? std::ssize(node.children) + *index : *index;
    throw PgError(PgError::kBadText, Str("path element at position {} is not an integer: \"{}\"",
                                         level + 1, *path[level]));
  }

  std::string Apply(Node& node, std::size_t level) const {
    if (!path[level]) throw PgError("22004", Str("path element at position {} is null", level + 1));
    if (node.is_scalar()) return std::string(node.text);
    std::vector<Node>& children = node.children;
    const bool is_object = node.kind() == Kind::kObject;
    const std::int64_t at = Locate(node, level);
    const bool exists = at >= 0 && at < std::ssize(children);
    std::string changed;
    if (level + 1 < path.size()) {
      if (exists) children[at].text = changed = Apply(children[at], level + 1);
    } else if (exists && action == Action::kDelete) {
      children.erase(children.begin() + at);
    } else if (exists && action <= Action::kReplaceOrAdd) {
      children[at].text = value;
    } else if (exists && is_object) {
      ThrowMisuse("cannot replace existing key");
    } else if (adds()) {
      const std::int64_t place = action == Action::kInsertAfter ? at + 1 : at;
      children.insert(children.begin() + std::clamp<std::int64_t>(place, 0, std::ssize(children)),
                      {value, std::string(*path[level])});
      if (is_object) SortMembers(children);
    }
    return Assemble(node.kind(), children);
  }
};

std::string WithoutPath(std::string_view text, const ViewArray& path) {
  return PathEdit{path, PathEdit::Action::kDelete}.ApplyTo(text);
}

std::string JsonbSet(std::string_view text, const ViewArray& path, std::string_view value,
                     bool may_add) {
  using enum PathEdit::Action;
  return PathEdit{path, may_add ? kReplaceOrAdd : kReplace, value}.ApplyTo(text);
}

std::string JsonbSetLax(std::string_view text, const ViewArray& path, MaybeView value, bool may_add,
                        MaybeView if_null) {
  if (if_null && (value || if_null == "use_json_null")) {
    return JsonbSet(text, path, value.value_or("null"), may_add);
  }
  if (if_null == "delete_key") return WithoutPath(text, path);
  if (if_null == "return_target") return std::string(text);
  if (if_null == "raise_exception") throw PgError("22004", "JSON value must not be null");
  ThrowMisuse(R"(null_value_treatment must be "delete_key", "return_target", "use_json_null", )"
              R"(or "raise_exception")");
}

std::string JsonbInsert(std::string_view text, const ViewArray& path, std::string_view value,
                        bool is_after) {
  using enum PathEdit::Action;
  return PathEdit{path, is_after ? kInsertAfter : kInsertBefore, value}.ApplyTo(text);
}

void AppendIndented(std::string& out, const Node& node, std::size_t indent) {
  if (node.is_scalar()) {
    out += node.text;
    return;
  }
  out += node.text.front();
  for (const Node& child : node.children) {
    out.append(&child == node.children.data() ? "\n" : ",\n").append(indent + 4, ' ');
    if (node.kind() == Kind::kObject) out += StringOf(child.key) + ": ";
    AppendIndented(out, child, indent + 4);
  }
  out.append("\n").append(indent, ' ') += node.text.back();
}

std::string JsonbPretty(std::string_view text) {
  std::string result;
  AppendIndented(result, Parse(text, kMaxDepth), 0);
  return result;
}

// The text of the number or boolean that a cast to `type` needs.
MaybeView ScalarFor(std::string_view text, std::string_view type) {
  const Kind kind = Node{text}.kind();
  if (kind == Kind::kNull) return std::nullopt;
  if (kind == (type == "boolean" ? Kind::kBoolean : Kind::kNumber)) return text;
  ThrowMisuse(Str("cannot cast jsonb {} to type {}",
                  kind == Kind::kNumber ? "numeric" : NameOf(kind), type));
}

constexpr auto kJsonbRuntime = std::array{
    Scalar<SortKeyOfJsonb>("pg_jsonb_key"),      Scalar<JsonbContains>("pg_jsonb_contains"),
    Scalar<JsonbHas>("pg_jsonb_exists"),         Scalar<JsonbHasOne>("pg_jsonb_exists"),
    Scalar<WithoutName>("pg_jsonb_delete_name"), Scalar<JsonbConcat>("pg_jsonb_concat"),
    Scalar<WithoutNames>("pg_jsonb_delete"),     Scalar<WithoutIndex>("pg_jsonb_delete_index"),
    Scalar<WithoutPath>("pg_jsonb_delete_path"), Scalar<JsonbSet>("pg_jsonb_set"),
    Scalar<JsonbSetLax>("pg_jsonb_set_lax"),     Scalar<JsonbInsert>("pg_jsonb_insert"),
    Scalar<JsonbPretty>("pg_jsonb_pretty"),      Scalar<ScalarFor>("pg_jsonb_scalar"),
};

}  // namespace
}  // namespace lakekey::sql::postgres::json

namespace lakekey::sql::postgres {

std::span<const RuntimeFunction> JsonbRuntime() { return json::kJsonbRuntime; }

}  // namespace lakekey::sql::postgres
