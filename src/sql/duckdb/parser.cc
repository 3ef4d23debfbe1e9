#include "sql/duckdb/parser.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <span>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "sql/lexer.h"

// The only file that knows the JSON of json_serialize_sql, which differs between DuckDB's versions.
// Tags() tells the kinds of node apart, and MapMembers says where each keeps its fields.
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
      {kScalarSubquery, "SUBQUERY", "", R"({"subquery_type":"SCALAR"})"},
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

// In Node::unparsed, {"unnamed_part": 2} holds the place of the third node of Part::kUnnamed.
constexpr const char* kPlaceholder = "unnamed_part";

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

// `map` is a NodeReader, which fills `node`, or a NodeWriter, for which `node` is const.
template <typename Mapper, typename Tree>
void MapExpression(Mapper& map, Tree& node) {
  using enum NodeKind;
  if (node.kind == kInteger) map.Value("value/value", node.number);
  if (node.kind == kString) map.Value("value/value", node.text);
  if (node.kind == kColumn) map.Value("column_names", node.names);
  if (node.kind == kLambda) map.Operands({"lhs", "expr"});
  if (node.kind == kBetween) map.Operands({"input", "lower", "upper"});
  if (node.IsComparison()) map.Operands({"left", "right"});
  if (node.kind == kCast || node.kind == kCollate || node.IsSubquery()) map.Operands({"child"});
  if (node.IsSubquery()) map.One("subquery/node", Part::kQuery);
  if (node.IsCall() || node.Is(kCoalesce, kListOperator) || node.Is(kIn, kIsNotNull)) {
    map.OperandList("children");
  }
  if (node.IsCall()) {
    map.Value("catalog", node.catalog);
    map.Value("schema", node.schema);
    map.Value("function_name", node.name);
    map.Value("distinct", node.is_distinct);
  }
  if (node.kind == kCall) {
    map.Value("is_operator", node.is_operator);
    map.One("filter", Part::kCondition);
    map.Constant("order_bys/type", "ORDER_MODIFIER");
    map.List("order_bys/orders", Part::kOrder, kSortKey);
  } else if (node.kind == kWindow) {
    map.One("filter_expr", Part::kCondition);
    map.List("arg_orders", Part::kOrder, kSortKey);
    map.List("partitions", Part::kPartitions);
  } else if (node.kind == kCase) {
    map.OperandList("case_checks", kWhen);
    map.One("else_expr", Part::kElse);
  } else if (node.kind == kStar) {
    map.Value("relation_name", node.name);
    map.Value("columns", node.is_pattern);
    map.Value("exclude_list", node.names);
    map.Operands({"expr"});
    map.List("qualified_exclude_list", Part::kExcludes, kExclusion);
    map.List("rename_list", Part::kRenames, kRenaming);
    map.List("replace_list", Part::kReplaces, kReplacement);
  }
}

template <typename Mapper, typename Tree>
void MapMembers(Mapper& map, Tree& node) {
  using enum NodeKind;
  if (node.Is(kNull, kShow)) map.Value("alias", node.alias);
  if (node.IsExpression()) return MapExpression(map, node);
  if (node.Is(kTable, kTableFunction)) map.Value("column_name_alias", node.names);
  if (node.kind == kJoin || node.Is(kUnion, kRecursive)) map.Operands({"left", "right"});
  if (node.Is(kUnion, kExcept)) map.Value("setop_all", node.has_all);
  if (node.Is(kSelect, kRecursive)) {
    map.List("cte_map/map", Part::kWith, kCommonTable);
    map.List("modifiers", Part::kModifiers);
  }
  if (node.kind == kTable || node.Is(kDescribe, kShow)) {
    map.Value("catalog_name", node.catalog);
    map.Value("schema_name", node.schema);
    map.Value("table_name", node.name);
  }
  switch (node.kind) {
    case kTable:
      return map.One("at_clause", Part::kAt, kSnapshot);
    case kDerivedTable:
      return map.One("subquery/node", Part::kQuery);
    case kTableFunction:
      map.Choice("with_ordinality", node.has_ordinality, kOrdinalities);
      return map.Operands({"function"});
    case kValues:
      return map.OperandList("values", kRow);
    case kRow:
      return map.OperandList("");
    case kJoin:
      map.Choice("join_type", node.join_type, kJoinTypes);
      map.Choice("ref_type", node.join_method, kJoinMethods);
      map.Value("using_columns", node.names);
      return map.One("condition", Part::kCondition);
    case kDescribe:
    case kSummarize:
    case kShow:
      return map.Operands({"query"});
    case kSelect:
      map.List("select_list", Part::kItems);
      map.One("from_table", Part::kFrom);
      map.One("where_clause", Part::kCondition);
      map.List("group_expressions", Part::kGroups);
      map.Value("group_sets", node.group_sets);
      map.Choice("aggregate_handling", node.has_all, kGroupings);
      map.One("having", Part::kHaving);
      return map.One("qualify", Part::kQualify);
    case kRecursive:
      return map.Value("cte_name", node.name);
    case kCommonTable:
      map.Value("key", node.name);
      map.Value("value/aliases", node.names);
      return map.One("value/query/node", Part::kQuery);
    case kDistinct:
      return map.OperandList("distinct_on_targets");
    case kOrderBy:
      return map.OperandList("orders", kSortKey);
    case kSortKey:
      return map.Operands({"expression"});
    case kLimit:
      return map.Operands({"limit"});
    case kWhen:
      map.One("when_expr", Part::kCondition);
      return map.Operands({"then_expr"});
    case kSnapshot:
      map.Value("unit", node.name);
      return map.Operands({"expr"});
    case kExclusion:
      map.Value("table", node.schema);
      return map.Value("column", node.name);
    case kRenaming:
      map.Value("key/table", node.schema);
      map.Value("key/column", node.name);
      return map.Value("value", node.alias);
    case kReplacement:
      map.Value("key", node.name);
      return map.Operands({"value"});
    default:
      return;
  }
}

