#include "query/guard/stand_ins.h"

#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "sql/stand_ins.h"

namespace lakekey::query {
namespace {

constexpr const char* kSumOfTexts = "pg_numeric_sum";

sql::Node SumOfList(const sql::Node& call, sql::Node list) {
  return sql::MakeCall("list_aggregate", {std::move(list), sql::MakeString(call.name)});
}

sql::Node NegatedText(sql::Node number) {
  sql::Node signed_twice = sql::MakeCall("||", {sql::MakeString("-"), std::move(number)});
  signed_twice.is_operator = true;
  return sql::MakeCall("replace",
                       {std::move(signed_twice), sql::MakeString("--"), sql::MakeString("")});
}

}  // namespace

void RespellStandIn(sql::Node& call) {
  const std::string name(sql::PlainName(call.name));
  if (!call.IsCall() || name == call.name || call.operands.empty()) return;
  if (name.starts_with("cast_") || name.starts_with("finish_")) {
    call = sql::Node(call[0]);
    return;
  }
  call.name = name == "//" ? "/" : name;
  call.is_operator = !IsLetter(name[0]);
  if (call.is_operator && call.operands.size() > 2) call.operands.resize(2);
}

std::string WithoutStandInFrames(std::string text) {
  for (const char* space : {" ", ""}) {
    text = ReplaceAll(
        std::move(text),
        Str("{}ROWS BETWEEN {} PRECEDING AND UNBOUNDED FOLLOWING", space, sql::kAllRows), "");
  }
  return text;
}

sql::Node AddingAs(const sql::Node& call, sql::Node repaired) {
  const bool adds_intervals = call.Calls("pg_time_sum");
  if (!repaired || (!call.Calls(kSumOfTexts) && !adds_intervals)) return repaired;
  if (repaired.Calls("list_sum")) return SumOfList(call, repaired[0]);
  if (repaired.Calls("sum")) {
    repaired.name = call.name;
    return repaired;
  }
  if (adds_intervals) return {};
  // The sum of texts passes over NULLs by itself.
  if (repaired.kind == sql::NodeKind::kCoalesce) return AddingAs(call, repaired[0]);
  for (sql::Node& operand : repaired.operands) operand = AddingAs(call, std::move(operand));
  if (repaired.Calls("-")) repaired.operands.back() = NegatedText(repaired.operands.back());
  return repaired.IsCall() ? SumOfList(call, sql::MakeCall("list_value", repaired.operands))
                           : repaired;
}

}  // namespace lakekey::query
