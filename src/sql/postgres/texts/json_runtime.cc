// What json and jsonb share: taking values apart, and putting them together.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/postgres/error.h"
#include "sql/postgres/texts/characters.h"
#include "sql/postgres/texts/json.h"
#include "sql/postgres/texts/runtime.h"
#include "types/text/scalar_text.h"

namespace lakekey::sql::postgres::json {
namespace {

std::string_view CheckedJson(std::string_view text) {
  Parse(text, 0, Escapes::kAny);
  return text;
}

MaybeText TextOfJson(std::string_view text) {
  return text == "null" ? std::nullopt : MaybeText(Node{text}.Content());
}

const Node* ElementOf(const Node& array, std::int64_t index) {
  if (index < 0) index += std::ssize(array.children);
  return index >= 0 && index < std::ssize(array.children) ? &array.children[index] : nullptr;
}

// Of members with one key, the last that has the rest of the path counts.
MaybeView Follow(const Node& node, std::span<const MaybeView> path) {
  if (path.empty()) return node.text;
  if (node.kind() == Kind::kArray) {
    const auto index = ReadIndex(*path[0]);
    const Node* element = index ? ElementOf(node, *index) : nullptr;
    return element == nullptr ? std::nullopt : Follow(*element, path.subspan(1));
  }
  for (const Node& member : std::views::reverse(node.children)) {
    if (member.key != path[0]) continue;
    if (const MaybeView found = Follow(member, path.subspan(1))) return found;
  }
  return std::nullopt;
}

MaybeView AtPath(std::string_view text, const ViewArray& path) {
  if (Contains(path, MaybeView())) return std::nullopt;
  return Follow(Parse(text, static_cast<int>(path.size())), path);
}

MaybeView AtKey(std::string_view text, std::string_view key) {
  const Node root = Parse(text, 1);
  return root.kind() == Kind::kObject ? Follow(root, std::array{MaybeView(key)}) : std::nullopt;
}

// A jsonb holds a scalar as an array of one.
MaybeView AtIndex(std::string_view text, std::int32_t index, bool is_jsonb) {
  const Node root = Parse(text, 1);
  if (is_jsonb && root.is_scalar() && (index == 0 || index == -1)) return root.text;
  const Node* element = root.kind() == Kind::kArray ? ElementOf(root, index) : nullptr;
  return element == nullptr ? std::nullopt : MaybeView(element->text);
}

std::string_view TypeOfJson(std::string_view text) { return NameOf(Node{TrimBlanks(text)}.kind()); }

std::vector<Node> ChildrenOf(std::string_view text, Kind kind, std::string_view function) {
  const bool keeps_escapes = function == "json_array_length" || function == "json_array_elements";
  Node root = Parse(text, 1, keeps_escapes ? Escapes::kAny : Escapes::kOnlyText);
  if (root.kind() == kind) return std::move(root.children);
  throw PgError(PgError::kBadValue,
                Str("cannot call {} on {}", function,
                    root.is_scalar() ? "a scalar" : Str("an {}", NameOf(root.kind()))));
}

std::vector<std::string_view> JsonElements(std::string_view text, std::string_view function) {
  return Map(ChildrenOf(text, Kind::kArray, function), &Node::text);
}

TextArray JsonElementTexts(std::string_view text, std::string_view function) {
  return Map(JsonElements(text, function), TextOfJson);
}

std::vector<std::string> JsonKeys(std::string_view text, std::string_view function) {
  return Map(ChildrenOf(text, Kind::kObject, function), &Node::key);
}

std::vector<std::tuple<std::string, MaybeText>> JsonMembers(std::string_view text,
                                                            std::string_view function) {
  return Map(ChildrenOf(text, Kind::kObject, function), [&](const Node& member) {
    return std::tuple(
        member.key, function.ends_with("_text") ? TextOfJson(member.text) : MaybeText(member.text));
  });
}

void AppendWithoutNulls(std::string& out, const Node& node, bool also_in_arrays) {
  if (node.is_scalar()) {
    out += node.kind() == Kind::kString ? StringOf(node.Content()) : node.Content();
    return;
  }
  const bool is_object = node.kind() == Kind::kObject;
  out += node.text.front();
  const std::size_t start = out.size();
  for (const Node& child : node.children) {
    if (child.kind() == Kind::kNull && (is_object || also_in_arrays)) continue;
    if (out.size() > start) out += ',';
    if (is_object) out += StringOf(child.key) + ':';
    AppendWithoutNulls(out, child, also_in_arrays);
  }
  out += node.text.back();
}

std::string WithoutNulls(std::string_view text, bool also_in_arrays) {
  std::string result;
  AppendWithoutNulls(result, Parse(text, kMaxDepth), also_in_arrays);
  return result;
}

// NaN and the infinities become strings.
std::string JsonOfNumber(std::string_view text) {
  return IsDigit(text.back()) ? std::string(text) : Quote(text, '"');
}

// `before_container` is the separator before an element that json_agg puts on a line of its own.
std::string JsonOfElements(const ViewArray& elements, std::string_view separator,
                           std::string_view before_container) {
  std::string text = "[";
  for (const MaybeView& element : elements) {
    if (text.size() > 1) text.append(separator).append(element ? before_container : "");
    text += element.value_or("null");
  }
  return text + "]";
}

void RequirePairs(const ViewArray& items) {
  if (items.size() % 2 != 0) throw PgError("2202E", "array must have even number of elements");
  for (std::size_t i = 0; i < items.size(); i += 2) {
    if (!items[i]) throw PgError("22004", "null value not allowed for object key");
  }
}

// Gets each key's text and then its value's JSON.
std::string JsonOfMembers(const ViewArray& items, std::string_view colon, std::string_view comma,
                          std::string_view margin) {
  RequirePairs(items);
  std::string text = Str("{{{}", margin);
  for (std::size_t i = 0; i < items.size(); i += 2) {
    if (i > 0) text += comma;
    text.append(StringOf(*items[i])).append(colon).append(items[i + 1].value_or("null"));
  }
  return text.append(margin) + "}";
}

std::string JsonbOfMembers(const ViewArray& items) {
  std::vector<Node> members;
  for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
    if (!items[i]) throw PgError(PgError::kBadValue, "key must not be null");
    members.push_back({items[i + 1].value_or("null"), std::string(*items[i])});
  }
  SortMembers(members);
  return Assemble(Kind::kObject, members);
}

std::string JsonOfTextPairs(ViewArray items) {
  TextArray values(items.size());
  for (std::size_t i = 1; i < items.size(); i += 2) {
    if (items[i]) items[i] = values[i] = StringOf(*items[i]);
  }
  return JsonOfMembers(items, " : ", ", ", "");
}

std::string JsonOfKeysAndTexts(const ViewArray& keys, const ViewArray& values) {
  if (keys.size() != values.size()) throw PgError("2202E", "mismatched array dimensions");
  ViewArray items;
  for (std::size_t i = 0; i < keys.size(); ++i) items.insert(items.end(), {keys[i], values[i]});
  return JsonOfTextPairs(std::move(items));
}

// As lakekey's own JSONL spells a value.
template <typename Datum>
std::string JsonlText(Datum value) {
  constexpr std::int64_t kMicrosPerSecond = 1'000'000;
  std::array<char, types::kMaxValueBytes> buffer{};
  char* const out = buffer.data();
  if constexpr (std::is_floating_point_v<Datum>) {
    return {out, types::WriteFloat(value, out)};
  } else if constexpr (std::is_same_v<Datum, datum::Date>) {
    return {out, types::WriteDate(value.days, out)};
  } else if constexpr (std::is_same_v<Datum, datum::Time>) {
    return {out, types::WriteTime(value.micros, kMicrosPerSecond, out)};
  } else {
    constexpr bool kIsZoned = std::is_same_v<Datum, datum::TimestampTz>;
    return {out, types::WriteTimestamp(value.micros, kMicrosPerSecond, kIsZoned, out)};
  }
}

constexpr auto kJsonRuntime = std::array{
    Scalar<CheckedJson>("pg_json_in"),
    Scalar<ToJsonb>("pg_jsonb_in"),
    Scalar<TextOfJson>("pg_json_text"),
    Scalar<AtPath>("pg_json_path"),
    Scalar<AtKey>("pg_json_member"),
    Scalar<AtIndex>("pg_json_element"),
    Scalar<TypeOfJson>("pg_json_typeof"),
    Scalar<JsonElements>("pg_json_elements"),
    Scalar<JsonElementTexts>("pg_json_element_texts"),
    Scalar<JsonKeys>("pg_json_keys"),
    Scalar<JsonMembers>("pg_json_members"),
    Scalar<WithoutNulls>("pg_json_strip_nulls"),
    Scalar<StringOf>("pg_json_string"),
    Scalar<JsonOfNumber>("pg_json_number"),
    Scalar<JsonOfElements>("pg_json_array"),
    Scalar<JsonOfMembers>("pg_json_object"),
    Scalar<JsonbOfMembers>("pg_jsonb_object"),
    Scalar<JsonOfTextPairs>("pg_json_object_of_texts"),
    Scalar<JsonOfKeysAndTexts>("pg_json_object_of_texts"),
    Scalar<JsonlText<float>>("pg_jsonl_text"),
    Scalar<JsonlText<double>>("pg_jsonl_text"),
    Scalar<JsonlText<datum::Date>>("pg_jsonl_text"),
    Scalar<JsonlText<datum::Time>>("pg_jsonl_text"),
    Scalar<JsonlText<datum::Timestamp>>("pg_jsonl_text"),
    Scalar<JsonlText<datum::TimestampTz>>("pg_jsonl_text"),
};

}  // namespace
}  // namespace lakekey::sql::postgres::json

namespace lakekey::sql::postgres {

std::span<const RuntimeFunction> JsonRuntime() { return json::kJsonRuntime; }

}  // namespace lakekey::sql::postgres