// Moves the members of one object into a Node, and leaves null in their places.
class NodeReader {
 public:
  // `kind` is for the pieces that have no tag.
  static Node Read(Json json, NodeKind kind = NodeKind::kNone) {
    Node node{kind == NodeKind::kNone ? KindOf(json) : kind};
    if (node.kind == NodeKind::kDouble) node.text = MemberAt(json, "value/value").dump();
    if (node.kind == NodeKind::kCast) {
      node.may_hold_text = IsAny(TagIn(json["cast_type"], "id"),
                                 {"ARRAY", "LIST", "MAP", "STRUCT", "UNBOUND", "VARCHAR"});
    }
    node.is_sampled = json.contains("sample") && !json["sample"].is_null();
    NodeReader reader(json, node);
    MapMembers(reader, node);
    if (node.IsCall()) node.name = Lower(node.name);
    if (node.kind == NodeKind::kCall) json.erase("order_bys");
    reader.TakeUnnamed(json);
    node.unparsed = json.dump();
    return node;
  }

  template <typename Field>
  void Value(std::string_view path, Field& field) {
    if (const Json value = Take(path); !value.is_null()) value.get_to(field);
  }

  // A name that is not listed becomes the value after the last, and stays in the JSON.
  template <typename Enum>
  void Choice(const char* member, Enum& field, TagNames names) {
    field = static_cast<Enum>(std::ranges::find(names, TagIn(json_, member)) - names.begin());
  }

  void Constant(std::string_view /*path*/, const char* /*value*/) {}

  // Only the last may be left out.
  void Operands(Words paths) {
    for (const std::string_view path : paths) {
      if (Json child = Take(path); !child.is_null())
        node_.operands.push_back(Read(std::move(child)));
    }
  }

  void OperandList(std::string_view path, NodeKind kind = NodeKind::kNone) {
    for (Json& child : Take(path)) node_.operands.push_back(Read(std::move(child), kind));
  }

  void One(std::string_view path, Part part, NodeKind kind = NodeKind::kNone) {
    if (Json child = Take(path); !child.is_null()) node_.Set(part, Read(std::move(child), kind));
  }

  void List(std::string_view path, Part part, NodeKind kind = NodeKind::kNone) {
    for (Json& child : Take(path)) node_.parts[part].push_back(Read(std::move(child), kind));
  }

 private:
  NodeReader(Json& json, Node& node) : json_(json), node_(node) {}

  Json Take(std::string_view path) { return std::exchange(MemberAt(json_, path), nullptr); }

  void TakeUnnamed(Json& json) {
    for (Json& member : json) {
      if (!member.is_structured()) continue;
      if (member.is_array() || KindOf(member) == NodeKind::kOther) {
        TakeUnnamed(member);
        continue;
      }
      std::vector<Node>& unnamed = node_.parts[Part::kUnnamed];
      unnamed.push_back(Read(std::move(member)));
      member = {{kPlaceholder, unnamed.size() - 1}};
    }
  }

  Json& json_;
  Node& node_;
};

