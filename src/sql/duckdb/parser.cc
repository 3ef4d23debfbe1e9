#include "sql/duckdb/parser.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/lexer.h"
#include "sql/stand_ins.h"

// The only file that knows the JSON of json_serialize_sql, which differs between DuckDB's versions.
// Tags() tells the kinds of node apart, and Members() says where each keeps its fields.
namespace lakekey::sql {
namespace {

using Json = nlohmann::json;

// The members that make a node of some kind. The first that fit are taken, in both directions.
struct Tag {
  Tag(NodeKind node_kind, std::string_view class_tag, std::string_view type_tag,
      std::string_view others = "{}")
      : kind(node_kind), class_name(class_tag), type(type_tag), members(Json::parse(others)) {}

  NodeKind kind;
  std::string_view class_name;  // Only expressions have one.
  std::string_view type;        // Empty for any.
  Json members;
};

const std::vector<Tag>& Tags() {
  using enum NodeKind;
  static const std::vector<Tag> kTags = {
      {kColumn, "COLUMN_REF", "COLUMN_REF"},
      {kNull, "CONSTANT", "VALUE_CONSTANT", R"({"value":{"type":{"id":"NULL"},"is_null":true}})"},
      {kInteger, "CONSTANT", "VALUE_CONSTANT",
       R"({"value":{"type":{"id":"INTEGER"},"is_null":false}})"},
      {kString, "CONSTANT", "VALUE_CONSTANT",
       R"({"value":{"type":{"id":"VARCHAR"},"is_null":false}})"},
      {kInteger, "CONSTANT", "VALUE_CONSTANT",
       R"({"value":{"type":{"id":"BIGINT"},"is_null":false}})"},
      {kDouble, "CONSTANT", "VALUE_CONSTANT",
       R"({"value":{"type":{"id":"DOUBLE"},"is_null":false}})"},
      {kTrue, "CONSTANT", "VALUE_CONSTANT",
       R"({"value":{"type":{"id":"BOOLEAN"},"is_null":false,"value":true}})"},
      {kOtherConstant, "CONSTANT", ""},
      {kCall, "FUNCTION", "FUNCTION"},
      {kWindow, "WINDOW", ""},
      {kCast, "CAST", "OPERATOR_CAST"},
      {kCase, "CASE", "CASE_EXPR"},
      {kCollate, "COLLATE", ""},
      {kLambda, "LAMBDA", ""},
      {kStar, "STAR", "STAR"},
      {kColumnNumber, "POSITIONAL_REFERENCE", ""},
      {kParameter, "PARAMETER", ""},
      {kDefault, "DEFAULT", ""},
      {kScalarSubquery, "SUBQUERY", "SUBQUERY",
       R"({"subquery_type":"SCALAR","comparison_type":"INVALID"})"},
      {kExists, "SUBQUERY", "", R"({"subquery_type":"EXISTS"})"},
      {kAnySubquery, "SUBQUERY", ""},
      {kEqual, "COMPARISON", "COMPARE_EQUAL"},
      {kNotEqual, "COMPARISON", "COMPARE_NOTEQUAL"},
      {kLess, "COMPARISON", "COMPARE_LESSTHAN"},
      {kLessOrEqual, "COMPARISON", "COMPARE_LESSTHANOREQUALTO"},
      {kGreater, "COMPARISON", "COMPARE_GREATERTHAN"},
      {kGreaterOrEqual, "COMPARISON", "COMPARE_GREATERTHANOREQUALTO"},
      {kDistinctFrom, "COMPARISON", "COMPARE_DISTINCT_FROM"},
      {kNotDistinctFrom, "COMPARISON", "COMPARE_NOT_DISTINCT_FROM"},
      {kBetween, "BETWEEN", "COMPARE_BETWEEN"},
      {kAnd, "CONJUNCTION", "CONJUNCTION_AND"},
      {kOr, "CONJUNCTION", "CONJUNCTION_OR"},
      {kIn, "OPERATOR", "COMPARE_IN"},
      {kNotIn, "OPERATOR", "COMPARE_NOT_IN"},
      {kNot, "OPERATOR", "OPERATOR_NOT"},
      {kIsNull, "OPERATOR", "OPERATOR_IS_NULL"},
      {kIsNotNull, "OPERATOR", "OPERATOR_IS_NOT_NULL"},
      {kCoalesce, "OPERATOR", "OPERATOR_COALESCE"},
      {kField, "OPERATOR", "STRUCT_EXTRACT"},
      {kListOperator, "OPERATOR", "ARRAY_CONSTRUCTOR"},
      {kListOperator, "OPERATOR", "ARRAY_EXTRACT"},
      {kListOperator, "OPERATOR", "ARRAY_SLICE"},
      {kUnpack, "OPERATOR", "OPERATOR_UNPACK"},
      {kGrouping, "OPERATOR", "GROUPING_FUNCTION"},

      {kNoTable, "", "EMPTY"},
      {kTable, "", "BASE_TABLE"},
      {kDerivedTable, "", "SUBQUERY"},
      {kTableFunction, "", "TABLE_FUNCTION"},
      {kValues, "", "EXPRESSION_LIST"},
      {kJoin, "", "JOIN"},
      {kPivot, "", "PIVOT"},
      {kDescribe, "", "SHOW_REF", R"({"show_type":"DESCRIBE"})"},
      {kSummarize, "", "SHOW_REF", R"({"show_type":"SUMMARY"})"},
      {kShow, "", "SHOW_REF"},
      {kSelect, "", "SELECT_NODE"},
      {kUnion, "", "SET_OPERATION_NODE", R"({"setop_type":"UNION"})"},
      {kUnionByName, "", "SET_OPERATION_NODE", R"({"setop_type":"UNION_BY_NAME"})"},
      {kIntersect, "", "SET_OPERATION_NODE", R"({"setop_type":"INTERSECT"})"},
      {kExcept, "", "SET_OPERATION_NODE", R"({"setop_type":"EXCEPT"})"},
      {kRecursive, "", "RECURSIVE_CTE_NODE"},
      {kDistinct, "", "DISTINCT_MODIFIER"},
      {kOrderBy, "", "ORDER_MODIFIER"},
      {kLimit, "", "LIMIT_MODIFIER"},
  };
  return kTags;
}

// In the order of JoinType, of JoinMethod, and of false and true.
using TagNames = std::span<const std::string_view>;
constexpr auto kJoinTypes =
    std::to_array<std::string_view>({"INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"});
constexpr auto kJoinMethods =
    std::to_array<std::string_view>({"REGULAR", "NATURAL", "CROSS", "POSITIONAL", "ASOF"});
constexpr auto kGroupings =
    std::to_array<std::string_view>({"STANDARD_HANDLING", "FORCE_AGGREGATES"});
constexpr auto kOrdinalities =
    std::to_array<std::string_view>({"WITHOUT_ORDINALITY", "WITH_ORDINALITY"});

// Where the nodes in a member go.
struct Children {
  std::optional<Part> part;  // By default they are operands, of which only the last may be missing.
  bool is_list = false;
  NodeKind kind = NodeKind::kNone;  // For the pieces that have no tag.
};

template <typename... Fields>
using Target = std::variant<Children, Fields Node::*...>;

// One member of the kinds of node from `first` to `last`.
struct Member {
  NodeKind first;
  NodeKind last;
  std::string_view path;
  Target<std::string, std::vector<std::string>, std::vector<std::vector<std::size_t>>, std::int64_t,
         bool, JoinType, JoinMethod>
      target;
  // The names of the field's values. Any other becomes the value after them, and stays in the JSON.
  TagNames names;
};

const std::vector<Member>& Members() {
  using enum NodeKind;
  const Children operand;
  const auto operands = [](NodeKind kind = kNone) { return Children{std::nullopt, true, kind}; };
  const auto one = [](Part part, NodeKind kind = kNone) { return Children{part, false, kind}; };
  const auto list = [](Part part, NodeKind kind = kNone) { return Children{part, true, kind}; };
  static const std::vector<Member> kMembers = {
      {kNull, kShow, "alias", &Node::alias},
      {kInteger, kInteger, "value/value", &Node::number},
      {kString, kString, "value/value", &Node::text},
      {kColumn, kColumn, "column_names", &Node::names},
      {kColumnNumber, kColumnNumber, "index", &Node::number},
      {kStar, kStar, "relation_name", &Node::name},
      {kStar, kStar, "columns", &Node::is_pattern},
      {kStar, kStar, "expr", operand},
      {kStar, kStar, "exclude_list", &Node::names},
      {kStar, kStar, "qualified_exclude_list", list(Part::kExcludes, kExclusion)},
      {kStar, kStar, "rename_list", list(Part::kRenames, kRenaming)},
      {kStar, kStar, "replace_list", list(Part::kReplaces, kReplacement)},
      {kCall, kWindow, "catalog", &Node::catalog},
      {kCall, kWindow, "schema", &Node::schema},
      {kCall, kWindow, "function_name", &Node::name},
      {kCall, kWindow, "distinct", &Node::is_distinct},
      {kCall, kWindow, "children", operands()},
      {kCall, kCall, "is_operator", &Node::is_operator},
      {kCall, kCall, "filter", one(Part::kCondition)},
      {kCall, kCall, "order_bys/orders", list(Part::kOrder, kSortKey)},
      {kWindow, kWindow, "filter_expr", one(Part::kCondition)},
      {kWindow, kWindow, "arg_orders", list(Part::kOrder, kSortKey)},
      {kWindow, kWindow, "partitions", list(Part::kPartitions)},
      {kLambda, kLambda, "lhs", operand},
      {kLambda, kLambda, "expr", operand},
      {kCase, kCase, "case_checks", operands(kWhen)},
      {kCase, kCase, "else_expr", one(Part::kElse)},
      {kCast, kCollate, "child", operand},
      {kCoalesce, kGrouping, "children", operands()},
      {kScalarSubquery, kAnySubquery, "subquery/node", one(Part::kQuery)},
      {kScalarSubquery, kAnySubquery, "child", operand},
      {kEqual, kNotDistinctFrom, "left", operand},
      {kEqual, kNotDistinctFrom, "right", operand},
      {kBetween, kBetween, "input", operand},
      {kBetween, kBetween, "lower", operand},
      {kBetween, kBetween, "upper", operand},
      {kIn, kIsNotNull, "children", operands()},

      {kTable, kTableFunction, "column_name_alias", &Node::names},
      {kTable, kTable, "catalog_name", &Node::catalog},
      {kTable, kTable, "schema_name", &Node::schema},
      {kTable, kTable, "table_name", &Node::name},
      {kTable, kTable, "at_clause", one(Part::kAt, kSnapshot)},
      {kDerivedTable, kDerivedTable, "subquery/node", one(Part::kQuery)},
      {kTableFunction, kTableFunction, "function", operand},
      {kTableFunction, kTableFunction, "with_ordinality", &Node::has_ordinality, kOrdinalities},
      {kValues, kValues, "values", operands(kRow)},
      {kJoin, kJoin, "left", operand},
      {kJoin, kJoin, "right", operand},
      {kJoin, kJoin, "join_type", &Node::join_type, kJoinTypes},
      {kJoin, kJoin, "ref_type", &Node::join_method, kJoinMethods},
      {kJoin, kJoin, "using_columns", &Node::names},
      {kJoin, kJoin, "condition", one(Part::kCondition)},
      {kPivot, kPivot, "source", operand},
      {kPivot, kPivot, "aggregates", list(Part::kItems)},
      {kPivot, kPivot, "pivots", list(Part::kGroups, kPivotColumn)},
      {kPivot, kPivot, "groups", one(Part::kPartitions, kNames)},
      {kPivot, kPivot, "unpivot_names", one(Part::kOrder, kNames)},
      {kPivot, kPivot, "column_name_alias", &Node::names},
      {kPivot, kPivot, "include_nulls", &Node::keeps_nulls},
      {kDescribe, kShow, "schema_name", &Node::schema},
      {kDescribe, kShow, "table_name", &Node::name},
      {kDescribe, kShow, "query", operand},

      {kSelect, kRecursive, "cte_map/map", list(Part::kWith, kCommonTable)},
      {kSelect, kRecursive, "modifiers", list(Part::kModifiers)},
      {kSelect, kSelect, "select_list", list(Part::kItems)},
      {kSelect, kSelect, "from_table", one(Part::kFrom)},
      {kSelect, kSelect, "where_clause", one(Part::kCondition)},
      {kSelect, kSelect, "group_expressions", list(Part::kGroups)},
      {kSelect, kSelect, "group_sets", &Node::group_sets},
      {kSelect, kSelect, "aggregate_handling", &Node::has_all, kGroupings},
      {kSelect, kSelect, "having", one(Part::kHaving)},
      {kSelect, kSelect, "qualify", one(Part::kQualify)},
      {kUnion, kRecursive, "left", operand},
      {kUnion, kRecursive, "right", operand},
      {kUnion, kExcept, "setop_all", &Node::has_all},
      {kRecursive, kRecursive, "union_all", &Node::has_all},
      {kRecursive, kRecursive, "aliases", &Node::names},
      {kRecursive, kRecursive, "cte_name", &Node::name},

      {kCommonTable, kCommonTable, "key", &Node::name},
      {kCommonTable, kCommonTable, "value/aliases", &Node::names},
      {kCommonTable, kCommonTable, "value/query/node", one(Part::kQuery)},
      {kDistinct, kDistinct, "distinct_on_targets", operands()},
      {kOrderBy, kOrderBy, "orders", operands(kSortKey)},
      {kSortKey, kSortKey, "expression", operand},
      {kLimit, kLimit, "limit", operand},
      {kWhen, kWhen, "when_expr", one(Part::kCondition)},
      {kWhen, kWhen, "then_expr", operand},
      {kRow, kRow, "", operands()},
      {kSnapshot, kSnapshot, "unit", &Node::name},
      {kSnapshot, kSnapshot, "expr", operand},
      {kExclusion, kExclusion, "table", &Node::schema},
      {kExclusion, kExclusion, "column", &Node::name},
      {kRenaming, kRenaming, "key/table", &Node::schema},
      {kRenaming, kRenaming, "key/column", &Node::name},
      {kRenaming, kRenaming, "value", &Node::alias},
      {kReplacement, kReplacement, "key", &Node::name},
      {kReplacement, kReplacement, "value", operand},
      {kPivotColumn, kPivotColumn, "pivot_expressions", operands()},
      {kPivotColumn, kPivotColumn, "unpivot_names", &Node::names},
      {kPivotColumn, kPivotColumn, "entries", list(Part::kItems, kPivotEntry)},
      {kPivotEntry, kPivotEntry, "alias", &Node::alias},
      {kPivotEntry, kPivotEntry, "star_expr", one(Part::kCondition)},
      {kNames, kNames, "", &Node::names},
  };
  return kMembers;
}

// In Node::unparsed, {"unnamed_part": 2} holds the place of the third node of Part::kUnnamed.
constexpr const char* kPlaceholder = "unnamed_part";
// The member that TryParse adds to a call which has a grain comment.
constexpr const char* kGrain = "grain";

std::string_view TagIn(const Json& object, const char* member) {
  const auto found = object.find(member);
  if (found == object.end() || !found->is_string()) return {};
  return found->get_ref<const std::string&>();
}

bool HasMembers(const Json& object, const Json& members) {
  for (auto member = members.begin(); member != members.end(); ++member) {
    const auto found = object.find(member.key());
    if (found == object.end()) return false;
    if (member->is_object() ? !HasMembers(*found, *member) : *found != *member) return false;
  }
  return true;
}

NodeKind KindOf(const Json& object) {
  const std::string_view class_name = TagIn(object, "class");
  const std::string_view type = TagIn(object, "type");
  for (const Tag& tag : Tags()) {
    if (tag.class_name == class_name && (tag.type.empty() || tag.type == type) &&
        HasMembers(object, tag.members)) {
      return tag.kind;
    }
  }
  return class_name.empty() ? NodeKind::kOther : NodeKind::kOtherExpression;
}

// The member at a path such as "order_bys/orders", which is made if it is not there.
Json& MemberAt(Json& object, std::string_view path) {
  if (path.empty()) return object;
  const std::size_t slash = std::min(path.find('/'), path.size());
  return MemberAt(object[std::string(path.substr(0, slash))],
                  path.substr(std::min(slash + 1, path.size())));
}

Node ReadNode(Json json, NodeKind kind = NodeKind::kNone);

template <typename Field>
void ReadMember(Json& value, Node& node, Field Node::* field, TagNames names) {
  if constexpr (std::is_scalar_v<Field>) {
    if (!names.empty()) {
      node.*field =
          static_cast<Field>(std::ranges::find(names, value.get<std::string>()) - names.begin());
      return;
    }
  }
  std::exchange(value, nullptr).get_to(node.*field);
}

void ReadMember(Json& value, Node& node, const Children& children, TagNames /*names*/) {
  const auto add = [&](Json& child) {
    (children.part ? node.parts[*children.part] : node.operands)
        .push_back(ReadNode(std::move(child), children.kind));
  };
  children.is_list ? void(std::ranges::for_each(value, add)) : add(value);
  value = nullptr;
}

void ReadUnnamed(Json& json, Node& node) {
  for (Json& member : json) {
    if (!member.is_structured()) continue;
    if (member.is_array() || KindOf(member) == NodeKind::kOther) {
      ReadUnnamed(member, node);
    } else {
      node.parts[Part::kUnnamed].push_back(ReadNode(std::move(member)));
      member = {{kPlaceholder, node.All(Part::kUnnamed).size() - 1}};
    }
  }
}

bool IsFramed(const Json& window) {
  const std::string_view end = TagIn(window, "end");
  const bool ends_last = end == "UNBOUNDED_FOLLOWING" ||
                         (end == "CURRENT_ROW_RANGE" && window.value("orders", Json()).empty());
  const Json::json_pointer rows_back("/start_expr/value/value");
  const bool starts_first = TagIn(window, "start") == "UNBOUNDED_PRECEDING" ||
                            (TagIn(window, "start") == "EXPR_PRECEDING_ROWS" &&
                             window.contains(rows_back) && window[rows_back] == kAllRows);
  return !starts_first || !ends_last;
}

Node ReadNode(Json json, NodeKind kind) {
  Node node{kind == NodeKind::kNone ? KindOf(json) : kind};
  if (node.kind == NodeKind::kDouble) node.text = MemberAt(json, "value/value").dump();
  node.may_hold_text = node.kind == NodeKind::kCast &&
                       IsAny(TagIn(json["cast_type"], "id"),
                             {"ARRAY", "LIST", "MAP", "STRUCT", "UNBOUND", "VARCHAR"});
  node.is_sampled = json.contains("sample") && !json["sample"].is_null();
  node.is_framed = node.kind == NodeKind::kWindow && IsFramed(json);
  if (node.IsCall() && json.contains(kGrain)) {
    json[kGrain].get_to(node.names);
    json.erase(kGrain);
  }
  if (node.kind == NodeKind::kPivotEntry) {
    for (const Json& value : json["values"]) {
      node.operands.push_back(
          ReadNode({{"class", "CONSTANT"}, {"type", "VALUE_CONSTANT"}, {"value", value}}));
    }
  }
  for (const Member& member : Members()) {
    if (!node.Is(member.first, member.last)) continue;
    Json& value = MemberAt(json, member.path);
    if (value.is_null()) continue;
    std::visit([&](const auto& target) { ReadMember(value, node, target, member.names); },
               member.target);
  }
  if (node.IsCall()) node.name = Lower(node.name);
  if (node.kind == NodeKind::kCall) json.erase("order_bys");
  ReadUnnamed(json, node);
  node.unparsed = json.dump();
  return node;
}

Json WriteNode(const Node& node);

template <typename Field>
void WriteField(Json& value, const Field& field, TagNames names) {
  if (names.empty()) {
    value = field;
  } else if constexpr (std::is_scalar_v<Field>) {
    const auto index = static_cast<std::size_t>(field);
    if (index < names.size()) value = names[index];
  }
}

void WriteMembers(Json& json, const Node& node) {
  std::size_t operands_written = 0;
  for (const Member& member : Members()) {
    if (!node.Is(member.first, member.last)) continue;
    Json& value = MemberAt(json, member.path);
    const auto write = [&]<typename Where>(const Where& target) {
      if constexpr (std::is_same_v<Where, Children>) {
        const std::vector<Node>& nodes = target.part ? node.All(*target.part) : node.operands;
        if (target.is_list) {
          value = Json::array();
          for (const Node& child : nodes) value.push_back(WriteNode(child));
        } else if (const std::size_t at = target.part ? 0 : operands_written++; at < nodes.size()) {
          value = WriteNode(nodes[at]);
        }
      } else {
        WriteField(value, node.*target, member.names);
      }
    };
    std::visit(write, member.target);
  }
}

void WriteUnnamed(Json& json, const std::vector<Node>& unnamed) {
  if (json.contains(kPlaceholder)) {
    json = WriteNode(unnamed.at(json[kPlaceholder].get<std::size_t>()));
  } else if (json.is_structured() && !unnamed.empty()) {
    for (Json& member : json) WriteUnnamed(member, unnamed);
  }
}

Json WriteNode(const Node& node) {
  // DuckDB would print a DOUBLE as a DECIMAL, and a cross join as a comma, which binds loosely.
  if (node.kind == NodeKind::kDouble) {
    const Node text{.kind = NodeKind::kString, .text = node.text};
    Json cast = WriteNode(Aliased(MakeNode(NodeKind::kCast, {text}), node.alias));
    cast["cast_type"]["id"] = "DOUBLE";
    return cast;
  }
  Json json = node.unparsed.empty() ? Json() : Json::parse(node.unparsed);
  WriteUnnamed(json, node.All(Part::kUnnamed));
  // A node that was parsed has its tags already, unless its kind has been changed.
  const auto tag = std::ranges::find(Tags(), node.kind, &Tag::kind);
  if (tag != Tags().end() && KindOf(json) != node.kind) {
    if (!tag->class_name.empty()) json["class"] = tag->class_name;
    json["type"] = tag->type;
    json.update(tag->members, /*merge_objects=*/true);
  }
  WriteMembers(json, node);
  if (node.kind == NodeKind::kCall) json["order_bys"]["type"] = "ORDER_MODIFIER";
  if (node.kind == NodeKind::kCommonTable) {
    json["value"].emplace("materialized", "CTE_MATERIALIZE_DEFAULT");
  }
  if (node.join_method == JoinMethod::kCross) {
    json.update({{"ref_type", "REGULAR"}, {"condition", WriteNode(MakeAnd({}))}});
  }
  return json;
}

std::string CallOnText(Connection& connection, const char* function, const std::string& text) {
  const auto result = connection.Query(Str("SELECT {}({})::VARCHAR", function, QuoteText(text)));
  return static_cast<const arrow::StringArray&>(*result->column(0)).GetString(0);
}

// "line 2, column 7", and that line.
std::string Locate(std::string_view sql, std::size_t offset) {
  constexpr std::size_t kShownBytes = 100;
  offset = std::min(offset, sql.size());
  const std::size_t begin = offset == 0 ? 0 : sql.rfind('\n', offset - 1) + 1;
  const std::string_view line = sql.substr(begin, sql.find('\n', begin) - begin);
  return Str("see line {}, column {}{}{}", std::ranges::count(sql.substr(0, offset), '\n') + 1,
             offset - begin + 1, line.size() <= kShownBytes ? ": " : "",
             line.size() <= kShownBytes ? Trim(line) : "");
}

// The tables of each grain comment, by the offsets at which DuckDB may locate its call.
std::map<std::size_t, std::vector<std::string>> FindGrainComments(const std::string& sql) {
  std::map<std::size_t, std::vector<std::string>> grains;
  if (!Contains(sql, "/*")) return grains;
  const std::vector<Token> tokens = Tokenize(sql, Dialect::kDuckDb);
  for (std::size_t name = 0; name < tokens.size(); ++name) {
    if (tokens[name].grain.empty()) continue;
    std::size_t first = name;
    while (first >= 2 && tokens[first - 1].Is(".") && tokens[first - 2].IsName()) first -= 2;
    grains[tokens[first].position.offset] = tokens[name].grain;
  }
  return grains;
}

// DuckDB prints no comments, so a call's name takes a mark that the comment later replaces.
void MarkGrainComments(Node& node, std::map<std::string, std::string>& comments) {
  if (node.IsCall() && !node.names.empty()) {
    const std::string mark = Str("_lakekey_grain_{}", comments.size());
    comments[mark + "("] = Str("({} ", GrainComment(node.names));
    node.name += mark;
  }
  ForEachChild(node, [&](Node& child) { MarkGrainComments(child, comments); });
}

// DuckDB does not serialise COLUMNS(...) in an UNPIVOT, so it is parsed as a name that holds its
// text.
constexpr std::string_view kHiddenColumns = "lakekey columns ";

std::string HideColumns(const std::string& sql) {
  const std::vector<Token> tokens = Tokenize(sql, Dialect::kDuckDb);
  std::string hidden;
  for (std::size_t i = 0; i + 1 < tokens.size(); ++i) {
    hidden += tokens[i].space;
    if (!tokens[i].Is("columns") || !tokens[i + 1].Is("(")) {
      hidden += tokens[i].text;
      continue;
    }
    const std::size_t first = i++;
    for (int depth = 1; depth > 0 && i + 2 < tokens.size();) {
      ++i;
      depth += static_cast<int>(tokens[i].Is("(")) - static_cast<int>(tokens[i].Is(")"));
    }
    hidden += QuoteName(
        Str("{}{}", kHiddenColumns, Spell(std::span(tokens).subspan(first, i + 1 - first))));
  }
  return hidden;
}

void RestoreColumns(Connection& connection, Node& node) {
  const bool is_entry = node.kind == NodeKind::kPivotEntry && node.operands.size() == 1;
  std::string name = is_entry ? node[0].text : "";
  if (node.kind == NodeKind::kColumn) name = node.names[0];
  if (!name.starts_with(kHiddenColumns)) {
    return ForEachChild(node, [&](Node& child) { RestoreColumns(connection, child); });
  }
  Node columns = ParseExpression(connection, name.substr(kHiddenColumns.size()));
  if (is_entry) {
    node = {.kind = NodeKind::kPivotEntry, .alias = node.alias};
    node.Set(Part::kCondition, std::move(columns));
  } else {
    node = Aliased(std::move(columns), node.alias);
  }
}

void FillIn(Node& node, const std::vector<Node>& arguments) {
  const std::string& name = node.kind == NodeKind::kColumn ? node.names[0] : node.name;
  if (!name.starts_with('_')) {
    return ForEachChild(node, [&](Node& child) { FillIn(child, arguments); });
  }
  const Node& argument = arguments.at(std::stoul(name.substr(1)) - 1);
  node = node.kind == NodeKind::kTable ? MakeDerivedTable(argument, node.alias)
                                       : Aliased(argument, node.alias);
}

std::string PrintQuery(Connection& connection, const Node& query) {
  Json tree = {{"error", false}};
  tree["statements"][0]["node"] = WriteNode(query);
  return CallOnText(connection, "json_deserialize_sql", tree.dump());
}

}  // namespace

ParsedSql TryParse(Connection& connection, const std::string& sql) {
  const auto grains = FindGrainComments(sql);
  // Equal expressions in different places must make equal nodes.
  const auto keep = [&](int, Json::parse_event_t event, Json& parsed) {
    if (event != Json::parse_event_t::object_end) return true;
    const auto location = parsed.find("query_location");
    if (location == parsed.end()) return true;
    const auto grain = grains.find(location->get<std::size_t>());
    parsed.erase(location);
    if (grain != grains.end() && parsed.contains("function_name")) parsed[kGrain] = grain->second;
    return true;
  };
  Json tree = Json::parse(CallOnText(connection, "json_serialize_sql", sql), keep,
                          /*allow_exceptions=*/false);
  ParsedSql parsed{.has_infinite_number = tree.is_discarded(),
                   .error = std::string(TagIn(tree, "error_message"))};
  if (parsed.has_infinite_number) return parsed;
  if (parsed.error.starts_with("Cannot serialize") && !Contains(sql, kHiddenColumns)) {
    const std::string hidden = HideColumns(sql);
    if (Contains(hidden, kHiddenColumns)) parsed = TryParse(connection, hidden);
    for (Node& query : parsed.queries) RestoreColumns(connection, query);
    return parsed;
  }
  if (const std::string position(TagIn(tree, "position")); !position.empty()) {
    parsed.position = std::stoul(position);
  }
  for (Json& statement : tree["statements"]) {
    parsed.queries.push_back(ReadNode(std::move(statement["node"])));
  }
  return parsed;
}

Node ParseQuery(Connection& connection, const std::string& sql) {
  ParsedSql parsed = TryParse(connection, sql);
  if (parsed.has_infinite_number) throw SqlError("the query holds a number that is out of range");
  if (parsed.error.starts_with("Only SELECT")) {
    throw SqlError("only a query can run here, and the IN of a PIVOT takes no subquery",
                   "write a SELECT; other commands, such as merge and run, change tables");
  }
  if (!parsed.error.empty()) {
    throw SqlError(parsed.error, parsed.position ? Locate(sql, *parsed.position) : "");
  }
  if (parsed.queries.size() != 1) {
    throw SqlError(Str("expected one query, and found {}", parsed.queries.size()),
                   "give one SELECT at a time");
  }
  return std::move(parsed.queries[0]);
}

Node ParseExpression(Connection& connection, const std::string& sql) {
  return ParseQuery(connection, "SELECT " + sql).Get(Part::kItems);
}

Node Fill(Connection& connection, const std::string& pattern, const std::vector<Node>& arguments) {
  constexpr std::size_t kMaxPatterns = 64;
  thread_local std::map<std::string, Node> parsed;
  if (!parsed.contains(pattern)) {
    const bool is_query = pattern.starts_with("SELECT ");
    Node node = is_query ? ParseQuery(connection, pattern) : ParseExpression(connection, pattern);
    if (parsed.size() == kMaxPatterns) parsed.clear();
    parsed[pattern] = std::move(node);
  }
  Node node = parsed[pattern];
  FillIn(node, arguments);
  return node;
}

std::string Print(Connection& connection, const Node& node) {
  if (node.IsExpression()) {
    constexpr std::string_view kPrefix = "SELECT ";
    return Print(connection, MakeSelect({Aliased(node, "")})).substr(kPrefix.size());
  }
  if (!AnyNode(node, [](const Node& part) { return part.IsCall() && !part.names.empty(); })) {
    return PrintQuery(connection, node);
  }
  Node marked = node;
  std::map<std::string, std::string> comments;
  MarkGrainComments(marked, comments);
  std::string sql = PrintQuery(connection, marked);
  for (const auto& [mark, comment] : comments) sql = ReplaceAll(std::move(sql), mark, comment);
  return sql;
}

}  // namespace lakekey::sql
