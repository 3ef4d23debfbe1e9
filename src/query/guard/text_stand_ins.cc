#include "query/guard/text_stand_ins.h"

#include <array>
#include <string_view>

#include "base/ranges.h"
#include "sql/postgres/runtime/registry.h"

namespace lakekey::query {
namespace {

// The value that the node only turns into JSON, as for a column that is a struct, a map or a list.
const sql::Node* SourceOfJson(const sql::Node& node) {
  if (node.Calls("pg_json_in") || node.Calls("pg_jsonb_in")) return node.operands.data();
  if (node.kind == sql::NodeKind::kCase && node[0][0].Calls("jsonb_object")) {
    const sql::Node& test = node[0].Get(sql::Part::kCondition);
    return test.kind == sql::NodeKind::kIsNotNull ? test.operands.data() : nullptr;
  }
  if (!node.Calls("pg_json_array") && !node.Calls("pg_jsonb_object")) return nullptr;
  constexpr auto kSteps =
      std::to_array<std::string_view>({"flatten", "list_transform", "map_entries"});
  const sql::Node* source = node.operands.data();
  while (source->IsCall() && Contains(kSteps, source->name)) source = &source->operands.at(0);
  return source == node.operands.data() ? nullptr : source;
}

}  // namespace

void RespellTextStandIn(sql::Node& node) {
  if (node.operands.empty()) return;
  if (const sql::Node* source = SourceOfJson(node)) {
    node = sql::Node(*source);
  } else if (node.Calls("pg_json_member") || node.Calls("pg_json_element") ||
             node.Calls("pg_json_path")) {
    node.name = node.Calls("pg_json_path") ? "#>" : "->";
    node.is_operator = true;
    node.operands.resize(2);
  } else if (node.Calls("pg_json_text") && (node[0].Calls("->") || node[0].Calls("#>"))) {
    node = sql::Node(node[0]);
    node.name += '>';
  } else if (node.Calls("struct_pack") && node[0].alias == "f1") {
    node.name = "row";
    for (sql::Node& field : node.operands) field.alias.clear();
  } else if (node.IsCall() && sql::postgres::IsRuntimeFunction(node.name)) {
    node.name.erase(0, std::string_view("pg_").size());
  }
}

}  // namespace lakekey::query