// The reverse of NodeReader.
class NodeWriter {
 public:
  static Json Write(const Node& node) {
    // DuckDB would print a DOUBLE as a DECIMAL, and a cross join as a comma, which binds loosely.
    if (node.kind == NodeKind::kDouble) {
      Json cast = Write(Aliased(
          MakeNode(NodeKind::kCast, {{.kind = NodeKind::kString, .text = node.text}}), node.alias));
      cast["cast_type"]["id"] = "DOUBLE";
      return cast;
    }
    Json json = node.unparsed.empty() ? Json() : Json::parse(node.unparsed);
    NodeWriter writer(json, node);
    if (!node.All(Part::kUnnamed).empty()) writer.PutUnnamed(json);
    writer.PutTags();
    MapMembers(writer, node);
    if (node.join_method == JoinMethod::kCross) {
      writer.Choice("ref_type", JoinMethod::kOn, kJoinMethods);
      json["condition"] = Write(MakeAnd({}));
    }
    return json;
  }

  template <typename Field>
  void Value(std::string_view path, const Field& field) {
    MemberAt(json_, path) = field;
  }

  template <typename Enum>
  void Choice(const char* member, Enum field, TagNames names) {
    const auto index = static_cast<std::size_t>(field);
    if (index < names.size()) json_[member] = names[index];
  }

  void Constant(std::string_view path, const char* value) { Value(path, value); }

  void Operands(Words paths) {
    for (std::size_t i = 0; i < node_.operands.size(); ++i) {
      MemberAt(json_, std::data(paths)[i]) = Write(node_[i]);
    }
  }

  void OperandList(std::string_view path, NodeKind /*kind*/ = {}) { PutAll(path, node_.operands); }

  void One(std::string_view path, Part part, NodeKind /*kind*/ = {}) {
    if (node_.Get(part)) MemberAt(json_, path) = Write(node_.Get(part));
  }

  void List(std::string_view path, Part part, NodeKind /*kind*/ = {}) {
    PutAll(path, node_.All(part));
  }

 private:
  NodeWriter(Json& json, const Node& node) : json_(json), node_(node) {}

  // A node that was parsed has its tags already, unless its kind has been changed.
  void PutTags() {
    const auto tag = std::ranges::find(Tags(), node_.kind, &Tag::kind);
    if (tag == Tags().end() || KindOf(json_) == node_.kind) return;
    if (!tag->class_name.empty()) json_["class"] = tag->class_name;
    json_["type"] = tag->type;
    json_.update(tag->members, /*merge_objects=*/true);
  }

  void PutAll(std::string_view path, const std::vector<Node>& nodes) {
    Json& list = MemberAt(json_, path) = Json::array();
    for (const Node& node : nodes) list.push_back(Write(node));
  }

  void PutUnnamed(Json& json) {
    if (json.contains(kPlaceholder)) {
      json = Write(node_.All(Part::kUnnamed).at(json[kPlaceholder].get<std::size_t>()));
    } else if (json.is_structured()) {
      for (Json& member : json) PutUnnamed(member);
    }
  }

  Json& json_;
  const Node& node_;
};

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

}  // namespace

ParsedSql TryParse(Connection& connection, const std::string& sql) {
  // Equal expressions in different places must make equal nodes.
  const auto keep = [](int, Json::parse_event_t event, const Json& parsed) {
    return event != Json::parse_event_t::key || parsed != "query_location";
  };
  Json tree = Json::parse(CallOnText(connection, "json_serialize_sql", sql), keep,
                          /*allow_exceptions=*/false);
  ParsedSql parsed{.has_infinite_number = tree.is_discarded(),
                   .error = std::string(TagIn(tree, "error_message"))};
  if (parsed.has_infinite_number) return parsed;
  if (const std::string position(TagIn(tree, "position")); !position.empty()) {
    parsed.position = std::stoul(position);
  }
  for (Json& statement : tree["statements"]) {
    parsed.queries.push_back(NodeReader::Read(std::move(statement["node"])));
  }
  return parsed;
}

Node ParseQuery(Connection& connection, const std::string& sql) {
  ParsedSql parsed = TryParse(connection, sql);
  if (parsed.has_infinite_number) throw SqlError("the query holds a number that is out of range");
  if (parsed.error.starts_with("Only SELECT")) {
    throw SqlError("only a query can run here, and a PIVOT must list its values with IN",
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

std::string Print(Connection& connection, const Node& node) {
  if (node.IsExpression()) {
    constexpr std::string_view kPrefix = "SELECT ";
    return Print(connection, MakeSelect({Aliased(node, "")})).substr(kPrefix.size());
  }
  Json tree = {{"error", false}};
  tree["statements"][0]["node"] = NodeWriter::Write(node);
  return CallOnText(connection, "json_deserialize_sql", tree.dump());
}

}  // namespace lakekey::sql
